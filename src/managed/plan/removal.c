#include "base/text.h"
#include "managed/plan/pass.h"
#include "rollout/rollout.h"

#define PATCHES_PER_PASS 200

static const json_t *default_lease(const struct managed_pass *pass)
{
    AUTO_FREE char *name = default_lease_name(pass->spec->name);
    size_t index;
    json_t *lease;
    json_array_foreach (pass->view->leases, index, lease)
        if (same(json_string_at(lease, "metadata.name"), name))
            return lease;
    return NULL;
}

/* Has the running sidecar stop labelling resources. Returns true once it has, or if none runs. */
static bool stop_labelling(struct managed_pass *pass)
{
    const json_t *lease = default_lease(pass);
    if (!pass->target || !lease)
        return true;
    if (!same(annotation_of(lease, REMOVING_ANNOTATION), pass->target))
        plan_merge(pass, "annotate", &kind_lease, lease,
                   json_build("{s:{s:{s:s}}}", "metadata", "annotations", REMOVING_ANNOTATION,
                              pass->target));
    const struct owner *owner =
        owner_leases_find(&pass->view->operator_view->owner_leases, pass->target);
    return !owner || !owner_alive(owner, pass->input->now) ||
           span_is(report_get(owner->report, "removing"), "true");
}

/* An operator without the sidecar would see the keys, and might copy them to its pods. So they go
 * first, while the operator still runs and can answer its own webhook. */
void plan_key_removal(struct managed_pass *pass)
{
    const struct managed_view *view = pass->view;
    pass->progressing = pass->jobs->watch_resources = true;
    managed_report(pass, "Removing", "RemovingKeys",
                   "removing the ownership keys from the resources");
    if (!stop_labelling(pass) || !view->resources_known || view->awaits_schema)
        return;
    pass->plan->independent = true;
    for (size_t i = 0; i < MIN(view->resources.count, PATCHES_PER_PASS); i++) {
        const struct cached *entry = view->resources.items[i];
        const struct kind *kind = ((const struct keyed_resource *)entry->data)->kind;
        AUTO_FREE char *title = format("remove the keys from the %s %s", kind->kind, entry->key);
        const struct failure *failure = pass_failure(pass->input, title);
        if (failure)
            managed_degrade(pass, "WriteFailed", "cannot %s: %s", title, failure->message);
        plan_patch(pass->plan, title, kind, entry->namespace, entry->name,
                   clear_patch(&pass->spec->keys, 0));
    }
    if (!view->resources.count)
        managed_report(pass, PHASE_RELEASED, "RemovingSidecar",
                       "restarting the operator without the sidecar");
}

bool plan_release(struct managed_pass *pass)
{
    pass->progressing = true;
    managed_report(pass, PHASE_RELEASED, "RemovingSidecar",
                   "restarting the operator without the sidecar");
    if (replace_pods(pass, true) + plan_versions(pass))
        return false;
    if (pass->view->rollout)
        plan_removal(pass, &kind_rollout, pass->view->rollout, false);
    if (default_lease(pass))
        plan_removal(pass, &kind_lease, default_lease(pass), false);
    return !pass->view->rollout && !default_lease(pass);
}
