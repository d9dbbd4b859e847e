/* Moves one node through the stages of an update, with one advance_*() function for each stage. A
 * cancelled attempt needs no stage of its own: for every idle node, advance_idle() sets spec.action
 * to Wait and removes Baton's cordon. */
#include "base/duration.h"
#include "base/text.h"
#include "node/controller/pass.h"

static enum update_step step_of(const struct host *host)
{
    return host->update && same(host->update->attempt, host->attempt)
               ? node_update_step(host->update)
               : UPDATE_NOT_STARTED;
}

/* True if the agent has begun to apply the update. The host may then reboot at any moment, so the
 * cordon must stay. */
static bool is_committed(const struct node_update *update)
{
    return update && update->action == ALLOW_UPDATE && node_update_step(update) >= UPDATE_APPLYING;
}

static void set_message_with_agent_error(struct host *host, const char *what)
{
    const char *error = host->update ? host->update->status.message : NULL;
    host_set_message(host, "%s%s%s", what, is_empty(error) ? "" : ": ", or_empty(error));
}

static const char *failure_reason(struct host *host)
{
    set_message_with_agent_error(host, "the agent reports a failure");
    return is_label_value(host->update->status.reason) ? host->update->status.reason
                                                       : "UpdateFailed";
}

static void advance_preparing(struct node_pass *pass, struct host *host)
{
    enum update_step step = step_of(host);
    write_allowed(pass, host, ALLOW_PREPARE);
    if (host->changed)
        write_cordon(pass, host, CORDON_UNTAINTED);
    if (step == UPDATE_FAILED) {
        host_set_back(pass, host, failure_reason(host), 0);
        return;
    }
    if (step != UPDATE_PREPARED) {
        set_message_with_agent_error(host, step == UPDATE_NOT_STARTED
                                               ? "waiting for the agent"
                                               : "the agent is preparing the update");
        if (host_waited(pass, host, pass->spec.update_timeout))
            host_set_back(pass, host, "PrepareTimedOut", 0);
        return;
    }
    enum drain_result checked = drain_check(pass, host);
    size_t after = pass->disrupted + !host_is_down(host);
    if (checked == DRAIN_REFUSED ||
        (checked == DRAIN_WAITING && host_waited(pass, host, pass->spec.update_timeout))) {
        host_set_back(pass, host, "DrainRefused", pass->spec.drain_timeout);
    } else if (checked == DRAIN_DONE && host->changed) {
        /* The node is already cordoned after an earlier attempt, so the controller does not
         * relocate. */
        host->in_place = host->own;
        host_enter(pass, host, NODE_DRAINING);
    } else if (checked == DRAIN_DONE && (after > pass->limit || !host->node->ready)) {
        /* This node or others have gone down since the attempt began, so it may not be cordoned. */
        host_enter(pass, host, NODE_IDLE);
    } else if (checked == DRAIN_DONE) {
        pass->disrupted = after;
        host_enter(pass, host, host->own ? NODE_RELOCATING : NODE_DRAINING);
    }
}

static void advance_relocating(struct node_pass *pass, struct host *host)
{
    if (!host->own) {
        host_enter(pass, host, NODE_DRAINING);
    } else if (relocate(pass, host) == RELOCATION_WAITING) {
        return;
    } else if (pass->spec.refuse_in_place) {
        host_set_message(host, "%s; make room, or set lastNode to InPlace", host->message);
        host_set_back(pass, host, "NowhereToGo", pass->spec.drain_timeout);
    } else {
        host->in_place = true;
        host_enter(pass, host, NODE_DRAINING);
    }
}

static bool keep_cordon(struct node_pass *pass, struct host *host)
{
    /* Remove the taint after the update, because it would keep DaemonSet pods from returning. */
    enum update_step step = step_of(host);
    bool applied = host->stage == NODE_UPDATING && step >= UPDATE_APPLYING &&
                   (step == UPDATE_VERIFYING || step >= UPDATE_REBOOTED || host_has_rebooted(host));
    /* For an in-place update, keep the taint until the controller's pod is back in its ReplicaSet.
     * The taint keeps the replacement pod off this node. */
    return !(host->in_place && controller_is_displaced(pass)) &&
           write_cordon(pass, host, host->in_place || applied ? CORDON_UNTAINTED : CORDON_FULL);
}

static void advance_draining(struct node_pass *pass, struct host *host)
{
    bool revoked = write_allowed(pass, host, ALLOW_PREPARE), cordoned = keep_cordon(pass, host);
    enum drain_result drained = DRAIN_WAITING;
    host_set_message(host, cordoned ? "waiting for load balancers to remove the node"
                                    : "cordoning the node");
    if (cordoned && host_waited(pass, host, pass->spec.drain_delay))
        drained = drain_node(pass, host, true);

    if (drained == DRAIN_DONE && revoked) {
        text_copy(host->boot_id, sizeof host->boot_id, or_empty(host->node->boot_id));
        host_enter(pass, host, NODE_UPDATING);
    } else if (drained == DRAIN_REFUSED) {
        host_set_back(pass, host, "DrainRefused", pass->spec.drain_timeout);
    } else if (host_waited(pass, host, pass->spec.drain_delay + pass->spec.drain_timeout)) {
        host_set_back(pass, host, "DrainTimedOut", pass->spec.drain_timeout);
    }
}

/* Returns NULL once the node is back from its update. Until then, returns the reason to fail with
 * if the wait times out. A Node stays Ready for a while after its kubelet has stopped, so Ready
 * alone does not count. */
static const char *await_return(struct node_pass *pass, struct host *host, bool done)
{
    enum update_step step = step_of(host);
    if (done && host->node->ready && host_is_back(pass, host))
        return daemon_pods_are_ready(pass, host) ? NULL : PODS_NOT_READY;
    if (done && host->node->ready && host_skips_reboot(host))
        host_await_kubelet(pass, host);
    else
        set_message_with_agent_error(
            host, done                       ? "waiting for the node to be Ready"
                  : step == UPDATE_REBOOTING ? "waiting for the node to reboot"
                  : step == UPDATE_VERIFYING ? "the agent is verifying the update"
                                             : "the agent is applying the update");
    return "UpdateTimedOut";
}

static void await_update(struct node_pass *pass, struct host *host)
{
    enum update_step step = step_of(host);
    bool failed = step == UPDATE_FAILED,
         rolled_back = failed && same(host->update->status.reason, "RolledBack");
    host->changed |= !failed || !same(host->update->status.reason, "PrepareFailed");
    /* If the node's rollout was deleted, the first rollout that writes the NodeUpdate takes the
     * node. */
    if (!write_allowed(pass, host, ALLOW_UPDATE))
        return;
    keep_cordon(pass, host);
    if (failed)
        host_fail(pass, host, failure_reason(host));
    if (failed && !rolled_back) {
        host_stop(pass, host);
        return;
    }
    const char *timeout_reason = await_return(pass, host, step >= UPDATE_REBOOTED);
    if (!timeout_reason) {
        if (!failed)
            setback_remove(pass, host);
        host_enter(pass, host, NODE_RESTORING);
    } else if (host_waited(pass, host, pass->spec.update_timeout)) {
        host->stalled = true;
        if (!host->selected)
            /* Stop waiting, because otherwise a deleted rollout would keep its finalizer for
             * ever. */
            host_stop(pass, host);
        else if (!failed)
            host_fail(pass, host, timeout_reason);
    }
}

static void advance_updating(struct node_pass *pass, struct host *host)
{
    enum update_step step = step_of(host);
    if (step >= UPDATE_APPLYING && is_committed(host->update)) {
        await_update(pass, host);
        return;
    }
    bool cordoned = keep_cordon(pass, host);
    if (step == UPDATE_FAILED) {
        host_set_back(pass, host, failure_reason(host), 0);
    } else if (!cordoned || drain_node(pass, host, false) != DRAIN_DONE) {
        host_enter(pass, host, NODE_DRAINING);
    } else {
        set_message_with_agent_error(host, "waiting for the agent");
        if (host_waited(pass, host, pass->spec.update_timeout))
            host_set_back(pass, host, "UpdateTimedOut", 0);
        else
            write_allowed(pass, host, ALLOW_UPDATE);
    }
}

static void advance_restoring(struct node_pass *pass, struct host *host)
{
    host_set_message(host, "uncordoning the node");
    if (write_allowed(pass, host, ALLOW_WAIT) && write_cordon(pass, host, CORDON_NONE) &&
        write_bookkeeping(pass, host))
        host_enter(pass, host, setback_of(pass, host) ? NODE_IDLE : NODE_SOAKING);
}

static void advance_soaking(struct node_pass *pass, struct host *host)
{
    int64_t duration = pass->spec.soak;
    host_set_message(host, "soaking for %s", format_duration(duration).text);
    if (host->selected && duration && !host->node->ready) {
        host_set_message(host, "the node did not stay Ready through the soak");
        host_set_back(pass, host, "NotReady", 0);
    } else if (!host->selected || !duration ||
               (host_waited(pass, host, duration) && daemon_pods_are_ready(pass, host))) {
        host_enter(pass, host, NODE_IDLE);
    } else if (host_waited(pass, host, duration + pass->spec.update_timeout)) {
        host_set_back(pass, host, PODS_NOT_READY, 0);
    }
}

static void advance_idle(struct node_pass *pass, struct host *host)
{
    const char *cordoned_by = host->node->cordoned_by;
    bool others_may_reboot_it =
        !host->update && host->update_entry &&
        ((const struct node_update *)host->update_entry->data)->action == ALLOW_UPDATE;
    if (!write_allowed(pass, host, ALLOW_WAIT))
        return;
    if (cordoned_by && is_responsible_for(pass, cordoned_by) && !others_may_reboot_it &&
        !host->node->changed_in)
        write_cordon(pass, host, CORDON_NONE);
    else
        host->cleaned_up = write_bookkeeping(pass, host) && !cordoned_by;
}

/* True if the conditions for starting the node's attempt have ceased to hold. An attempt can be
 * cancelled until the agent begins to apply the update. */
static bool should_cancel(const struct node_pass *pass, const struct host *host)
{
    bool misplaced = host->own && (host->stage == NODE_PREPARING
                                       ? pass->others_due > 0
                                       : host->stage > NODE_RELOCATING && !host->in_place);
    /* Other nodes have gone down since this node started, so its cordon would exceed
     * maxUnavailable. */
    bool surplus =
        host->stage > NODE_PREPARING && !host_is_down(host) && pass->disrupted > pass->limit;
    struct update_target target = host_target(pass, host);
    return !host->selected || !pass->may_start || (!host->changed && (misplaced || surplus)) ||
           !host->update || control_plane_blocks(pass, host) ||
           !update_target_same(&host->update->target, &target) ||
           (host->due == DUE_NO && step_of(host) != UPDATE_FAILED);
}

void host_advance(struct node_pass *pass, struct host *host)
{
    static void (*const stages[])(struct node_pass *, struct host *) = {
        [NODE_IDLE] = advance_idle,
        [NODE_PREPARING] = advance_preparing,
        [NODE_RELOCATING] = advance_relocating,
        [NODE_DRAINING] = advance_draining,
        [NODE_UPDATING] = advance_updating,
        [NODE_RESTORING] = advance_restoring,
        [NODE_SOAKING] = advance_soaking,
        [NODE_HELD] = advance_held,
    };
    /* An agent can be applying an update while the node is in an earlier stage: the agent acted
     * before the controller withdrew its permission, or the rollout's status was lost. */
    bool committed = is_committed(host->update) &&
                     (host->stage == NODE_IDLE || same(host->update->attempt, host->attempt));
    if (committed && host->stage < NODE_UPDATING) {
        text_copy(host->attempt, sizeof host->attempt, host->update->attempt);
        host->in_place |= host->own;
        host_enter(pass, host, NODE_UPDATING);
    } else if (host->stage == NODE_UPDATING && !host->update_entry) {
        host->changed = true;
        host_set_message(
            host, "the node's NodeUpdate was deleted, so it is not known how far the update got");
        host_set_back(pass, host, "RecordLost", 0);
    } else if (!host->stage && host->node->changed_in &&
               is_responsible_for(pass, host->node->cordoned_by)) {
        /* The node was in the stage Held, but its rollout was deleted or the rollout's status was
         * lost. */
        host->changed = true;
        text_copy(host->boot_id, sizeof host->boot_id, host->node->changed_in);
        host_enter(pass, host, NODE_HELD);
    } else if (!committed && host->stage && host->stage <= NODE_UPDATING &&
               should_cancel(pass, host)) {
        AUTO_FREE char *obstacle =
            host->stage > NODE_PREPARING ? control_plane_obstacle(pass, host) : NULL;
        /* A static pod that keeps crashing must not have this node drained each time that it is
         * Ready. */
        if (obstacle) {
            host_set_message(host, "the control-plane node %s", obstacle);
            host_set_back(pass, host, "ControlPlaneUnavailable", pass->spec.drain_timeout);
        } else {
            host_stop(pass, host);
        }
    }
    /* Run stages until one does not end. The writes of a stage that ends are dropped, because the
     * next stage plans its own. */
    for (size_t turns = 0; turns < COUNT(stages); turns++) {
        enum node_stage stage = host->stage;
        size_t before = pass->plan->steps.count;
        stages[stage](pass, host);
        if (host->stage == stage)
            break;
        while (pass->plan->steps.count > before)
            plan_drop_step(pass->plan, pass->plan->steps.items[before]);
    }
    const char *failure = host->stage ? write_failure(pass, host) : NULL;
    if (failure)
        host_set_message(host, "%s: %s", host->message, failure);
}
