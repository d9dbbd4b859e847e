/* Runs one pass over a NodeRollout. pass.h lists the files that the pass uses. */
#include "base/duration.h"
#include "base/text.h"
#include "kube/object/edit.h"
#include "kube/object/selector.h"
#include "node/controller/pass.h"
#include "node/kinds.h"

#define FINALIZER "baton.dev/restore-nodes"

static struct node_spec read_spec(const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec");
    return (struct node_spec){
        .name = json_string_at(object, "metadata.name"),
        .topology_key = json_string_at(spec, "topologyKey"),
        .target = { json_string_at(spec, "targetVersion"),
                    same(json_string_at(spec, "reboot"), "Never") },
        .selector = selector_text(json_object_get(spec, "nodeSelector")),
        .blocking_pods = selector_text(json_at(spec, "drain.blockingPods")),
        .drain_timeout = json_duration_at(spec, "drain.timeout"),
        .drain_delay = json_duration_at(spec, "drain.delay"),
        .update_timeout = json_duration_at(spec, "updateTimeout"),
        .soak = json_duration_at(spec, "soak"),
        .max_failures = (size_t)json_integer_at(spec, "maxFailures"),
        .delete_empty_dir = json_is_true(json_at(spec, "drain.deleteEmptyDirData")),
        .force = json_is_true(json_at(spec, "drain.force")),
        .exclude_from_load_balancers =
            json_is_true(json_at(spec, "drain.excludeFromLoadBalancers")),
        .refuse_in_place = same(json_string_at(spec, "lastNode"), "Refuse"),
        .paused = json_is_true(json_object_get(spec, "paused")),
        .deleted = is_terminating(object),
    };
}

static bool selects(const struct node_pass *pass, const struct node *node)
{
    VEC_FOREACH (const char *, selector, &pass->view->older_selectors)
        if (labels_match(selector, span_of(node->labels)))
            return false;
    return !pass->spec.deleted && labels_match(pass->spec.selector, span_of(node->labels));
}

static void resume(struct host *host, const json_t *slot)
{
    for (size_t i = 0; slot && i < COUNT(node_stage_names); i++)
        if (same(json_string_at(slot, "stage"), node_stage_names[i]))
            host->stage = (enum node_stage)i;
    host->since = status_time(slot, "since");
    host->in_place = json_is_true(json_object_get(slot, "inPlace"));
    host->changed = json_is_true(json_object_get(slot, "changed")) || host->stage == NODE_HELD;
    host->pods_accepted = json_is_true(json_object_get(slot, "podsAccepted"));
    host->emptied_at = status_time(slot, "emptiedAt");
    text_copy(host->attempt, sizeof host->attempt, json_string_at(slot, "attempt"));
    text_copy(host->boot_id, sizeof host->boot_id, json_string_at(slot, "bootID"));
}

/* Builds a struct host for every Node. Entries of status.active are matched by UID, so a deleted
 * node frees its slot, and a node that is only down keeps its slot. */
static void gather_hosts(struct node_pass *pass)
{
    const struct node_view *view = pass->view;
    AUTO(map_free) struct map slots = { 0 }, stopped = { 0 };
    json_t *slot;
    size_t index;
    json_array_foreach (json_object_get(pass->status, "active"), index, slot)
        map_put(&slots, json_text_at(slot, "uid"), slot);
    MAP_FOREACH (const struct cached *, pod, view->stopped_agents)
        map_put(&stopped, pod->data, pod->data);
    MAP_FOREACH (const struct cached *, entry, view->nodes) {
        struct host *host = NEW(struct host);
        *host = (struct host){ entry, map_get(view->updates, entry->key), entry->data,
                               .selected = selects(pass, entry->data) };
        const struct node_update *update = host->update_entry ? host->update_entry->data : NULL;
        bool ours = update && same(update->node_uid, entry->uid) &&
                    is_responsible_for(pass, update->rollout);
        host->update = ours ? update : NULL;
        host->own = view->self &&
                    same(((const struct controller_pod *)view->self->data)->node, entry->name);
        host->agent_stopped = host->node->ready && map_get(&stopped, entry->name);
        pass->own = host->own ? host : pass->own;
        resume(host, map_get(&slots, entry->uid));
        struct update_target target = host_target(pass, host);
        if (ours && update_target_same(&update->status.checked_for, &target))
            host->due = update->status.due;
        vec_push(&pass->hosts, host);
    }
    vec_sort(&pass->hosts, host_compare_names);
    VEC_FOREACH (struct host *, host, &pass->hosts)
        if (host->node->control_plane)
            vec_push(&pass->control_plane, host);
}

/* Handles `baton node retry` for one node. A node that failed only because its daemon pods are not
 * Ready already has the update, so it is accepted. Any other node in the stage Updating begins a
 * new attempt, and keeps its cordon meanwhile. */
static void retry(struct node_pass *pass, struct host *host, const json_t *setback)
{
    host->pods_accepted = same(json_string_at(setback, "reason"), PODS_NOT_READY);
    if (host->stage == NODE_UPDATING && !host->pods_accepted) {
        host->changed |= host->update && node_update_step(host->update) >= UPDATE_APPLYING;
        host_begin_attempt(pass, host);
    }
}

static void review_setbacks(struct node_pass *pass)
{
    const json_t *retries = json_at(pass->input->object, "status.retry");
    json_t *kept = json_array();
    VEC_FOREACH (struct host *, host, &pass->hosts) {
        json_t *setback = setback_of(pass, host);
        bool retried = json_array_has(retries, host->entry->name);
        bool obsolete = !setback_is_failure(setback) && host->due == DUE_NO;
        if (setback && retried)
            retry(pass, host, setback);
        if (setback && !retried && !obsolete && (host->selected || host->stage))
            json_array_append(kept, setback);
    }
    json_object_set_new(pass->status, "setbacks", kept);
    json_object_del(pass->status, "retry");
}

static struct node_counts count_hosts(struct node_pass *pass)
{
    struct node_counts counts = { 0 };
    pass->disrupted = pass->others_due = 0;
    VEC_FOREACH (const struct host *, host, &pass->hosts) {
        if (!host->selected && !host->stage) {
            /* Also wait for nodes that another rollout is updating. Such a node may be the only
             * other place where the controller can run. */
            const struct node_update *update = host->update_entry ? host->update_entry->data : NULL;
            bool updating = !host->own && host->node->ready &&
                            (host->node->cordoned_by || (update && update->action != ALLOW_WAIT));
            pass->others_due += updating;
            if (updating && !counts.first_elsewhere)
                counts.first_elsewhere = host;
            continue;
        }
        bool failed = setback_is_failure(setback_of(pass, host));
        bool unknown = host->selected &&
                       (host->due == DUE_UNKNOWN || (host->due == DUE_NO && host->agent_stopped));
        counts.selected += host->selected;
        counts.due += host_is_due(host);
        counts.unknown += unknown;
        counts.failed += failed;
        counts.active += host->stage != NODE_IDLE;
        counts.stalled += host->stalled;
        counts.unavailable += host->stage || host_is_down(host);
        pass->disrupted += host->stage > NODE_PREPARING || host_is_down(host);
        pass->others_due +=
            !host->own && !failed && (host->stage || (host_is_due(host) && host->node->ready));
        if (host->stage && (!counts.first_active || host->since < counts.first_active->since))
            counts.first_active = host;
        if (host->stage && !host->stalled &&
            (!counts.first_working || host->since < counts.first_working->since))
            counts.first_working = host;
        if ((!host->stage || host->stalled) && host_is_down(host) && !counts.first_down)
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

/* Adds or removes the rollout's finalizer. Returns true if no write is needed. */
static bool keep_finalizer(struct node_pass *pass, bool wanted)
{
    const json_t *metadata = json_object_get(pass->input->object, "metadata"),
                 *have = json_object_get(metadata, "finalizers");
    if (json_array_has(have, FINALIZER) == wanted)
        return true;
    json_t *finalizers = wanted ? json_build("[s]", FINALIZER) : json_array();
    for (size_t i = 0; i < json_array_size(have); i++)
        if (!same(json_string_value(json_array_get(have, i)), FINALIZER))
            json_array_append(finalizers, json_array_get(have, i));
    int64_t version = version_number(json_string_at(metadata, "resourceVersion"));
    plan_patch(pass->plan, "write the finalizer", &kind_node_rollout, NULL, pass->spec.name,
               metadata_patch(json_build("{s:o}", "finalizers", finalizers), version))
        ->undoing = true;
    /* Write no status, because that would change the resourceVersion which the patch requires. */
    json_decref(take(&pass->plan->status));
    return false;
}

static void plan_known(struct node_pass *pass)
{
    const json_t *object = pass->input->object;
    gather_hosts(pass);
    review_setbacks(pass);
    struct node_counts counts = count_hosts(pass);
    pass->limit = limit_of(json_at(object, "spec.maxUnavailable"), counts.selected);
    bool allowed = !pass->spec.paused && pass->view->window_open;
    pass->may_start = allowed && counts.failed < pass->spec.max_failures;
    if (json_at(object, "spec.window"))
        plan_wake_at(pass->plan, pass->input, (pass->input->wall / MINUTE + 1) * MINUTE);

    VEC_FOREACH (struct host *, host, &pass->hosts)
        host_advance(pass, host);
    note_ended_nodes(pass);
    counts = count_hosts(pass);
    pass->may_start = allowed && counts.failed < pass->spec.max_failures;
    start_hosts(pass, &counts);
    clean_up_displaced(pass);

    const struct host *awaited = counts.awaited;
    counts = count_hosts(pass);
    counts.awaited = awaited;
    set_active_and_counts(pass, &counts);
    set_phase_and_conditions(pass, &counts);
    if (pass->spec.deleted && !counts.active && !pass->plan->steps.count)
        keep_finalizer(pass, false);
}

void plan_nodes(const struct pass *input, const struct node_view *view, struct plan *plan)
{
    struct node_pass pass = { input, view, read_spec(input->object), plan,
                              .status = status_begin(input) };
    plan->status = pass.status;
    plan->independent = true;
    json_object_del(pass.status, "deadline");
    if (pass.spec.deleted || keep_finalizer(&pass, true)) {
        if (view->known)
            plan_known(&pass);
        else if (view->problem)
            status_condition(pass.status, input, "Degraded", true, "CannotWatch", view->problem);
        else
            json_decref(take(&plan->status));
    }
    vec_free(&pass.control_plane);
    vec_free_all(&pass.hosts);
    free(pass.spec.selector);
    free(pass.spec.blocking_pods);
}
