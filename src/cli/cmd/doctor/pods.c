/* Checks the pods that have a sidecar, and finds pods that run the same operator without one. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"
#include "cli/common/installation.h"
#include "kube/informer/watch.h"
#include "kube/object/health.h"

#define TIME_TO_CONNECT MINUTE

struct pod_scan {
    struct doctor *doctor;
    struct vec fenced; /* the JSON text of each pod that has a sidecar */
    /* The leader election Leases that have been checked, so that replicas report each only once. */
    struct vec checked;
};

static void pod_scan_free(struct pod_scan *scan)
{
    vec_free_all(&scan->fenced);
    vec_free_all(&scan->checked);
}

static void keep_fenced(struct span pod, bool gone UNUSED, void *arg)
{
    struct pod_scan *scan = arg;
    if (pod_is_fenced(pod) && pod_is_live(pod))
        vec_push(&scan->fenced, xstrndup(pod.data, pod.size));
}

static int list_pods(struct pod_scan *scan, const char *namespace,
                     void (*each)(struct span, bool, void *), struct error *err)
{
    return watch_list(scan->doctor->session->kube,
                      &(struct watch_options){ &kind_pod, .namespace = namespace },
                      &(struct watch_handler){ .object = each }, scan, err);
}

static void check_neighbour(struct span pod, bool gone UNUSED, void *arg)
{
    struct pod_scan *scan = arg;
    VEC_FOREACH (const char *, fenced, &scan->fenced) {
        if (!pod_lacks_sidecar(span_of(fenced), pod))
            continue;
        struct meta meta, injected;
        meta_read(pod, &meta);
        meta_read(span_of(fenced), &injected);
        findings_add(scan->doctor, FINDING_PROBLEM,
                     "stop that pod, or put its manifest through `baton inject`",
                     "the pod %s/%s runs the operator of %s with no sidecar, so it sees and writes "
                     "every resource",
                     meta.namespace, meta.name, injected.name);
        return;
    }
}

static const struct owner *find_owner(const struct doctor *doctor, const char *namespace,
                                      const char *name, const char *id)
{
    VEC_FOREACH (const struct operator_view *, view, &doctor->operators)
        if (same(view->namespace, namespace) && same(view->name, name))
            return owner_leases_find(&view->owner_leases, id);
    return NULL;
}

static bool has_had_time_to_connect(struct span pod)
{
    for (struct scan it = scan_array(scan_path(pod, "status.initContainerStatuses"));
         scan_next(&it);) {
        AUTO_FREE char *text = scan_dup(scan_path(it.value, "state.running.startedAt"));
        int64_t started;
        if (scan_equals(scan_get(it.value, "name"), SIDECAR_CONTAINER))
            return scan_equals(scan_path(pod, "status.phase"), "Running") &&
                   parse_time(or_empty(text), &started) && clock_wall() - started > TIME_TO_CONNECT;
    }
    return false;
}

static int check_election(struct pod_scan *scan, struct span pod, const char *own_namespace,
                          const char *key, struct error *err)
{
    static const char *const verbs[] = { "get", "create", "update" };
    AUTO_FREE char *named = scan_dup(scan_path(pod, "spec.serviceAccountName"));
    AUTO_FREE char *namespace = xstrndup(key, strcspn(key, "/"));
    const char *account = is_empty(named) ? "default" : named;
    AUTO_BUF struct buf denied = { 0 };
    for (size_t i = 0; i < COUNT(verbs); i++) {
        struct object_ref lease = { &kind_lease, namespace,
                                    .name =
                                        same(verbs[i], "create") ? NULL : strchr(key, '/') + 1 };
        int allowed = service_account_can(scan->doctor->session->kube, own_namespace, account,
                                          verbs[i], &lease, err);
        if (allowed < 0)
            return -1;
        if (!allowed) {
            buf_separate(&denied, ", ");
            buf_add_text(&denied, verbs[i]);
        }
    }
    if (denied.size)
        findings_add(scan->doctor, FINDING_PROBLEM,
                     "give --election-lease NAMESPACE/NAME to `baton inject`, which adds the RBAC "
                     "permissions",
                     "the service account %s/%s may not %s the election Lease %s, so its operator "
                     "never leads",
                     own_namespace, account, denied.data, key);
    return 0;
}

static void check_fenced(struct pod_scan *scan, struct span pod)
{
    struct doctor *doctor = scan->doctor;
    struct span sidecar = sidecar_container(scan_get(pod, "spec"));
    AUTO_FREE char *name = container_flag(sidecar, "--operator");
    AUTO_FREE char *id = container_flag(sidecar, "--owner-id");
    AUTO_STRINGS struct vec elections = { 0 };
    struct error err;
    struct meta meta;
    meta_read(pod, &meta);
    const struct owner *owner = find_owner(doctor, meta.namespace, name, id);
    /* A sidecar holds its owner id's Lease while its operator is connected, so a missing or expired
     * Lease means that the operator is not connected. */
    if (name && id && !doctor->operators_unknown && has_had_time_to_connect(pod) &&
        !(owner && owner_alive(owner, doctor->leases_read_at)))
        findings_add(
            doctor, FINDING_PROBLEM,
            "read both containers' logs; the operator must reach the API server through "
            "KUBERNETES_SERVICE_HOST, with no kubeconfig of its own",
            "the operator in the pod %s/%s has not connected to its sidecar: it is down, or "
            "it bypasses the sidecar and writes every resource",
            meta.namespace, meta.name);
    if (owner)
        owner_election_leases(owner, &elections);
    /* The sidecar's report is preferred to its --election-lease flags, because a flag without a
     * namespace leaves the choice of namespace to the operator. */
    if (!elections.count)
        sidecar_election_leases(sidecar, meta.namespace, &elections);
    VEC_FOREACH (const char *, key, &elections)
        if (strings_add(&scan->checked, key) &&
            check_election(scan, pod, meta.namespace, key, &err) < 0)
            findings_add_error(doctor, &err);
}

/* Adds a finding if a sidecar reports an instance of its operator that has no sidecar. The sidecar
 * notices that instance by the election Lease that it holds, even in another namespace. */
static void check_reports(struct doctor *doctor, const struct operator_view *view)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners) {
        AUTO_FREE char *other = scan_dup(report_get(owner->report, "withoutSidecar"));
        if (is_empty(other) || owner_liveness(owner, doctor->leases_read_at) != OWNER_RUNNING)
            continue;
        findings_add(doctor, FINDING_PROBLEM,
                     "stop that pod, or put its manifest through `baton inject`",
                     "%s/%s: the sidecar of %s reports that %s runs the operator with no sidecar",
                     view->namespace, view->name, owner->id, other);
        return;
    }
}

int check_pods(struct doctor *doctor, struct error *err)
{
    AUTO(pod_scan_free) struct pod_scan scan = { .doctor = doctor };
    AUTO_STRINGS struct vec namespaces = { 0 };
    VEC_FOREACH (const struct operator_view *, view, &doctor->operators)
        check_reports(doctor, view);
    /* Pods are listed in every namespace, because an operator that has never connected has no Lease
     * that would show where it runs. */
    if (list_pods(&scan, NULL, keep_fenced, err) < 0) {
        if (err->status != 403)
            return -1;
        findings_add_error(doctor, err);
        if (list_pods(&scan, kube_namespace(doctor->session->kube), keep_fenced, err) < 0)
            return err->status == 403 ? 0 : -1;
    }
    VEC_FOREACH (const char *, pod, &scan.fenced) {
        AUTO_FREE char *namespace = scan_dup(scan_path(span_of(pod), "metadata.namespace"));
        check_fenced(&scan, span_of(pod));
        if (strings_add(&namespaces, or_empty(namespace)) &&
            list_pods(&scan, namespace, check_neighbour, err) < 0)
            return -1;
    }
    return 0;
}
