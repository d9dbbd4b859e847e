#include "managed/webhook/registration.h"

#include "base/duration.h"
#include "base/text.h"
#include "managed/webhook/authority.h"

const struct kind kind_mutating_webhook = { "admissionregistration.k8s.io", "v1",
                                            "mutatingwebhookconfigurations",
                                            "MutatingWebhookConfiguration", false };

/* Returns a CEL expression that holds if `pod` is of the workload. The CRD allows no quote in a
 * workload's name. */
static char *is_workload_pod(const json_t *managed, const char *pod)
{
    const char *name = json_text_at(managed, "spec.workload.name");
    AUTO_FREE char *owner =
        same(json_string_at(managed, "spec.workload.kind"), "StatefulSet")
            ? format("o.kind == 'StatefulSet' && o.name == '%s'", name)
            : format("o.kind == 'ReplicaSet' && has(%s.metadata.labels) && "
                     "'pod-template-hash' in %s.metadata.labels && "
                     "o.name == '%s-' + %s.metadata.labels['pod-template-hash']",
                     pod, pod, name, pod);
    return format("has(%s.metadata.ownerReferences) && %s.metadata.ownerReferences.exists(o, %s)",
                  pod, pod, owner);
}

/* The API server evaluates this itself, so no other pod waits for the webhook. A sidecar's deletion
 * of its own pod goes to the webhook too, so that it fails while no replacement could be created.
 */
static json_t *match_condition(const json_t *managed)
{
    AUTO_FREE char *created = is_workload_pod(managed, "object"),
                   *deleted = is_workload_pod(managed, "oldObject");
    return json_sprintf(
        "request.operation == 'CREATE' ? %s : has(oldObject.spec.serviceAccountName) && "
        "request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':' + "
        "oldObject.spec.serviceAccountName && %s",
        created, deleted);
}

json_t *webhook_entry(const json_t *managed, const struct webhook_endpoint *endpoint)
{
    const char *namespace = json_text_at(managed, "metadata.namespace");
    const char *name = json_text_at(managed, "metadata.name");
    AUTO_FREE char *path = format(WEBHOOK_PATH "%s/%s", namespace, name);
    json_t *client =
        endpoint->address
            ? json_build("{s:o}", "url", json_sprintf("https://%s%s", endpoint->address, path))
            : json_build("{s:{s:s,s:s,s:s}}", "service", "namespace", endpoint->namespace, "name",
                         WEBHOOK_NAME, "path", path);
    json_object_set_new(client, "caBundle", json_string(endpoint->ca_bundle));
    return json_build(
        "{s:o,s:o,s:[s],s:s,s:s,s:i,s:[{s:[s],s:[s],s:[s],s:[s,s]}],s:{s:{s:s}},s:[{s:s,s:o}]}",
        "name", json_sprintf("%s.%s.baton.dev", name, namespace), "clientConfig", client,
        "admissionReviewVersions", "v1", "sideEffects", "NoneOnDryRun", "failurePolicy", "Fail",
        "timeoutSeconds", (int)(WEBHOOK_TIMEOUT / SECOND), "rules", "apiGroups", "", "apiVersions",
        "v1", "resources", "pods", "operations", "CREATE", "DELETE", "namespaceSelector",
        "matchLabels", "kubernetes.io/metadata.name", namespace, "matchConditions", "name",
        "operator-pod", "expression", match_condition(managed));
}

static bool contains(const json_t *whole, const json_t *part)
{
    const char *key;
    size_t index;
    json_t *value;
    if (!json_is_object(part) && !json_is_array(part))
        return json_equal(whole, part);
    json_object_foreach ((json_t *)part, key, value)
        if (!contains(json_object_get(whole, key), value))
            return false;
    json_array_foreach (part, index, value)
        if (!contains(json_array_get(whole, index), value))
            return false;
    return json_array_size(whole) == json_array_size(part);
}

bool webhook_is_registered(const json_t *configuration, const json_t *entry)
{
    size_t index;
    json_t *stored;
    json_array_foreach (json_at(configuration, "webhooks"), index, stored)
        if (contains(stored, entry))
            return true;
    return false;
}
