#include "hosted/kinds.h"

#include "base/text.h"

#define UUID_LENGTH 36

const struct kind kind_hosted_cluster = { "baton.dev", "v1alpha1", "hostedclusters",
                                          "HostedCluster", true };
const struct kind kind_hosted_plane = { "baton.dev", "v1alpha1", "hostedcontrolplanes",
                                        "HostedControlPlane", true };
const struct kind kind_secret = { "", "v1", "secrets", "Secret", true };
const struct kind kind_namespace = { "", "v1", "namespaces", "Namespace", false };

char *plane_namespace(const json_t *cluster)
{
    /* The CRD holds names to DNS labels, and a namespace's has 63 characters at most. */
    return format("%.26s-%s", json_text_at(cluster, "metadata.name"),
                  json_text_at(cluster, "metadata.uid"));
}

char *published_name(const json_t *cluster)
{
    return format("%s-admin-kubeconfig", json_text_at(cluster, "metadata.name"));
}

const char *namespace_cluster(const char *namespace)
{
    size_t length = strlen(namespace);
    if (length <= UUID_LENGTH + 1 || namespace[length - UUID_LENGTH - 1] != '-')
        return NULL;
    return namespace + length - UUID_LENGTH;
}
