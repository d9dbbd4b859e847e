#include "base/text.h"
#include "managed/plan/pass.h"

static bool is_live(const json_t *pod)
{
    const char *phase = json_string_at(pod, "status.phase");
    return !is_terminating(pod) && !same(phase, "Failed") && !same(phase, "Succeeded");
}

static const json_t *pod_condition(const json_t *pod, const char *type)
{
    return status_find_condition(json_at(pod, "status"), type);
}

/* A kept pod counts as ready whatever its readiness gate says. */
static bool is_ready(const json_t *pod)
{
    const char *type = label_of(pod, KEPT_LABEL) ? "ContainersReady" : "Ready";
    return is_live(pod) && same(json_string_at(pod_condition(pod, type), "status"), "True");
}

/* The containers start only after the sidecar has. */
static bool has_started(const json_t *pod)
{
    size_t index;
    json_t *status;
    json_array_foreach (json_at(pod, "status.containerStatuses"), index, status)
        if (!json_at(status, "state.running"))
            return false;
    return index && is_live(pod);
}

bool workload_runs_version(const struct managed_pass *pass, const char *id)
{
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod)
        if (!label_of(pod, KEPT_LABEL) && same(label_of(pod, VERSION_LABEL), id) &&
            has_started(pod))
            return true;
    return false;
}

const char *start_problem(const json_t *workload, const json_t *pod)
{
    const json_t *scheduled = pod_condition(pod, "PodScheduled");
    const json_t *failure = status_find_condition(json_at(workload, "status"), "ReplicaFailure");
    size_t index;
    json_t *status;
    json_array_foreach (json_at(pod, "status.containerStatuses"), index, status)
        if (json_string_at(status, "state.waiting.message"))
            return json_string_at(status, "state.waiting.message");
    return json_string_at(same(json_string_at(scheduled, "status"), "False") ? scheduled : failure,
                          "message");
}

/* The annotation is finer than creationTimestamp. A kept pod has none. */
static int64_t admitted_at(const json_t *object)
{
    const char *text = annotation_of(object, ADMITTED_ANNOTATION);
    int64_t time = 0;
    parse_time(text ? text : json_text_at(object, "metadata.creationTimestamp"), &time);
    return time;
}

const char *find_target(const struct managed_pass *pass)
{
    const json_t *container = template_container(
        pass->spec, json_at(pass->view->workload, "spec.template"), &(struct error){ 0 });
    AUTO_FREE char *digest = container_digest(container);
    const json_t *newest = NULL;
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod)
        if (is_live(pod) && !label_of(pod, KEPT_LABEL) &&
            same(annotation_of(pod, CONTAINER_ANNOTATION), digest) &&
            (!newest || admitted_at(pod) > admitted_at(newest)))
            newest = pod;
    return label_of(newest, VERSION_LABEL);
}

/* Creates a pod like this one as a dry run. If that is refused, the plan's later steps do not run.
 */
static void plan_trial_pod(struct managed_pass *pass, const json_t *pod)
{
    json_auto_t *trial =
        json_build("{s:{s:s,s:O*,s:o*},s:O*}", "metadata", "generateName", "baton-trial-", "labels",
                   json_at(pod, "metadata.labels"), "ownerReferences",
                   json_deep_copy(json_at(pod, "metadata.ownerReferences")), "spec",
                   json_at(pass->view->workload, "spec.template.spec"));
    size_t index;
    json_t *owner;
    json_array_foreach (json_at(trial, "metadata.ownerReferences"), index, owner)
        json_object_del(owner, "blockOwnerDeletion");
    AUTO_FREE char *base = kind_path(&kind_pod, pass->spec->namespace, NULL);
    AUTO_FREE char *path = format("%s?dryRun=All", base);
    plan_step(pass->plan, TRIAL_STEP, "POST", path, TYPE_JSON, json_text(trial));
}

size_t replace_pods(struct managed_pass *pass, bool with_sidecar)
{
    size_t index, count = 0;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod) {
        if (label_of(pod, KEPT_LABEL) || !label_of(pod, VERSION_LABEL) == with_sidecar ||
            (!is_live(pod) && !is_terminating(pod)))
            continue;
        if (!with_sidecar && is_live(pod) && pass->view->workload)
            plan_trial_pod(pass, pod);
        plan_removal(pass, &kind_pod, pod, false);
        count++;
    }
    return count;
}

/* Only one pod of a version may write, and some operators are not Ready until they have written. A
 * Deployment would then wait for ever for the new pod, before it stops the old one. So the old pod
 * is deleted once a newer pod of that version, from another ReplicaSet, is ready to take its Lease.
 * This also moves an old version off the configuration that the upgrade has changed. */
void plan_superseded_pods(struct managed_pass *pass)
{
    size_t i, j;
    json_t *pod, *other;
    json_array_foreach (pass->view->pods, i, pod) {
        const char *id = label_of(pod, VERSION_LABEL);
        const struct owner *owner =
            owner_leases_find(&pass->view->operator_view->owner_leases, or_empty(id));
        bool superseded = false;
        if (label_of(pod, KEPT_LABEL) ||
            !same(owner_pod(owner), json_text_at(pod, "metadata.name")))
            continue;
        json_array_foreach (pass->view->pods, j, other)
            superseded |= same(label_of(other, VERSION_LABEL), id) && has_started(other) &&
                          (label_of(other, KEPT_LABEL)
                               ? !same(id, pass->target)
                               : admitted_at(other) > admitted_at(pod) && !is_ready(other) &&
                                     !same(label_of(other, "pod-template-hash"),
                                           label_of(pod, "pod-template-hash")));
        if (superseded)
            plan_removal(pass, &kind_pod, pod, false);
    }
}

/* True if a Ready pod has a newer version than the kept pod. */
static bool is_outranked(const struct managed_pass *pass, const json_t *kept)
{
    const json_t *records = pass->view->records;
    int64_t own = admitted_at(find_labelled(records, VERSION_LABEL, label_of(kept, VERSION_LABEL)));
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod) {
        const char *id = label_of(pod, VERSION_LABEL);
        if (is_ready(pod) && id && !same(id, label_of(kept, VERSION_LABEL)) &&
            (same(id, pass->target) ||
             admitted_at(find_labelled(records, VERSION_LABEL, id)) > own))
            return true;
    }
    return false;
}

/* A kept pod has all of the operator's labels, so the operator's Services select it, and its
 * NetworkPolicies too. Its readiness gate takes it out of the Services alone. */
void plan_readiness_gates(struct managed_pass *pass)
{
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod) {
        if (!label_of(pod, KEPT_LABEL) || !is_live(pod))
            continue;
        const char *wanted = is_outranked(pass, pod) ? "False" : "True";
        if (!same(json_string_at(pod_condition(pod, NEWEST_CONDITION), "status"), wanted))
            plan_pod_condition(pass, pod,
                               json_build("{s:s,s:s}", "type", NEWEST_CONDITION, "status", wanted));
    }
}
