/* A move is a patch, so a webhook that is down and fails closed stops a rollback. */
#include "base/text.h"
#include "cli/checkup.h"
#include "cli/object.h"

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

/* To the API server, "widgets" is a subresource of itself. */
static bool names_resource(const json_t *rule, const struct kind *kind)
{
    AUTO_FREE char *with_subresources = format("%s/*", kind->plural);
    return names(rule, "resources", kind->plural) || names(rule, "resources", with_subresources) ||
           names(rule, "resources", "*/*");
}

static const struct kind *guarded_kind(const struct checkup *checkup, const json_t *webhook)
{
    json_t *rule;
    size_t index;
    json_array_foreach (json_at(webhook, "rules"), index, rule)
        VEC_FOREACH (const struct kind *, kind, &checkup->kinds)
            if (names(rule, "operations", "UPDATE") && names(rule, "apiGroups", kind->group) &&
                names_resource(rule, kind))
                return kind;
    return NULL;
}

/* False also if that cannot be found out. */
static bool is_unserved(struct kube *kube, const json_t *service)
{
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

static void check_webhook(struct checkup *checkup, const struct kind *type, const char *holder,
                          const json_t *webhook)
{
    const struct kind *kind = guarded_kind(checkup, webhook);
    if (!kind || same(json_string_at(webhook, "failurePolicy"), "Ignore"))
        return;
    const json_t *service = json_at(webhook, "clientConfig.service");
    AUTO_FREE char *name = kind_name(kind);
    AUTO_FREE char *fix = format("have it served by pods that outlive a bad version, or set its "
                                 "failurePolicy to Ignore in the %s %s while you roll out",
                                 type->kind, holder);
    if (is_unserved(checkup->session->kube, service))
        checkup_note(checkup, FINDING_PROBLEM, fix,
                     "%s guards updates of %s, and its Service %s/%s has no ready pod",
                     json_text_at(webhook, "name"), name, json_text_at(service, "namespace"),
                     json_text_at(service, "name"));
    else
        checkup_note(checkup, FINDING_WARNING, fix,
                     "%s guards updates of %s, and blocks a rollback while it is down",
                     json_text_at(webhook, "name"), name);
}

int check_webhooks(struct checkup *checkup, struct error *err)
{
    for (size_t type = 0; checkup->kinds.count && type < COUNT(configurations); type++) {
        struct watch_options list = { .kind = &configurations[type] };
        json_auto_t *all = object_list(checkup->session->kube, &list, err);
        json_t *holder, *webhook;
        size_t i, j;
        if (!all)
            return -1;
        json_array_foreach (all, i, holder)
            json_array_foreach (json_at(holder, "webhooks"), j, webhook)
                check_webhook(checkup, list.kind, json_text_at(holder, "metadata.name"), webhook);
    }
    if (checkup->operators_unknown)
        checkup_note(checkup, FINDING_SKIPPED, NULL, OPERATORS_UNKNOWN);
    return 0;
}
