/* One node's way through an update. A node that gives up its slot needs no stage for undoing: an
 * idle node is always brought back to "no action allowed, no cordon of Baton's". */
#include "base/duration.h"
#include "base/text.h"
#include "node/sweep.h"

#define MAX_SETBACKS 200

void host_enter(struct sweep *sweep, struct host *host, enum node_stage stage)
{
    host->stage = stage;
    host->since = sweep->pass->wall;
    host->message[0] = '\0';
}

void host_say(struct host *host, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(host->message, sizeof host->message, template, arguments);
    va_end(arguments);
}

bool host_waited(struct sweep *sweep, const struct host *host, int64_t duration)
{
    plan_wake_at(sweep->plan, sweep->pass, host->since + duration);
    return sweep->pass->wall >= host->since + duration;
}

static size_t setback_index(const struct sweep *sweep, const struct host *host)
{
    const json_t *setbacks = json_object_get(sweep->status, "setbacks");
    size_t at = 0;
    while (at < json_array_size(setbacks) &&
           !same(json_string_at(json_array_get(setbacks, at), "uid"), host->entry->uid))
        at++;
    return at;
}

json_t *setback_of(const struct sweep *sweep, const struct host *host)
{
    return json_array_get(json_object_get(sweep->status, "setbacks"), setback_index(sweep, host));
}

void setback_remove(struct sweep *sweep, const struct host *host)
{
    json_array_remove(json_object_get(sweep->status, "setbacks"), setback_index(sweep, host));
}

static void record_setback(struct sweep *sweep, const struct host *host, const char *reason,
                           int64_t retry_after)
{
    const json_t *old = setback_of(sweep, host);
    if (!retry_after && same(json_string_at(old, "reason"), reason))
        return;
    setback_remove(sweep, host);
    json_t *setbacks = json_ensure_array(sweep->status, "setbacks");
    json_t *setback =
        json_build("{s:s,s:s,s:s,s:o}", "node", host->entry->name, "uid", host->entry->uid,
                   "reason", reason, "message", json_printable(host->message));
    status_set_time(setback, "time", sweep->pass->wall);
    status_set_time(setback, "retryAt", retry_after ? sweep->pass->wall + retry_after : 0);
    json_array_append_new(setbacks, setback);
    /* Forgetting one that was put off only has it tried sooner. */
    for (size_t at = 0; json_array_size(setbacks) > MAX_SETBACKS && at < json_array_size(setbacks);
         at++)
        if (json_object_get(json_array_get(setbacks, at), "retryAt"))
            json_array_remove(setbacks, at);
}

void host_set_back(struct sweep *sweep, struct host *host, const char *reason, int64_t retry_after)
{
    record_setback(sweep, host, reason, retry_after);
    host_enter(sweep, host, NODE_IDLE);
}

static enum agent_step step_of(const struct host *host)
{
    return host->record && same(host->record->attempt, host->attempt) ? host->record->step
                                                                      : AGENT_IDLE;
}

/* From here on the host may reboot at any moment, so the cordon cannot be taken back. */
static bool is_committed(const struct record *record)
{
    return record && record->allowed == ALLOW_UPDATE && record->step >= AGENT_APPLYING;
}

static void say_agent(struct host *host, const char *what)
{
    const char *error = host->record ? host->record->message : NULL;
    host_say(host, "%s%s%s", what, is_empty(error) ? "" : ": ", or_empty(error));
}

static const char *failure_reason(struct host *host)
{
    say_agent(host, "its agent reports a failure");
    return is_label_value(host->record->reason) ? host->record->reason : "UpdateFailed";
}

static void prepare(struct sweep *sweep, struct host *host)
{
    enum agent_step step = step_of(host);
    write_allowed(sweep, host, ALLOW_PREPARE);
    if (step == AGENT_FAILED) {
        host_set_back(sweep, host, failure_reason(host), 0);
        return;
    }
    if (step != AGENT_PREPARED) {
        say_agent(host, step == AGENT_IDLE ? "waiting for its agent"
                                           : "its agent is preparing the update");
        if (host_waited(sweep, host, sweep->spec.update_timeout))
            host_set_back(sweep, host, "PrepareTimedOut", 0);
        return;
    }
    enum drain checked = drain_check(sweep, host);
    size_t after = sweep->disrupted + !host_is_down(host);
    if (checked == DRAIN_REFUSED ||
        (checked == DRAIN_WAITING && host_waited(sweep, host, sweep->spec.update_timeout))) {
        host_set_back(sweep, host, "DrainRefused", sweep->spec.drain_timeout);
    } else if (checked == DRAIN_DONE && (after > sweep->limit || !host->node->ready)) {
        host_enter(sweep, host, NODE_IDLE); /* nodes have gone down meanwhile */
    } else if (checked == DRAIN_DONE) {
        sweep->disrupted = after;
        host_enter(sweep, host, host->own ? NODE_RELOCATING : NODE_DRAINING);
    }
}

static void leave(struct sweep *sweep, struct host *host)
{
    if (!host->own) {
        host_enter(sweep, host, NODE_DRAINING);
    } else if (relocate(sweep, host) == RELOCATION_WAITING) {
        return;
    } else if (sweep->spec.refuse_in_place) {
        host_say(host, "%s; make room, or set lastNode to InPlace", host->message);
        host_set_back(sweep, host, "NowhereToGo", sweep->spec.drain_timeout);
    } else {
        host->in_place = true;
        host_enter(sweep, host, NODE_DRAINING);
    }
}

static bool keep_cordon(struct sweep *sweep, struct host *host)
{
    /* Until its pod is back in its ReplicaSet, the taint keeps the replacement off this node. */
    return !(host->in_place && controller_is_displaced(sweep)) &&
           write_cordon(sweep, host, host->in_place ? CORDON_IN_PLACE : CORDON_FULL);
}

static void drain(struct sweep *sweep, struct host *host)
{
    bool revoked = write_allowed(sweep, host, ALLOW_PREPARE), cordoned = keep_cordon(sweep, host);
    enum drain drained = DRAIN_WAITING;
    host_say(host, cordoned ? "waiting for load balancers to let go of it" : "cordoning it");
    if (cordoned && host_waited(sweep, host, sweep->spec.drain_delay))
        drained = drain_node(sweep, host, true);

    if (drained == DRAIN_DONE && revoked)
        host_enter(sweep, host, NODE_UPDATING);
    else if (drained == DRAIN_REFUSED)
        host_set_back(sweep, host, "DrainRefused", sweep->spec.drain_timeout);
    else if (host_waited(sweep, host, sweep->spec.drain_delay + sweep->spec.drain_timeout))
        host_set_back(sweep, host, "DrainTimedOut", sweep->spec.drain_timeout);
}

/* A node shows Ready for a while after it has gone down, but then still with its old boot id. */
static bool is_back(const struct host *host)
{
    const char *before = host->record->reboot_from;
    return host->node->ready && (is_empty(before) || !same(host->node->boot_id, before));
}

static void update(struct sweep *sweep, struct host *host)
{
    enum agent_step step = step_of(host);
    bool committed = step >= AGENT_APPLYING && is_committed(host->record);
    /* A vanished rollout's node goes to whichever claims its record first. */
    if (committed && !write_allowed(sweep, host, ALLOW_UPDATE))
        return;
    bool cordoned = keep_cordon(sweep, host);
    if (!committed && step == AGENT_FAILED) {
        host_set_back(sweep, host, failure_reason(host), 0);
        return;
    }
    if (!committed && (!cordoned || drain_node(sweep, host, false) != DRAIN_DONE)) {
        host_enter(sweep, host, NODE_DRAINING);
        return;
    }
    if (step == AGENT_FAILED)
        record_setback(sweep, host, failure_reason(host), 0);
    bool rebooted = step == AGENT_REBOOTED ||
                    (step == AGENT_FAILED && same(host->record->reason, "RolledBack"));
    if (rebooted ? is_back(host) : step == AGENT_FAILED) {
        if (step == AGENT_REBOOTED)
            setback_remove(sweep, host);
        host_enter(sweep, host, NODE_RESTORING);
        return;
    }
    say_agent(host, rebooted                  ? "waiting for it to be Ready"
                    : step == AGENT_REBOOTING ? "waiting for it to reboot"
                    : committed               ? "its agent is applying the update"
                                              : "waiting for its agent");
    bool overdue = host_waited(sweep, host, sweep->spec.update_timeout);
    if (overdue && !committed)
        host_set_back(sweep, host, "UpdateTimedOut", 0);
    else if (overdue && !host->selected)
        write_allowed(sweep, host, ALLOW_WAIT); /* or a deleted rollout would stay for ever */
    else if (overdue && step != AGENT_FAILED)
        record_setback(sweep, host, "UpdateTimedOut", 0);
    else if (!committed)
        write_allowed(sweep, host, ALLOW_UPDATE);
}

static void restore(struct sweep *sweep, struct host *host)
{
    host_say(host, "uncordoning it");
    if (write_allowed(sweep, host, ALLOW_WAIT) && write_cordon(sweep, host, CORDON_NONE) &&
        write_bookkeeping(sweep, host))
        host_enter(sweep, host, setback_of(sweep, host) ? NODE_IDLE : NODE_SOAKING);
}

static void soak(struct sweep *sweep, struct host *host)
{
    host_say(host, "soaking for %s", format_duration(sweep->spec.soak).text);
    if (!host->selected || host_waited(sweep, host, sweep->spec.soak)) {
        host_enter(sweep, host, NODE_IDLE);
    } else if (!host->node->ready) {
        host_say(host, "it did not stay Ready through the soak");
        host_set_back(sweep, host, "NotReady", 0);
    }
}

static void rest(struct sweep *sweep, struct host *host)
{
    const char *cordoned_by = host->node->cordoned_by;
    bool others_may_reboot_it =
        !host->record && host->record_entry &&
        ((const struct record *)host->record_entry->data)->allowed == ALLOW_UPDATE;
    if (!write_allowed(sweep, host, ALLOW_WAIT))
        return;
    if (cordoned_by && sweep_answers_for(sweep, cordoned_by) && !others_may_reboot_it)
        write_cordon(sweep, host, CORDON_NONE);
    else
        host->tidy = write_bookkeeping(sweep, host) && !cordoned_by;
}

/* Whether the reasons for starting still hold. They matter up to the moment that the agent acts. */
static bool is_called_off(const struct sweep *sweep, const struct host *host)
{
    bool misplaced = host->own && (host->stage == NODE_PREPARING
                                       ? sweep->others_due > 0
                                       : host->stage > NODE_RELOCATING && !host->in_place);
    /* Others have gone down since it was let through, and its cordon would be one too many. */
    bool surplus =
        host->stage > NODE_PREPARING && !host_is_down(host) && sweep->disrupted > sweep->limit;
    return !host->selected || !sweep->may_start || misplaced || surplus || !host->record ||
           (host->record->due == DUE_NO && step_of(host) != AGENT_FAILED);
}

void host_advance(struct sweep *sweep, struct host *host)
{
    static void (*const stages[])(struct sweep *, struct host *) = {
        [NODE_IDLE] = rest,      [NODE_PREPARING] = prepare, [NODE_RELOCATING] = leave,
        [NODE_DRAINING] = drain, [NODE_UPDATING] = update,   [NODE_RESTORING] = restore,
        [NODE_SOAKING] = soak,
    };
    /* The agent was faster than a revocation, or the status was lost. */
    bool committed = is_committed(host->record) &&
                     (host->stage == NODE_IDLE || same(host->record->attempt, host->attempt));
    if (committed && host->stage < NODE_UPDATING) {
        text_copy(host->attempt, sizeof host->attempt, host->record->attempt);
        host->in_place |= host->own;
        host_enter(sweep, host, NODE_UPDATING);
    } else if (!committed && host->stage && host->stage <= NODE_UPDATING &&
               is_called_off(sweep, host)) {
        host_enter(sweep, host, NODE_IDLE);
    }
    /* A stage that ends leaves all writing to the next. */
    for (size_t turns = 0; turns < COUNT(stages); turns++) {
        enum node_stage stage = host->stage;
        size_t before = sweep->plan->steps.count;
        stages[stage](sweep, host);
        if (host->stage == stage)
            break;
        while (sweep->plan->steps.count > before)
            plan_drop_step(sweep->plan, sweep->plan->steps.items[before]);
    }
    const char *failure = host->stage ? write_failure(sweep, host) : NULL;
    if (failure)
        host_say(host, "%s: %s", host->message, failure);
}
