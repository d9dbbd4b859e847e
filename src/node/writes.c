#include "base/text.h"
#include "kube/edit.h"
#include "node/kinds.h"
#include "node/sweep.h"

static char *step_name(const char *what, const struct host *host)
{
    return format("write the %s %s", what, host->entry->name);
}

static void patch(struct sweep *sweep, const struct host *host, bool of_record, json_t *body,
                  bool undoing)
{
    json_auto_t *owned = body;
    const struct cached *entry = of_record ? host->record_entry : host->entry;
    const struct kind *kind = of_record ? &kind_node_update : &kind_node;
    AUTO_FREE char *name = step_name(kind->kind, host);
    json_object_set_new(json_ensure_object(owned, "metadata"), "resourceVersion",
                        json_sprintf("%lld", (long long)entry->version));
    plan_patch(sweep->plan, name, kind, NULL, entry->name, json_text(owned))->undoing = undoing;
}

const char *write_failure(const struct sweep *sweep, const struct host *host)
{
    AUTO_FREE char *node = step_name(kind_node.kind, host),
                   *record = step_name(kind_node_update.kind, host);
    const struct failure *failure = pass_failure(sweep->pass, node);
    failure = failure ? failure : pass_failure(sweep->pass, record);
    return failure ? failure->message : NULL;
}

static json_t *taints_with(const struct node *node, bool tainted)
{
    json_t *taints = json_array();
    for (struct scan it = scan_array(span_of(node->taints)); scan_next(&it);)
        if (!scan_equals(scan_get(it.value, "key"), UPDATING_TAINT))
            json_array_append_new(taints, json_parse(it.value));
    if (tainted)
        json_array_append_new(
            taints, json_build("{s:s,s:s}", "key", UPDATING_TAINT, "effect", "NoSchedule"));
    return taints;
}

/* What Baton sets is recorded in the same write, and only that is ever undone. */
bool write_cordon(struct sweep *sweep, const struct host *host, enum cordon wanted)
{
    const struct node *node = host->node;
    bool taint = wanted == CORDON_TAINT || wanted == CORDON_FULL, closed = wanted >= CORDON_FULL;
    bool excluded = scan_get(span_of(node->labels), LOAD_BALANCER_LABEL).data != NULL;
    bool cordons = closed && (node->own_cordon || !node->unschedulable);
    bool excludes = closed && sweep->spec.exclude && (node->own_exclusion || !excluded);
    json_auto_t *spec = json_object(), *labels = json_object();
    if (taint != node->tainted)
        json_object_set_new(spec, "taints", taints_with(node, taint));
    if (cordons ? !node->unschedulable : node->own_cordon)
        json_object_set_new(spec, "unschedulable", cordons ? json_true() : json_null());
    if (excludes ? !excluded : node->own_exclusion)
        json_object_set_new(labels, LOAD_BALANCER_LABEL,
                            excludes ? json_string("true") : json_null());
    if (!json_object_size(spec) && !json_object_size(labels) &&
        same(node->cordoned_by, wanted ? sweep->spec.name : NULL))
        return true;

    json_auto_t *mark = json_build("{s:s,s:b,s:b}", "rollout", sweep->spec.name, "unschedulable",
                                   cordons, "loadBalancers", excludes);
    AUTO_FREE char *text = wanted ? json_text(mark) : NULL;
    patch(sweep, host, false,
          json_build("{s:{s:O,s:{s:s?}},s:O}", "metadata", "labels", labels, "annotations",
                     CORDON_ANNOTATION, text, "spec", spec),
          wanted == CORDON_NONE);
    return false;
}

/* The agent records a command on the same condition, so of the two writes only one can be first. */
bool write_allowed(struct sweep *sweep, const struct host *host, enum action_allowed allowed)
{
    static const char *const names[] = { "Wait", "Prepare", "Update" };
    const struct record *record = host->record;
    if (!record)
        return allowed == ALLOW_WAIT;
    const char *attempt = allowed == ALLOW_WAIT ? record->attempt : host->attempt;
    if (record->allowed == allowed && same(record->attempt, attempt) &&
        same(record->rollout, sweep->spec.name))
        return true;
    patch(sweep, host, true,
          json_build("{s:{s:s,s:s,s:s?}}", "spec", "rollout", sweep->spec.name, "action",
                     names[allowed], "attempt", attempt),
          allowed < record->allowed || allowed == ALLOW_WAIT);
    return false;
}

bool write_roll_call(struct sweep *sweep, const struct host *host, const char *roll_call)
{
    if (!host->record || same(host->record->roll_call, roll_call))
        return true;
    patch(sweep, host, true, json_build("{s:{s:s}}", "spec", "rollCall", roll_call), true);
    return false;
}

static void create_record(struct sweep *sweep, const struct host *host)
{
    const struct cached *node = host->entry;
    AUTO_FREE char *name = step_name(kind_node_update.kind, host),
                   *path = kind_path(&kind_node_update, NULL, NULL);
    AUTO_FREE char *api_version = kind_api_version(&kind_node_update);
    json_auto_t *record =
        json_build("{s:s,s:s,s:{s:s,s:[{s:s,s:s,s:s,s:s}]},s:{s:s,s:s}}", "apiVersion", api_version,
                   "kind", kind_node_update.kind, "metadata", "name", node->name, "ownerReferences",
                   "apiVersion", "v1", "kind", "Node", "name", node->name, "uid", node->uid, "spec",
                   "rollout", sweep->spec.name, "action", "Wait");
    plan_step(sweep->plan, name, "POST", path, TYPE_JSON, json_text(record))->undoing = true;
}

bool write_bookkeeping(struct sweep *sweep, const struct host *host)
{
    const struct cached *entry = host->record_entry;
    enum due due = host->selected && host->record ? host->record->due : DUE_UNKNOWN;
    const char *label = due == DUE_YES ? "true" : due == DUE_NO ? "false" : NULL;
    struct span have = scan_get(span_of(host->node->labels), DUE_LABEL);
    /* It is of an earlier node of this name. */
    bool outdated =
        entry && !same(((const struct record *)entry->data)->node_uid, host->entry->uid);
    if (host->record && (label ? !scan_equals(have, label) : have.data != NULL))
        patch(sweep, host, false,
              json_build("{s:{s:{s:s?}}}", "metadata", "labels", DUE_LABEL, label), true);
    else if (host->selected && !entry)
        create_record(sweep, host);
    else if (entry && (host->selected ? outdated : host->record != NULL))
        plan_delete(sweep->plan, &kind_node_update, NULL, entry->name, entry->uid, entry->version)
            ->undoing = true;
    else
        return true;
    return false;
}
