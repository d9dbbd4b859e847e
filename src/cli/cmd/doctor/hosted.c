/* Finds hosted control planes that are unhealthy or stopped, and ones whose HostedCluster is
 * gone. */
#include "hosted/hosted.h"
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"
#include "cli/cmd/hosted/plane_pods.h"
#include "cli/common/object.h"

static void note_cluster(struct doctor *doctor, const json_t *cluster)
{
    if (!condition_is_true(cluster, "Degraded") &&
        !same(condition_text(cluster, "Progressing", "reason"), "Repairing"))
        return;
    bool degraded = condition_is_true(cluster, "Degraded");
    const char *condition = degraded ? "Degraded" : "Progressing";
    const char *namespace = json_text_at(cluster, "metadata.namespace"),
               *name = json_text_at(cluster, "metadata.name");
    json_auto_t *pods = json_array();
    control_plane_add_unready_pods(doctor->session->kube, cluster, pods);
    const char *pod = json_string_value(json_array_get(pods, 0));
    AUTO_FREE char *fix = format("see `baton why hostedcluster/%s -n %s`", name, namespace);
    findings_add(doctor, degraded ? FINDING_PROBLEM : FINDING_WARNING, fix,
                 "the hosted cluster %s/%s (%s): %s%s%s", namespace, name,
                 or_empty(condition_text(cluster, condition, "reason")),
                 or_empty(condition_text(cluster, condition, "message")), pod ? "; " : "",
                 or_empty(pod));
}

static void note_namespace(struct doctor *doctor, const json_t *namespace, const json_t *clusters)
{
    const char *name = json_text_at(namespace, "metadata.name");
    json_t *cluster;
    size_t index;
    json_array_foreach (clusters, index, cluster)
        if (same(json_string_at(cluster, "status.namespace"), name))
            return;
    if (!is_terminating(namespace))
        findings_add(
            doctor, FINDING_WARNING,
            "create its HostedCluster again, or delete the namespace if its data is not needed",
            "the namespace %s holds a control plane that no HostedCluster uses", name);
}

int check_hosted(struct doctor *doctor, struct error *err)
{
    struct kube *kube = doctor->session->kube;
    if (!session_serves(doctor->session, &kind_hosted_cluster))
        return 0;
    json_auto_t *clusters =
        object_list(kube, &(struct watch_options){ .kind = &kind_hosted_cluster }, err);
    if (!clusters)
        return -1;
    json_t *item;
    size_t index;
    json_array_foreach (clusters, index, item)
        note_cluster(doctor, item);
    json_auto_t *namespaces = object_list(
        kube, &(struct watch_options){ &kind_namespace, .label_selector = CLUSTER_LABEL }, err);
    json_array_foreach (namespaces, index, item)
        note_namespace(doctor, item, clusters);
    return namespaces ? 0 : -1;
}
