#include "base/text.h"
#include "managed/plan/pass.h"

/* A record is written before its pod exists, so it is kept for at least this long. */
#define RECORD_GRACE (2 * WEBHOOK_TIMEOUT)

static bool has_workload_pod(const struct managed_pass *pass, const char *id)
{
    size_t index;
    json_t *pod;
    json_array_foreach (pass->view->pods, index, pod) {
        const char *phase = json_string_at(pod, "status.phase");
        if (same(label_of(pod, VERSION_LABEL), id) && !same(phase, "Failed") &&
            !same(phase, "Succeeded"))
            return true;
    }
    return false;
}

void keep_running(struct managed_pass *pass, const char *id)
{
    const struct managed_view *view = pass->view;
    const json_t *deployment = find_labelled(view->kept_deployments, KEPT_LABEL, id);
    const json_t *secret = find_labelled(view->records, VERSION_LABEL, id);
    const char *problem =
        start_problem(pass, deployment, find_labelled(view->pods, KEPT_LABEL, id));
    if (problem)
        managed_degrade(pass, "VersionDown", "the old version %s does not start: %s", id, problem);
    report_kept(pass, id);
    if (deployment && (is_terminating(deployment) || json_integer_at(deployment, "spec.replicas")))
        return;
    struct error err;
    error_set(&err, "its record is missing");
    json_auto_t *objects =
        secret ? version_kept_objects(pass->spec, view->discovery, secret, view->image, &err)
               : NULL;
    if (!objects)
        managed_degrade(pass, "VersionLost", "%s cannot be kept running: %s", id, err.message);
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object) {
        const struct kind *kind = discovery_by_kind(
            view->discovery, json_text_at(object, "apiVersion"), json_text_at(object, "kind"));
        if (!kind) {
            managed_degrade(pass, "VersionLost",
                            "%s cannot be kept running: the kind %s is not served", id,
                            json_text_at(object, "kind"));
            return;
        }
        plan_apply(pass, kind, object);
    }
}

/* Removes the Deployment that kept a version running. Returns true once it is gone. An operator may
 * have made its workload the owner of Secrets that the next version needs, so the pods are stopped
 * first, and the rest is deleted without its dependents. */
static bool stop_keeping(struct managed_pass *pass, const char *id)
{
    const struct managed_view *view = pass->view;
    const json_t *deployment = find_labelled(view->kept_deployments, KEPT_LABEL, id);
    const json_t *replica_set = find_labelled(view->kept_replica_sets, KEPT_LABEL, id);
    const json_t *pod = find_labelled(view->pods, KEPT_LABEL, id);
    if (deployment && json_integer_at(deployment, "spec.replicas"))
        plan_merge(pass, "stop", &kind_deployment, deployment,
                   json_build("{s:{s:i}}", "spec", "replicas", 0));
    else if (pod && (!deployment || same(json_string_at(pod, "status.phase"), "Failed")))
        plan_removal(pass, replica_set && !deployment ? &kind_replica_set : &kind_pod,
                     replica_set && !deployment ? replica_set : pod, true);
    else if (deployment && !pod)
        plan_removal(pass, &kind_deployment, deployment, true);
    else if (replica_set && !pod)
        plan_removal(pass, &kind_replica_set, replica_set, true);
    return !deployment && !replica_set && !pod;
}

/* The record goes last, and takes the copies of the configuration with it. */
static void forget_version(struct managed_pass *pass, const char *id)
{
    const struct managed_view *view = pass->view;
    const json_t *lease = find_labelled(view->leases, OWNER_ID_LABEL, id);
    const json_t *secret = find_labelled(view->records, VERSION_LABEL, id);
    int64_t admitted = 0;
    parse_time(or_empty(annotation_of(secret, ADMITTED_ANNOTATION)), &admitted);
    if (!is_terminating(pass->input->object) && pass->input->wall < admitted + RECORD_GRACE) {
        plan_wake_at(pass->plan, pass->input, admitted + RECORD_GRACE);
        return;
    }
    AUTO_STRINGS struct vec elections = { 0 };
    const struct owner *owner = owner_leases_find(&view->operator_view->owner_leases, id);
    if (owner)
        owner_election_leases(owner, &elections);
    size_t index;
    json_t *election;
    json_array_foreach (view->leases, index, election) {
        AUTO_FREE char *key =
            object_key(pass->spec->namespace, json_text_at(election, "metadata.name"));
        if (strings_have(&elections, key))
            plan_removal(pass, &kind_lease, election, false);
    }
    if (lease)
        plan_removal(pass, &kind_lease, lease, false);
    if (secret)
        plan_removal(pass, &kind_secret, secret, false);
}

static void add_ids(struct vec *ids, const json_t *objects, const char *label)
{
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object)
        if (label_of(object, label))
            strings_add(ids, label_of(object, label));
}

static bool has_resources(const struct managed_pass *pass, const char *id)
{
    static const char *const lists[] = { "resources", "followers" };
    const struct managed_view *view = pass->view;
    const struct owner *owner = owner_leases_find(&view->operator_view->owner_leases, id);
    /* A running version may own resources of a kind that the controller does not watch. */
    for (size_t i = 0; i < COUNT(lists) && owner && owner_alive(owner, pass->input->now); i++)
        for (struct scan it = scan_array(report_get(owner->report, lists[i])); scan_next(&it);) {
            AUTO_FREE char *kind = scan_dup(it.value);
            if (!strings_have(&view->watched_kinds, kind))
                return true;
        }
    VEC_FOREACH (const struct cached *, entry, &view->resources) {
        const struct ownership_keys *keys = &((const struct keyed_resource *)entry->data)->keys;
        if (same(keys->owner, id) || same(keys->desired, id))
            return true;
    }
    return false;
}

size_t plan_versions(struct managed_pass *pass)
{
    const struct managed_view *view = pass->view;
    AUTO_STRINGS struct vec ids = { 0 };
    size_t left = 0;
    VEC_FOREACH (const char *, id, &pass->needed)
        strings_add(&ids, id);
    add_ids(&ids, view->records, VERSION_LABEL);
    add_ids(&ids, view->kept_deployments, KEPT_LABEL);
    add_ids(&ids, view->kept_replica_sets, KEPT_LABEL);
    add_ids(&ids, view->pods, KEPT_LABEL);
    strings_sort(&ids);
    bool runs = view->workload && json_integer_at(view->workload, "spec.replicas");
    bool released = managed_is_released(pass->input->object);
    VEC_FOREACH (const char *, id, &ids) {
        bool needed = strings_have(&pass->needed, id);
        if (same(id, pass->target) && !released) {
            /* After a revert, the workload itself runs the version that was kept. */
            bool kept = find_labelled(view->kept_deployments, KEPT_LABEL, id);
            left += (kept && !workload_runs_version(pass, id)) || !stop_keeping(pass, id);
            continue;
        }
        left++;
        pass->jobs->watch_resources |= !needed;
        if (!released && !runs) {
            /* The user has removed or stopped the operator, so no version of it may run. */
            stop_keeping(pass, id);
        } else if (!released && (needed || (view->resources_known && has_resources(pass, id)))) {
            if (!needed)
                set_string(&pass->still_owning, id);
            if (pass->target)
                keep_running(pass, id);
        } else if ((released || view->resources_known) && stop_keeping(pass, id) &&
                   !has_workload_pod(pass, id)) {
            forget_version(pass, id);
        }
    }
    return left;
}
