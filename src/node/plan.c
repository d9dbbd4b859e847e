#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "kube/edit.h"
#include "kube/selector.h"
#include "node/kinds.h"
#include "node/sweep.h"
#include "node/window.h"

#define FINALIZER "baton.dev/restore-nodes"
#define UP_TO_DATE "UpToDate"
#define MAX_ACTIVE 500 /* whatever maxUnavailable allows, so that the status fits an object */
#define ROLL_CALL_PATIENCE (2 * MINUTE)

static const char *const stage_names[] = { "",         "Preparing", "Relocating", "Draining",
                                           "Updating", "Restoring", "Soaking" };

struct counts {
    size_t selected, due, unknown, unavailable, active, failed;
    const struct host *first_active, *first_down, *first_unknown, *awaited;
};

static struct node_spec read_spec(const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec");
    return (struct node_spec){
        .name = json_string_at(object, "metadata.name"),
        .topology_key = json_string_at(spec, "topologyKey"),
        .selector = selector_text(json_object_get(spec, "nodeSelector")),
        .drain_timeout = json_duration_at(spec, "drain.timeout"),
        .drain_delay = json_duration_at(spec, "drain.delay"),
        .update_timeout = json_duration_at(spec, "updateTimeout"),
        .soak = json_duration_at(spec, "soak"),
        .max_failures = (size_t)json_integer_at(spec, "maxFailures"),
        .delete_empty_dir = json_is_true(json_at(spec, "drain.deleteEmptyDirData")),
        .force = json_is_true(json_at(spec, "drain.force")),
        .exclude = json_is_true(json_at(spec, "drain.excludeFromLoadBalancers")),
        .refuse_in_place = same(json_string_at(spec, "lastNode"), "Refuse"),
        .paused = json_is_true(json_object_get(spec, "paused")),
        .deleted = json_string_at(object, "metadata.deletionTimestamp") != NULL,
    };
}

bool sweep_answers_for(const struct sweep *sweep, const char *rollout)
{
    return same(rollout, sweep->spec.name) ||
           !strings_have(&sweep->view->rollouts, or_empty(rollout));
}

static bool selects(const struct sweep *sweep, const struct node *node)
{
    VEC_FOREACH (const char *, selector, &sweep->view->older_selectors)
        if (labels_match(selector, span_of(node->labels)))
            return false;
    return !sweep->spec.deleted && labels_match(sweep->spec.selector, span_of(node->labels));
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct host *const *)a)->entry->name, (*(struct host *const *)b)->entry->name);
}

static void resume(struct host *host, const json_t *slot)
{
    for (size_t i = 0; slot && i < COUNT(stage_names); i++)
        if (same(json_string_at(slot, "stage"), stage_names[i]))
            host->stage = (enum node_stage)i;
    host->since = status_time(slot, "since");
    host->in_place = json_is_true(json_object_get(slot, "inPlace"));
    text_copy(host->attempt, sizeof host->attempt, json_string_at(slot, "attempt"));
}

/* Slots go by UID, so a node that is deleted frees its own, and one that is only down does not. */
static void gather_hosts(struct sweep *sweep)
{
    const struct node_view *view = sweep->view;
    AUTO(map_free) struct map slots = { 0 };
    json_t *slot;
    size_t index;
    json_array_foreach (json_object_get(sweep->status, "active"), index, slot)
        map_put(&slots, json_text_at(slot, "uid"), slot);
    MAP_FOREACH (const struct cached *, entry, view->nodes) {
        struct host *host = NEW(struct host);
        *host = (struct host){ entry, map_get(view->records, entry->key), entry->data,
                               .selected = selects(sweep, entry->data) };
        const struct record *record = host->record_entry ? host->record_entry->data : NULL;
        bool ours = record && same(record->node_uid, entry->uid) &&
                    sweep_answers_for(sweep, record->rollout);
        host->record = ours ? record : NULL;
        host->own = view->self && same(((const struct peer *)view->self->data)->node, entry->name);
        sweep->own = host->own ? host : sweep->own;
        resume(host, map_get(&slots, entry->uid));
        vec_push(&sweep->hosts, host);
    }
    vec_sort(&sweep->hosts, by_name);
}

static void begin_attempt(struct sweep *sweep, struct host *host, enum node_stage stage)
{
    snprintf(host->attempt, sizeof host->attempt, "%" PRId64, sweep->pass->wall);
    host_enter(sweep, host, stage);
}

static bool is_failure(const json_t *setback)
{
    return setback && !json_object_get(setback, "retryAt");
}

static bool is_due(const struct host *host)
{
    return host->selected && host->record && host->record->due == DUE_YES;
}

static void review_setbacks(struct sweep *sweep)
{
    const json_t *retries = json_at(sweep->pass->object, "status.retry");
    json_t *kept = json_array();
    VEC_FOREACH (struct host *, host, &sweep->hosts) {
        json_t *setback = setback_of(sweep, host);
        bool retried = json_array_has(retries, host->entry->name);
        bool moot = !is_failure(setback) && host->record && host->record->due == DUE_NO;
        if (setback && retried && host->stage == NODE_UPDATING)
            begin_attempt(sweep, host, NODE_PREPARING);
        if (setback && !retried && !moot && (host->selected || host->stage))
            json_array_append(kept, setback);
    }
    json_object_set_new(sweep->status, "setbacks", kept);
    json_object_del(sweep->status, "retry");
}

static struct counts count_hosts(struct sweep *sweep)
{
    struct counts counts = { 0 };
    sweep->disrupted = sweep->others_due = 0;
    VEC_FOREACH (const struct host *, host, &sweep->hosts) {
        if (!host->selected && !host->stage) {
            /* Another rollout's node may be the controller's only other place. */
            const struct record *record = host->record_entry ? host->record_entry->data : NULL;
            sweep->others_due +=
                !host->own && host->node->ready &&
                (host->node->cordoned_by || (record && record->allowed != ALLOW_WAIT));
            continue;
        }
        bool failed = is_failure(setback_of(sweep, host));
        bool unknown = host->selected && (!host->record || host->record->due == DUE_UNKNOWN);
        counts.selected += host->selected;
        counts.due += is_due(host);
        counts.unknown += unknown;
        counts.failed += failed;
        counts.active += host->stage != NODE_IDLE;
        counts.unavailable += host->stage || host_is_down(host);
        sweep->disrupted += host->stage > NODE_PREPARING || host_is_down(host);
        sweep->others_due +=
            !host->own && !failed && (host->stage || (is_due(host) && host->node->ready));
        if (host->stage && (!counts.first_active || host->since < counts.first_active->since))
            counts.first_active = host;
        if (!host->stage && host_is_down(host) && !counts.first_down)
            counts.first_down = host;
        if (unknown && !counts.first_unknown)
            counts.first_unknown = host;
    }
    return counts;
}

static size_t limit_of(const json_t *max_unavailable, size_t selected)
{
    const char *share = json_string_value(max_unavailable);
    int64_t limit = share ? strtol(share, NULL, 10) * (int64_t)selected / 100
                          : json_integer_value(max_unavailable);
    return (size_t)MAX(limit, 1);
}

/* The others may only look up to date because they have not checked yet. Returns one that has still
 * to answer. */
static const struct host *call_roll(struct sweep *sweep)
{
    const struct host *awaited = NULL;
    if (!status_time(sweep->status, "rollCall"))
        status_set_time(sweep->status, "rollCall", sweep->pass->wall);
    const char *call = json_string_at(sweep->status, "rollCall");
    int64_t deadline = status_time(sweep->status, "rollCall") + ROLL_CALL_PATIENCE;
    VEC_FOREACH (const struct host *, host, &sweep->hosts) {
        if (host->own || !host->selected || !host->node->ready ||
            (host->record && same(host->record->answered, call) &&
             host->record->due != DUE_UNKNOWN))
            continue;
        if (host->tidy)
            write_roll_call(sweep, host, call);
        awaited = awaited ? awaited : host;
    }
    if (!awaited || sweep->pass->wall >= deadline)
        return NULL;
    status_set_time(sweep->status, "deadline", deadline);
    plan_wake_at(sweep->plan, sweep->pass, deadline);
    return awaited;
}

/* Or two drains that stay blocked would take turns, and no other node would ever start. */
static int by_turn(const void *a, const void *b)
{
    int64_t first = (*(struct host *const *)a)->retry_at,
            second = (*(struct host *const *)b)->retry_at;
    return first == second ? by_name(a, b) : first < second ? -1 : 1;
}

static bool is_candidate(struct sweep *sweep, struct host *host)
{
    const json_t *setback = setback_of(sweep, host);
    host->retry_at = status_time(setback, "retryAt");
    plan_wake_at(sweep->plan, sweep->pass, host->retry_at);
    return !host->stage && host->tidy && is_due(host) && host->node->ready &&
           !is_failure(setback) && sweep->pass->wall >= host->retry_at;
}

static struct span zone_of(const struct sweep *sweep, const struct host *host)
{
    struct span zone = sweep->spec.topology_key
                           ? scan_get(span_of(host->node->labels), sweep->spec.topology_key)
                           : span_of(NULL);
    return zone.data ? zone : span_of("");
}

static int compare_zones(const struct sweep *sweep, const struct host *a, const struct host *b)
{
    struct span first = zone_of(sweep, a), second = zone_of(sweep, b);
    int order = memcmp(first.data, second.data, MIN(first.size, second.size));
    return order ? order : (int)first.size - (int)second.size;
}

/* A node of the zone that is to be worked on: the one under way, or the first; the controller's
 * last. */
static const struct host *choose_zone(const struct sweep *sweep, const struct vec *candidates,
                                      const struct counts *counts)
{
    const struct host *chosen = counts->first_active;
    VEC_FOREACH (const struct host *, host, candidates) {
        if (counts->first_active || (chosen && host->retry_at > chosen->retry_at))
            break;
        bool is_home = sweep->own && !compare_zones(sweep, host, sweep->own);
        bool at_home = chosen && sweep->own && !compare_zones(sweep, chosen, sweep->own);
        if (!chosen || (is_home == at_home ? compare_zones(sweep, host, chosen) < 0 : at_home))
            chosen = host;
    }
    return chosen;
}

static void start_hosts(struct sweep *sweep, struct counts *counts)
{
    const struct host *own = sweep->own;
    bool owns_turn = own && is_due(own) && !sweep->others_due && sweep->may_start;
    if (!owns_turn)
        json_object_del(sweep->status, "rollCall");
    /* While the controller's node is under way, the others are where it and its pods have to go. */
    if (!sweep->may_start || (own && own->stage))
        return;
    AUTO(vec_free) struct vec candidates = { 0 };
    VEC_FOREACH (struct host *, host, &sweep->hosts)
        if (is_candidate(sweep, host) &&
            (!host->own || (owns_turn && !(counts->awaited = call_roll(sweep)))))
            vec_push(&candidates, host);

    vec_sort(&candidates, by_turn);
    const struct host *zone = choose_zone(sweep, &candidates, counts);
    VEC_FOREACH (struct host *, host, &candidates) {
        size_t after = counts->unavailable + !host_is_down(host);
        if (after > sweep->limit || counts->active == MAX_ACTIVE ||
            compare_zones(sweep, host, zone))
            continue;
        counts->unavailable = after;
        counts->active++;
        setback_remove(sweep, host);
        host->in_place = false;
        begin_attempt(sweep, host, NODE_PREPARING);
        host_advance(sweep, host);
    }
}

static void record_hosts(struct sweep *sweep, const struct counts *counts)
{
    json_t *active = json_array();
    VEC_FOREACH (const struct host *, host, &sweep->hosts) {
        if (!host->stage)
            continue;
        json_t *slot =
            json_build("{s:s,s:s,s:s,s:s,s:o*}", "node", host->entry->name, "uid", host->entry->uid,
                       "attempt", host->attempt, "stage", stage_names[host->stage], "inPlace",
                       host->in_place ? json_true() : NULL);
        status_set_time(slot, "since", host->since);
        status_set_text(slot, "message", host->message);
        json_array_append_new(active, slot);
    }
    json_object_set_new(sweep->status, "active", active);
    json_object_set_new(
        sweep->status, "counts",
        json_build("{s:I,s:I,s:I,s:I,s:I}", "selected", (json_int_t)counts->selected, "due",
                   (json_int_t)counts->due, "unknown", (json_int_t)counts->unknown, "unavailable",
                   (json_int_t)counts->unavailable, "maxUnavailable", (json_int_t)sweep->limit));
}

/* The first failure, or else the first node that is put off. */
static const json_t *worst_setback(const struct sweep *sweep)
{
    const json_t *setbacks = json_object_get(sweep->status, "setbacks");
    for (size_t i = 0; i < json_array_size(setbacks); i++)
        if (is_failure(json_array_get(setbacks, i)))
            return json_array_get(setbacks, i);
    return json_array_get(setbacks, 0);
}

static char *describe_setback(const json_t *setback)
{
    const char *node = json_string_at(setback, "node");
    return format("%s: %s; `baton node retry %s` tries it %s", node,
                  json_text_at(setback, "message"), node,
                  is_failure(setback) ? "again" : "before it is due again");
}

/* Sets the phase, and returns the message, to be freed. */
static char *explain(struct sweep *sweep, const struct counts *counts, const char **phase,
                     const char **reason)
{
    const struct host *first = counts->first_active;
    const json_t *setback = worst_setback(sweep);
    const struct node_spec *spec = &sweep->spec;
    *phase = "Waiting";
    if (first) {
        int64_t allowed = first->stage == NODE_SOAKING ? spec->soak
                          : first->stage == NODE_DRAINING || first->stage == NODE_RELOCATING
                              ? spec->drain_timeout + spec->drain_delay
                              : spec->update_timeout;
        status_set_time(sweep->status, "deadline", first->since + allowed);
        *phase = "Updating", *reason = stage_names[first->stage];
        return format("%zu under way, %zu due; %s: %s", counts->active, counts->due,
                      first->entry->name, first->message);
    }
    if (counts->failed >= spec->max_failures) {
        *phase = "Halted", *reason = "TooManyFailures";
        return describe_setback(setback);
    }
    if (!counts->due && !counts->unknown) {
        *phase = *reason = UP_TO_DATE;
        return format("no update is due on %zu node%s", counts->selected, plural(counts->selected));
    }
    if (spec->paused) {
        *phase = *reason = "Paused";
        return xstrdup("spec.paused is set");
    }
    if (counts->due && !sweep->view->window_open) {
        AUTO_FREE char *window = window_describe(json_at(sweep->pass->object, "spec.window"));
        *reason = "OutsideWindow";
        return format("%zu due; the window is %s", counts->due, window);
    }
    if (counts->awaited) {
        *reason = "AwaitingAgents";
        return format("the controller's own node is next, once the agent of %s has checked again",
                      counts->awaited->entry->name);
    }
    if (counts->due && counts->first_down && counts->unavailable >= sweep->limit) {
        *reason = "NodesUnavailable";
        return format("%zu due, but %s is %s, and maxUnavailable is %zu", counts->due,
                      counts->first_down->entry->name,
                      counts->first_down->node->ready ? "cordoned" : "not Ready", sweep->limit);
    }
    if (setback) {
        status_set_time(sweep->status, "deadline", status_time(setback, "retryAt"));
        *reason = "SetBack";
        return describe_setback(setback);
    }
    const struct host *host = counts->first_unknown ? counts->first_unknown : counts->first_down;
    const char *error = host ? (write_failure(sweep, host) ? write_failure(sweep, host)
                                : host->record             ? host->record->message
                                                           : NULL)
                             : NULL;
    *reason = counts->first_unknown ? "AwaitingAgents" : "NodesNotReady";
    if (counts->first_unknown)
        return format("it is not known whether %s has an update due: %s", host->entry->name,
                      is_empty(error) ? "is its agent running?" : error);
    return format("%zu due, but %s is not ready for it", counts->due,
                  host ? host->entry->name : "none");
}

static void conclude(struct sweep *sweep, const struct counts *counts)
{
    const struct pass *pass = sweep->pass;
    const char *phase, *reason, *zone_problem = sweep->view->window_problem;
    AUTO_FREE char *message = explain(sweep, counts, &phase, &reason);
    const json_t *setback = worst_setback(sweep);
    AUTO_FREE char *trouble = zone_problem ? xstrdup(zone_problem)
                              : setback    ? describe_setback(setback)
                                           : NULL;
    bool complete = same(phase, UP_TO_DATE);
    status_set_text(sweep->status, "phase", phase);
    status_set_text(sweep->status, "targetVersion", UP_TO_DATE);
    status_set_text(sweep->status, "observedVersion", complete ? UP_TO_DATE : NULL);
    status_condition(sweep->status, pass, "Available", complete, phase,
                     complete ? message : "not every node is known to be up to date");
    status_condition(sweep->status, pass, "Progressing", counts->active > 0, reason, message);
    status_condition(sweep->status, pass, "Degraded", trouble != NULL,
                     zone_problem ? "UnknownTimeZone"
                     : setback    ? json_string_at(setback, "reason")
                                  : "AsExpected",
                     trouble);
}

/* True if it is as wanted already. */
static bool keep_finalizer(struct sweep *sweep, bool wanted)
{
    const json_t *metadata = json_object_get(sweep->pass->object, "metadata"),
                 *have = json_object_get(metadata, "finalizers");
    if (json_array_has(have, FINALIZER) == wanted)
        return true;
    json_t *finalizers = wanted ? json_build("[s]", FINALIZER) : json_array();
    for (size_t i = 0; i < json_array_size(have); i++)
        if (!same(json_string_value(json_array_get(have, i)), FINALIZER))
            json_array_append(finalizers, json_array_get(have, i));
    int64_t version = version_number(json_string_at(metadata, "resourceVersion"));
    plan_patch(sweep->plan, "write the finalizer", &kind_node_rollout, NULL, sweep->spec.name,
               metadata_patch(json_build("{s:o}", "finalizers", finalizers), version))
        ->undoing = true;
    json_decref(take(&sweep->plan->status)); /* which would change the version first */
    return false;
}

static void plan_known(struct sweep *sweep)
{
    const json_t *object = sweep->pass->object;
    gather_hosts(sweep);
    review_setbacks(sweep);
    struct counts counts = count_hosts(sweep);
    sweep->limit = limit_of(json_at(object, "spec.maxUnavailable"), counts.selected);
    bool allowed = !sweep->spec.paused && sweep->view->window_open;
    sweep->may_start = allowed && counts.failed < sweep->spec.max_failures;
    if (json_at(object, "spec.window"))
        plan_wake_at(sweep->plan, sweep->pass, (sweep->pass->wall / MINUTE + 1) * MINUTE);

    VEC_FOREACH (struct host *, host, &sweep->hosts)
        host_advance(sweep, host);
    counts = count_hosts(sweep);
    sweep->may_start = allowed && counts.failed < sweep->spec.max_failures;
    start_hosts(sweep, &counts);
    settle_displaced(sweep);

    const struct host *awaited = counts.awaited;
    counts = count_hosts(sweep);
    counts.awaited = awaited;
    record_hosts(sweep, &counts);
    conclude(sweep, &counts);
    if (sweep->spec.deleted && !counts.active && !sweep->plan->steps.count)
        keep_finalizer(sweep, false);
}

void plan_nodes(const struct pass *pass, const struct node_view *view, struct plan *plan)
{
    struct sweep sweep = { pass, view, read_spec(pass->object), plan,
                           .status = status_begin(pass) };
    plan->status = sweep.status;
    plan->independent = true;
    json_object_del(sweep.status, "deadline");
    if (sweep.spec.deleted || keep_finalizer(&sweep, true)) {
        if (view->known)
            plan_known(&sweep);
        else if (view->problem)
            status_condition(sweep.status, pass, "Degraded", true, "CannotWatch", view->problem);
        else
            json_decref(take(&plan->status));
    }
    vec_free_all(&sweep.hosts);
    free(sweep.spec.selector);
}
