#include "base/text.h"
#include "managed/plan/pass.h"

#define SLOW_START (2 * MINUTE)
#define SLOW_READINESS (30 * SECOND)
#define STATUS_LAG (10 * SECOND)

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

/* The annotation is finer than creationTimestamp. A kept pod has none. */
static int64_t admitted_at(const json_t *object)
{
    const char *text = annotation_of(object, ADMITTED_ANNOTATION);
    int64_t time = 0;
    parse_time(text ? text : json_text_at(object, "metadata.creationTimestamp"), &time);
    return time;
}

static const char *waiting_message(const json_t *statuses)
{
    size_t index;
    json_t *status;
    json_array_foreach (statuses, index, status)
        if (json_string_at(status, "state.waiting.message"))
            return json_string_at(status, "state.waiting.message");
    return NULL;
}

const char *start_problem(struct managed_pass *pass, const json_t *workload, const json_t *pod)
{
    const json_t *scheduled = pod_condition(pod, "PodScheduled");
    const json_t *failure = status_find_condition(json_at(workload, "status"), "ReplicaFailure");
    const char *message = waiting_message(json_at(pod, "status.initContainerStatuses"));
    if (!message)
        message = waiting_message(json_at(pod, "status.containerStatuses"));
    if (!message)
        message = json_string_at(
            same(json_string_at(scheduled, "status"), "False") ? scheduled : failure, "message");
    if (message || !same(json_string_at(pod, "status.phase"), "Pending"))
        return message;
    /* Some causes, such as a volume that cannot be mounted, show only in Events. */
    int64_t overdue_at = admitted_at(pod) + SLOW_START;
    plan_wake_at(pass->plan, pass->input, overdue_at);
    return pass->input->wall < overdue_at
               ? NULL
               : "its pod is still Pending; `kubectl describe pod` says why";
}

static int64_t revision_in(const json_t *object, const char *annotation)
{
    return version_number(or_empty(annotation_of(object, annotation)));
}

/* Returns NULL for a StatefulSet. */
static const json_t *current_replica_set(const struct managed_pass *pass)
{
    const json_t *newest = NULL;
    size_t index;
    json_t *set;
    json_array_foreach (pass->view->replica_sets, index, set)
        if (revision_in(set, REVISION_ANNOTATION) > revision_in(newest, REVISION_ANNOTATION))
            newest = set;
    return newest;
}

static bool is_of_replica_set(const json_t *pod, const json_t *set)
{
    return same(label_of(pod, "pod-template-hash"), label_of(set, "pod-template-hash"));
}

/* An old ReplicaSet that replaces its pod in mid-upgrade starts it with the new configuration. If
 * the Deployment then goes back to that ReplicaSet, Kubernetes keeps the pod. */
static bool predates_revert(const struct managed_pass *pass, const json_t *pod, const json_t *set)
{
    return set && pass->current && is_of_replica_set(pod, set) &&
           revision_in(pod, ADMITTED_REVISION_ANNOTATION) < revision_in(set, REVISION_ANNOTATION) &&
           !same(label_of(pod, VERSION_LABEL), pass->current);
}

/* A StatefulSet replaces no pod while one is not Ready, not even that pod once its template is
 * abandoned. Without `rollingUpdate`, one of several pods may come back at the revision from before
 * the update, so such a pod is left alone. */
static bool blocks_stateful_set(const json_t *workload, const json_t *pod)
{
    const char *wanted = json_string_at(workload, "status.updateRevision");
    const char *revision = label_of(pod, "controller-revision-hash");
    bool may_come_back = same(revision, json_string_at(workload, "status.currentRevision")) &&
                         !json_at(workload, "spec.updateStrategy.rollingUpdate") &&
                         json_integer_at(workload, "spec.replicas") > 1;
    return wanted && !is_ready(pod) && !same(revision, wanted) && !may_come_back &&
           json_equal(json_at(workload, "status.observedGeneration"),
                      json_at(workload, "metadata.generation")) &&
           same(json_string_at(workload, "spec.updateStrategy.type"), "RollingUpdate") &&
           !json_integer_at(workload, "spec.updateStrategy.rollingUpdate.partition");
}

void plan_unreverted_pods(struct managed_pass *pass)
{
    const json_t *set = current_replica_set(pass);
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod) {
        if (!is_live(pod) || label_of(pod, KEPT_LABEL))
            continue;
        /* The pod may be newer than the StatefulSet's status in the cache. */
        int64_t overdue_at = admitted_at(pod) + STATUS_LAG;
        bool blocks = blocks_stateful_set(pass->view->workload, pod);
        if (blocks)
            plan_wake_at(pass->plan, pass->input, overdue_at);
        if (predates_revert(pass, pod, set) || (blocks && pass->input->wall >= overdue_at))
            plan_removal(pass, &kind_pod, pod, false);
    }
}

const char *find_target(const struct managed_pass *pass)
{
    const json_t *container = template_container(
        pass->spec, json_at(pass->view->workload, "spec.template"), &(struct error){ 0 });
    AUTO_FREE char *digest = container_digest(container);
    const json_t *newest = NULL, *set = current_replica_set(pass);
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod)
        if (is_live(pod) && !label_of(pod, KEPT_LABEL) &&
            same(annotation_of(pod, CONTAINER_ANNOTATION), digest) &&
            (!set || is_of_replica_set(pod, set)) && !predates_revert(pass, pod, set) &&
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

static bool holds_lease(const struct managed_pass *pass, const json_t *pod)
{
    const struct owner *owner = owner_leases_find(&pass->view->operator_view->owner_leases,
                                                  or_empty(label_of(pod, VERSION_LABEL)));
    return after_prefix(after_prefix(owner_pod(owner), json_text_at(pod, "metadata.name")), "_");
}

/* Returns when the pod's containers first ran, as far as its status shows that. */
static int64_t first_ran_at(const json_t *pod)
{
    int64_t latest = admitted_at(pod);
    size_t index;
    json_t *status;
    json_array_foreach (json_at(pod, "status.containerStatuses"), index, status)
        if (!json_integer_at(status, "restartCount"))
            latest = MAX(latest, status_time(json_at(status, "state.running"), "startedAt"));
    return latest;
}

/* Only one pod of a version may write, and some operators are not Ready until they have written. A
 * Deployment would then wait for ever for the new pod, before it stops the old one. So the old pod
 * is deleted if a pod of that version, from the current ReplicaSet, runs but stays unready. The
 * pod that replaces the deleted one is left alone, since the new pod may simply be broken. */
void plan_superseded_pods(struct managed_pass *pass)
{
    const json_t *set = current_replica_set(pass);
    size_t i, j;
    json_t *pod, *other;
    json_array_foreach (pass->view->pods, i, pod) {
        if (!set || label_of(pod, KEPT_LABEL) || is_of_replica_set(pod, set) ||
            !holds_lease(pass, pod))
            continue;
        int64_t due_at = 0;
        json_array_foreach (pass->view->pods, j, other)
            if (is_of_replica_set(other, set) && has_started(other) && !is_ready(other) &&
                same(label_of(other, VERSION_LABEL), label_of(pod, VERSION_LABEL)) &&
                admitted_at(pod) < admitted_at(other))
                due_at = earlier(due_at, first_ran_at(other) + SLOW_READINESS);
        plan_wake_at(pass->plan, pass->input, due_at);
        if (due_at && pass->input->wall >= due_at)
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
