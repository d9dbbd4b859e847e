/* Plans the writes to Nodes and NodeUpdates. Every patch has a resourceVersion precondition. */
#include "base/text.h"
#include "kube/object/edit.h"
#include "node/controller/pass.h"
#include "node/kinds.h"

static char *step_name(const char *what, const struct host *host)
{
    return format("write the %s %s", what, host->entry->name);
}

static void patch(struct node_pass *pass, const struct host *host, bool of_update, json_t *body,
                  bool undoing)
{
    json_auto_t *owned = body;
    const struct cached *entry = of_update ? host->update_entry : host->entry;
    const struct kind *kind = of_update ? &kind_node_update : &kind_node;
    AUTO_FREE char *name = step_name(kind->kind, host);
    json_object_set_new(json_ensure_object(owned, "metadata"), "resourceVersion",
                        json_sprintf("%lld", (long long)entry->version));
    plan_patch(pass->plan, name, kind, NULL, entry->name, json_text(owned))->undoing = undoing;
}

const char *write_failure(const struct node_pass *pass, const struct host *host)
{
    AUTO_FREE char *node = step_name(kind_node.kind, host),
                   *update = step_name(kind_node_update.kind, host);
    const struct failure *failure = pass_failure(pass->input, node);
    failure = failure ? failure : pass_failure(pass->input, update);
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

/* Sets or removes the annotations that keep autoscalers from deleting the node. The changes go into
 * `annotations`, and `mark` records which annotations Baton has set. */
static void protect(const struct node *node, bool wanted, json_t *annotations, json_t *mark)
{
    for (size_t i = 0; i < AUTOSCALERS; i++) {
        bool present = node->protections[i].present, own = node->protections[i].own;
        bool protects = wanted && (own || !present);
        if (protects ? !present : own)
            json_object_set_new(annotations, autoscalers[i].annotation,
                                protects ? json_string("true") : json_null());
        if (protects)
            json_object_set_new(mark, autoscalers[i].name, json_true());
    }
}

/* Returns the patch that brings the node to the wanted cordon level, or NULL if the node is there
 * already. The same patch records in CORDON_ANNOTATION what Baton sets, and Baton undoes only what
 * is recorded there. */
static json_t *cordon_patch(const struct node_pass *pass, const struct host *host,
                            enum cordon_level wanted)
{
    const struct node *node = host->node;
    bool taint = wanted == CORDON_TAINT || wanted == CORDON_FULL, closed = wanted >= CORDON_FULL;
    bool excluded = scan_get(span_of(node->labels), LOAD_BALANCER_LABEL).data != NULL;
    bool cordons = closed && (node->own_cordon || !node->unschedulable);
    bool excludes =
        closed && pass->spec.exclude_from_load_balancers && (node->own_exclusion || !excluded);
    const char *changed_in = closed && host->changed ? host->boot_id : NULL;
    json_auto_t *spec = json_object(), *labels = json_object(), *annotations = json_object();
    json_auto_t *mark =
        json_build("{s:s,s:b,s:b,s:s*}", "rollout", pass->spec.name, "unschedulable", cordons,
                   "loadBalancers", excludes, "changedIn", changed_in);
    if (taint != node->tainted)
        json_object_set_new(spec, "taints", taints_with(node, taint));
    if (cordons ? !node->unschedulable : node->own_cordon)
        json_object_set_new(spec, "unschedulable", cordons ? json_true() : json_null());
    if (excludes ? !excluded : node->own_exclusion)
        json_object_set_new(labels, LOAD_BALANCER_LABEL,
                            excludes ? json_string("true") : json_null());
    protect(node, wanted != CORDON_NONE, annotations, mark);
    if (!json_object_size(spec) && !json_object_size(labels) && !json_object_size(annotations) &&
        same(node->cordoned_by, wanted ? pass->spec.name : NULL) &&
        !changed_in == !node->changed_in && same(changed_in, node->changed_in))
        return NULL;

    AUTO_FREE char *text = wanted ? json_text(mark) : NULL;
    json_object_set_new(annotations, CORDON_ANNOTATION, text ? json_string(text) : json_null());
    return json_build("{s:{s:O,s:O},s:O}", "metadata", "labels", labels, "annotations", annotations,
                      "spec", spec);
}

bool write_cordon(struct node_pass *pass, const struct host *host, enum cordon_level wanted)
{
    json_t *body = cordon_patch(pass, host, wanted);
    if (!body)
        return true;
    patch(pass, host, false, body, wanted == CORDON_NONE);
    return false;
}

bool write_left_cordoned(struct node_pass *pass, const struct host *host)
{
    json_t *body = cordon_patch(pass, host, CORDON_NONE);
    if (!body)
        return true;
    json_object_del(json_at(body, "spec"), "unschedulable");
    json_object_set_new(json_at(body, "metadata.annotations"), LEFT_CORDONED_ANNOTATION,
                        json_string(pass->spec.name));
    patch(pass, host, false, body, true);
    return false;
}

/* The agent's status write before each command also has a resourceVersion precondition. So if the
 * controller withdraws a permission just as the agent uses it, only the first of the two writes
 * succeeds. */
bool write_allowed(struct node_pass *pass, const struct host *host, enum allowed_action allowed)
{
    const struct node_update *update = host->update;
    if (!update)
        return allowed == ALLOW_WAIT;
    const char *attempt = allowed == ALLOW_WAIT ? update->attempt : host->attempt;
    struct update_target target = host_target(pass, host);
    bool retarget = allowed == ALLOW_WAIT && !update_target_same(&update->target, &target);
    if (update->action == allowed && same(update->attempt, attempt) &&
        same(update->rollout, pass->spec.name) && !retarget)
        return true;
    json_t *body = json_build("{s:{s:s,s:s,s:s?}}", "spec", "rollout", pass->spec.name, "action",
                              allowed_action_name(allowed), "attempt", attempt);
    if (retarget)
        json_object_update_new(json_at(body, "spec"), update_target_json(&target));
    if (allowed == ALLOW_UPDATE && update->action != ALLOW_UPDATE) {
        AUTO_FREE char *pods_before = daemon_pods_snapshot(pass, host);
        json_object_set_new(
            body, "metadata",
            json_build("{s:{s:s}}", "annotations", PODS_BEFORE_ANNOTATION, pods_before));
    }
    patch(pass, host, true, body, allowed < update->action || allowed == ALLOW_WAIT);
    return false;
}

bool write_recheck_token(struct node_pass *pass, const struct host *host, const char *recheck_token)
{
    if (!host->update || same(host->update->recheck_token, recheck_token))
        return true;
    patch(pass, host, true, json_build("{s:{s:s}}", "spec", "rollCall", recheck_token), true);
    return false;
}

static void create_node_update(struct node_pass *pass, const struct host *host)
{
    const struct cached *node = host->entry;
    AUTO_FREE char *name = step_name(kind_node_update.kind, host),
                   *path = kind_path(&kind_node_update, NULL, NULL);
    AUTO_FREE char *api_version = kind_api_version(&kind_node_update);
    json_auto_t *update =
        json_build("{s:s,s:s,s:{s:s,s:[{s:s,s:s,s:s,s:s}]},s:{s:s,s:s}}", "apiVersion", api_version,
                   "kind", kind_node_update.kind, "metadata", "name", node->name, "ownerReferences",
                   "apiVersion", "v1", "kind", "Node", "name", node->name, "uid", node->uid, "spec",
                   "rollout", pass->spec.name, "action", allowed_action_name(ALLOW_WAIT));
    json_object_update_new(json_at(update, "spec"), update_target_json(&pass->spec.target));
    plan_step(pass->plan, name, "POST", path, TYPE_JSON, json_text(update))->undoing = true;
}

bool write_bookkeeping(struct node_pass *pass, const struct host *host)
{
    const struct cached *entry = host->update_entry;
    enum update_due due = host->selected ? host->due : DUE_UNKNOWN;
    const char *label = due == DUE_YES ? "true" : due == DUE_NO ? "false" : NULL;
    struct span have = scan_get(span_of(host->node->labels), DUE_LABEL);
    /* A NodeUpdate with another owner UID is left over from a deleted Node of the same name. */
    bool outdated =
        entry && !same(((const struct node_update *)entry->data)->node_uid, host->entry->uid);
    if (host->update && (label ? !scan_equals(have, label) : have.data != NULL))
        patch(pass, host, false,
              json_build("{s:{s:{s:s?}}}", "metadata", "labels", DUE_LABEL, label), true);
    else if (host->node->left_cordoned && !host->node->unschedulable)
        patch(pass, host, false,
              json_build("{s:{s:{s:n}}}", "metadata", "annotations", LEFT_CORDONED_ANNOTATION),
              true);
    else if (host->selected && !entry)
        create_node_update(pass, host);
    else if (entry && (host->selected ? outdated : host->update != NULL))
        plan_delete(pass->plan, &kind_node_update, NULL, entry->name, entry->uid, entry->version)
            ->undoing = true;
    else
        return true;
    return false;
}
