#include "cli/common/webhooks.h"

#include "base/text.h"

#define GROUP "admissionregistration.k8s.io"

static const struct kind configurations[] = {
    { GROUP, "v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration", false },
    { GROUP, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration", false },
};
static const struct kind kind_slice = { "discovery.k8s.io", "v1", "endpointslices", "EndpointSlice",
                                        true };

static bool names(const json_t *rule, const char *list, const char *value)
{
    return json_array_has(json_at(rule, list), value) || json_array_has(json_at(rule, list), "*");
}

/* True if the rule lists the resource. As in the API server, "widgets" with the subresource
 * wildcard also matches "widgets" itself. */
static bool names_resource(const json_t *rule, const struct kind *kind, const char *subresource)
{
    const char *const resources[] = { kind->plural, "*" };
    for (size_t i = 0; i < COUNT(resources); i++) {
        AUTO_FREE char *all = format("%s/*", resources[i]);
        AUTO_FREE char *one =
            format("%s%s%s", resources[i], subresource ? "/" : "", or_empty(subresource));
        if (json_array_has(json_at(rule, "resources"), all) ||
            json_array_has(json_at(rule, "resources"), one))
            return true;
    }
    return false;
}

bool webhook_intercepts_updates(const json_t *webhook, const struct kind *kind,
                                const char *subresource)
{
    json_t *rule;
    size_t index;
    json_array_foreach (json_at(webhook, "rules"), index, rule)
        if (names(rule, "operations", "UPDATE") && names(rule, "apiGroups", kind->group) &&
            names_resource(rule, kind, subresource))
            return true;
    return false;
}

bool webhook_has_no_ready_pod(struct kube *kube, const json_t *webhook)
{
    const json_t *service = json_at(webhook, "clientConfig.service");
    AUTO_FREE char *selector =
        format("kubernetes.io/service-name=%s", json_text_at(service, "name"));
    struct watch_options list = { &kind_slice, json_string_at(service, "namespace"),
                                  .label_selector = selector };
    struct error ignored;
    json_auto_t *slices = service ? object_list(kube, &list, &ignored) : NULL;
    json_t *slice, *endpoint;
    size_t i, j;
    json_array_foreach (slices, i, slice)
        json_array_foreach (json_at(slice, "endpoints"), j, endpoint)
            if (!json_is_false(json_at(endpoint, "conditions.ready")))
                return false;
    json_auto_t *object = NULL;
    return slices &&
           object_find(kube, &kind_service, list.namespace, json_text_at(service, "name"), &object,
                       &ignored) == 0 &&
           !same(json_string_at(object, "spec.type"), "ExternalName");
}

json_t *webhooks_failing_closed(struct kube *kube, struct error *err)
{
    json_auto_t *found = json_array();
    for (size_t type = 0; type < COUNT(configurations); type++) {
        struct watch_options list = { .kind = &configurations[type] };
        json_auto_t *all = object_list(kube, &list, err);
        json_t *holder, *webhook;
        size_t i, j;
        if (!all)
            return NULL;
        json_array_foreach (all, i, holder) {
            json_array_foreach (json_at(holder, "webhooks"), j, webhook) {
                if (same(json_string_at(webhook, "failurePolicy"), "Ignore"))
                    continue;
                json_object_set_new(webhook, "kind", json_string(list.kind->kind));
                json_object_set(webhook, "holder", json_at(holder, "metadata.name"));
                json_array_append(found, webhook);
            }
        }
    }
    return take(&found);
}
