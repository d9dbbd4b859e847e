/* Works out the engine's settings from the manifest and the cluster. */
#include "base/encode.h"
#include "base/text.h"
#include "inject/inject.h"
#include "kube/informer/watch.h"
#include "preview/crd/crds.h"
#include "preview/model/defaults.h"
#include "preview/run/run.h"

static void on_api_service(struct span object, bool gone UNUSED, void *arg)
{
    AUTO_FREE char *group = scan_dup(scan_path(object, "spec.group"));
    AUTO_FREE char *version = scan_dup(scan_path(object, "spec.version"));
    AUTO_FREE char *name =
        kind_api_version(&(struct kind){ .group = or_empty(group), .version = or_empty(version) });
    if (!scan_is_object(scan_path(object, "spec.service")))
        json_array_append_new(arg, json_printable(name));
}

static int add_local_apis(struct kube *kube, json_t *settings, struct error *err)
{
    static const struct kind api_services = { "apiregistration.k8s.io", "v1", "apiservices",
                                              "APIService", false };
    if (watch_list(kube, &(struct watch_options){ .kind = &api_services },
                   &(struct watch_handler){ .object = on_api_service },
                   json_ensure_array(settings, "localApis"), err) < 0)
        return fail_in(err, "cannot tell which APIs are aggregated, and so may ignore a dry run");
    return 0;
}

static void add_crd(json_t *settings, const json_t *crd, const json_t *live)
{
    const char *name = json_text_at(crd, "metadata.name");
    json_t *changed = json_ensure_array(settings, "changedCrds"), *entry;
    size_t index;
    json_array_foreach (json_at(crd, "spec.versions"), index, entry) {
        const char *version = json_text_at(entry, "name");
        json_auto_t *defaults = schema_defaults(crd_schema(crd, version));
        json_auto_t *live_defaults = schema_defaults(crd_schema(live, version));
        if (!live && json_is_true(json_object_get(entry, "served")))
            json_array_append_new(
                json_ensure_array(settings, "newKinds"),
                json_build("{s:s,s:s,s:s,s:s,s:b}", "group", json_text_at(crd, "spec.group"),
                           "version", version, "plural", json_text_at(crd, "spec.names.plural"),
                           "kind", json_text_at(crd, "spec.names.kind"), "namespaced",
                           same(json_string_at(crd, "spec.scope"), "Namespaced")));
        if (live && defaults && !json_equal(defaults, live_defaults))
            json_object_set(json_ensure_object(json_ensure_object(settings, "defaults"), name),
                            version, defaults);
        if (live && !json_equal(crd_schema(crd, version), crd_schema(live, version)) &&
            !json_array_has(changed, name))
            json_array_append_new(changed, json_string(name));
    }
}

/* Does to a Secret's stringData what the API server would. */
static void encode_string_data(json_t *secret)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(secret, "stringData"), key, value) {
        AUTO_BUF struct buf encoded = { 0 };
        buf_add_base64(&encoded, span_of(or_empty(json_string_value(value))));
        json_object_set_new(json_ensure_object(secret, "data"), key,
                            json_string(buf_text(&encoded)));
    }
    json_object_del(secret, "stringData");
}

static const json_t *crd_defining(const json_t *manifest, const char *resource)
{
    size_t index;
    json_t *object;
    json_array_foreach (manifest, index, object)
        if (is_crd(object) && same(json_string_at(object, "metadata.name"), resource))
            return object;
    return NULL;
}

/* Adds an object of the manifest if it holds settings, which the operator must see in place of the
 * running version's. */
static void add_object(const struct preview *preview, json_t *settings, const json_t *object)
{
    const struct kind *kind = discovery_by_kind(
        preview->discovery, json_text_at(object, "apiVersion"), json_text_at(object, "kind"));
    AUTO_FREE char *resource = kind ? kind_name(kind) : NULL;
    if (!kind || !json_string_at(object, "metadata.name") ||
        profile_kind(&preview->profile, resource) ||
        !can_hold_settings(&preview->profile, resource) || is_credential_or_placeholder(object))
        return;
    json_t *copy = must(json_deep_copy(object)), *metadata = json_object_get(copy, "metadata");
    if (kind->namespaced && is_empty(json_string_at(metadata, "namespace")))
        json_object_set_new(metadata, "namespace", json_string(preview->namespace));
    encode_string_data(copy);
    const char *version = strchr(json_text_at(object, "apiVersion"), '/');
    if (version)
        apply_defaults(crd_schema(crd_defining(preview->options->manifest, resource), version + 1),
                       copy);
    json_array_append_new(json_ensure_array(settings, "objects"),
                          json_build("{s:s,s:o}", "resource", resource, "object", copy));
}

json_t *preview_settings(const struct preview *preview, const json_t *live_crds, struct error *err)
{
    const struct preview_options *options = preview->options;
    json_auto_t *settings = json_build(
        "{s:O,s:s*,s:I,s:I,s:I}", "profile", preview->profile.document, "keyPrefix",
        options->key_prefix, "quietPeriod", (json_int_t)options->quiet_period, "startTimeout",
        (json_int_t)options->start_timeout, "timeout", (json_int_t)options->timeout);
    size_t index;
    json_t *object;
    json_array_foreach (options->manifest, index, object)
        if (is_crd(object))
            add_crd(settings, object,
                    json_object_get(live_crds, json_text_at(object, "metadata.name")));
        else if (after_prefix(json_string_at(object, "apiVersion"), "rbac.authorization.k8s.io/"))
            json_array_extend(json_ensure_array(settings, "rules"), json_at(object, "rules"));
        else
            add_object(preview, settings, object);
    return add_local_apis(preview->kube, settings, err) < 0 ? NULL : take(&settings);
}
