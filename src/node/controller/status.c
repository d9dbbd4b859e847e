/* Writes the result of a pass into the NodeRollout's status: the active nodes, the counts, the
 * phase and the conditions. */
#include "base/text.h"
#include "kube/object/selector.h"
#include "node/controller/pass.h"
#include "runtime/window.h"

#define UP_TO_DATE "UpToDate"
#define NO_NODES "NoNodesSelected"

void set_active_and_counts(struct node_pass *pass, const struct node_counts *counts)
{
    json_t *active = json_array();
    VEC_FOREACH (const struct host *, host, &pass->hosts) {
        if (!host->stage)
            continue;
        json_t *slot =
            json_build("{s:s,s:s,s:s,s:s,s:o*}", "node", host->entry->name, "uid", host->entry->uid,
                       "attempt", host->attempt, "stage", node_stage_names[host->stage], "inPlace",
                       host->in_place ? json_true() : NULL);
        if (host->changed)
            json_object_set_new(slot, "changed", json_true());
        if (host->pods_accepted)
            json_object_set_new(slot, "podsAccepted", json_true());
        status_set_text(slot, "bootID", host->boot_id);
        status_set_time(slot, "emptiedAt", host->emptied_at);
        status_set_time(slot, "since", host->since);
        status_set_text(slot, "message", host->message);
        json_array_append_new(active, slot);
    }
    json_object_set_new(pass->status, "active", active);
    json_object_set_new(
        pass->status, "counts",
        json_build("{s:I,s:I,s:I,s:I,s:I}", "selected", (json_int_t)counts->selected, "due",
                   (json_int_t)counts->due, "unknown", (json_int_t)counts->unknown, "unavailable",
                   (json_int_t)counts->unavailable, "maxUnavailable", (json_int_t)pass->limit));
}

/* Returns the first failure in status.setbacks, or the first postponement if no node has failed. */
static const json_t *worst_setback(const struct node_pass *pass)
{
    const json_t *setbacks = json_object_get(pass->status, "setbacks");
    for (size_t i = 0; i < json_array_size(setbacks); i++)
        if (setback_is_failure(json_array_get(setbacks, i)))
            return json_array_get(setbacks, i);
    return json_array_get(setbacks, 0);
}

static char *describe_setback(const json_t *setback)
{
    const char *node = json_string_at(setback, "node");
    const char *effect = same(json_string_at(setback, "reason"), PODS_NOT_READY)
                             ? "accepts the node without that pod"
                         : setback_is_failure(setback) ? "tries the node again"
                                                       : "tries the node again without waiting";
    return format("%s: %s; `baton node retry %s` %s", node, json_text_at(setback, "message"), node,
                  effect);
}

static char *describe_empty_selection(const struct node_pass *pass)
{
    VEC_FOREACH (const struct host *, host, &pass->hosts)
        if (labels_match(pass->spec.selector, span_of(host->node->labels)))
            return xstrdup(
                "every node that this rollout selects belongs to an older rollout; change a "
                "nodeSelector, or delete one of the rollouts");
    return format("no node matches spec.nodeSelector (%s); compare it with `kubectl get nodes "
                  "--show-labels`",
                  is_empty(pass->spec.selector) ? "all nodes" : pass->spec.selector);
}

/* Returns a message if a control-plane node is due but must wait for another, and NULL
 * otherwise. */
static char *describe_control_plane_wait(const struct node_pass *pass)
{
    VEC_FOREACH (const struct host *, host, &pass->control_plane) {
        AUTO_FREE char *obstacle = control_plane_obstacle(pass, host);
        if (obstacle && host_is_due(host) && host->node->ready && !host_has_failed(pass, host))
            return format("%s is due, but control-plane nodes go one at a time, and %s",
                          host->entry->name, obstacle);
    }
    return NULL;
}

/* Chooses the phase and the reason, and returns the message, which the caller frees. */
static char *explain(struct node_pass *pass, const struct node_counts *counts, const char **phase,
                     const char **reason)
{
    const struct host *first = counts->first_working;
    const json_t *setback = worst_setback(pass);
    const struct node_spec *spec = &pass->spec;
    const char *check_reason = NULL;
    AUTO_FREE char *check = describe_awaited_check(pass, &check_reason);
    *phase = "Waiting";
    if (first) {
        int64_t allowed = first->stage == NODE_SOAKING ? spec->soak
                          : first->stage == NODE_DRAINING || first->stage == NODE_RELOCATING
                              ? spec->drain_timeout + spec->drain_delay
                              : spec->update_timeout;
        status_set_time(pass->status, "deadline", first->since + allowed);
        *phase = "Updating", *reason = node_stage_names[first->stage];
        return format("%zu under way, %zu due; %s: %s%s%s", counts->active, counts->due,
                      first->entry->name, first->message, check ? "; " : "", or_empty(check));
    }
    if (counts->failed >= spec->max_failures) {
        *phase = "Halted", *reason = "TooManyFailures";
        return describe_setback(setback);
    }
    if (!counts->selected && !spec->deleted) {
        *phase = "Halted", *reason = NO_NODES;
        return describe_empty_selection(pass);
    }
    if (!counts->due && !counts->unknown && !counts->failed && !counts->active) {
        *phase = *reason = UP_TO_DATE;
        return format("no update is due on %zu node%s", counts->selected, plural(counts->selected));
    }
    if (spec->paused) {
        *phase = *reason = "Paused";
        return xstrdup("spec.paused is set");
    }
    if (counts->due && !pass->view->window_open) {
        AUTO_FREE char *window = window_describe(json_at(pass->input->object, "spec.window"));
        *reason = "OutsideWindow";
        return format("%zu due; the window is %s", counts->due, window);
    }
    if (counts->due && check) {
        *reason = check_reason;
        return format("%zu due; %s", counts->due, check);
    }
    if (counts->awaited) {
        *reason = "AwaitingAgents";
        return format("the controller's own node is next, once the agent of %s has checked again",
                      counts->awaited->entry->name);
    }
    if (counts->due && counts->first_down && counts->unavailable >= pass->limit) {
        *reason = "NodesUnavailable";
        return format("%zu due, but %s is %s, and maxUnavailable is %zu", counts->due,
                      counts->first_down->entry->name,
                      counts->first_down->node->ready ? "cordoned" : "not Ready", pass->limit);
    }
    char *control_plane_wait = describe_control_plane_wait(pass);
    if (control_plane_wait) {
        *reason = "ControlPlaneUnavailable";
        return control_plane_wait;
    }
    if (setback) {
        status_set_time(pass->status, "deadline", status_time(setback, "retryAt"));
        *reason = "SetBack";
        return describe_setback(setback);
    }
    if (counts->first_elsewhere && pass->own && host_is_due(pass->own) && pass->own->node->ready) {
        *reason = "AwaitingOtherRollout";
        return format(
            "the controller's own node goes last, and another NodeRollout has not finished with %s",
            counts->first_elsewhere->entry->name);
    }
    const struct host *host = counts->first_unknown ? counts->first_unknown : counts->first_down;
    const char *error = host ? (write_failure(pass, host) ? write_failure(pass, host)
                                : host->agent_stopped     ? "its agent's pod is not Ready"
                                : host->update            ? host->update->status.message
                                                          : NULL)
                             : NULL;
    *reason = counts->first_unknown ? "AwaitingAgents" : "NodesNotReady";
    if (counts->first_unknown)
        return format("it is not known whether %s has an update due: %s", host->entry->name,
                      is_empty(error) ? "is its agent running?" : error);
    return format("%zu due, but %s is not ready for an update", counts->due,
                  host ? host->entry->name : "none");
}

void set_phase_and_conditions(struct node_pass *pass, const struct node_counts *counts)
{
    const char *phase, *reason, *zone_problem = pass->view->window_problem;
    AUTO_FREE char *message = explain(pass, counts, &phase, &reason);
    const json_t *setback = worst_setback(pass);
    bool empty = same(reason, NO_NODES);
    AUTO_FREE char *trouble = zone_problem ? xstrdup(zone_problem)
                              : empty      ? xstrdup(message)
                              : setback    ? describe_setback(setback)
                                           : NULL;
    bool complete = same(phase, UP_TO_DATE);
    status_set_text(pass->status, "phase", phase);
    const char *target = pass->spec.target.version ? pass->spec.target.version : UP_TO_DATE;
    status_set_text(pass->status, "targetVersion", target);
    status_set_text(pass->status, "observedVersion", complete ? target : NULL);
    status_condition(pass->status, pass->input, "Available", complete, phase,
                     complete ? message : "not every node is known to be up to date");
    status_condition(pass->status, pass->input, "Progressing", counts->active > counts->stalled,
                     reason, message);
    status_condition(pass->status, pass->input, "Degraded", trouble != NULL,
                     zone_problem ? "UnknownTimeZone"
                     : empty      ? NO_NODES
                     : setback    ? json_string_at(setback, "reason")
                                  : "AsExpected",
                     trouble);
}
