#include "hosted/kinds.h"

#include "base/text.h"

#define UUID_LENGTH 36

const struct kind kind_hosted_cluster = { "baton.dev", "v1alpha1", "hostedclusters",
                                          "HostedCluster", true };
const struct kind kind_hosted_plane = { "baton.dev", "v1alpha1", "hostedcontrolplanes",
                                        "HostedControlPlane", true };
const struct kind kind_namespace = { "", "v1", "namespaces", "Namespace", false };

bool loss_is_accepted(const json_t *cluster, const char *loss)
{
    for (struct span rest = span_of(annotation_of(cluster, LOSS_ANNOTATION)), accepted;
         span_split(&rest, ',', &accepted);)
        if (span_is(accepted, loss))
            return true;
    return false;
}

char *owner_name(const json_t *cluster)
{
    return format("%s/%s", json_text_at(cluster, "metadata.namespace"),
                  json_text_at(cluster, "metadata.name"));
}

char *plane_namespace(const json_t *cluster)
{
    /* The CRD restricts a HostedCluster's name to a DNS label. The name is cut so that it and the
     * UID fit in the 63 characters of a namespace name. */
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
