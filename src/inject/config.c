/* Gives a second version its own copy of its configuration. The manifest's objects are renamed, so
 * applying it leaves the originals, which the first version uses, as they are. */
#include "base/text.h"
#include "inject/injection.h"

/* This annotation marks a copy. Its value is the original's name. */
#define COPY_OF_ANNOTATION "baton.dev/copy-of"

/* The ways in which a pod refers to a ConfigMap or Secret. `member` is the key of the reference,
 * and `field` is the key within it that holds the name. */
static const struct {
    const char *kind, *member, *field;
} reference_forms[] = {
    { "ConfigMap", "configMap", "name" },
    { "ConfigMap", "configMapRef", "name" },
    { "ConfigMap", "configMapKeyRef", "name" },
    { "Secret", "secret", "secretName" },
    { "Secret", "secret", "name" },
    { "Secret", "secretRef", "name" },
    { "Secret", "secretKeyRef", "name" },
    { "Secret", "nodePublishSecretRef", "name" },
    { "Secret", "spec", "secretName" }, /* as in a cert-manager Certificate */
};

/* Adds every JSON object within `root` to `found`, which borrows them. */
static void collect_maps(json_t *root, struct vec *found)
{
    AUTO(vec_free) struct vec pending = { 0 };
    vec_push(&pending, root);
    VEC_FOREACH (json_t *, value, &pending) {
        const char *key;
        json_t *child;
        size_t index;
        if (json_is_object(value))
            vec_push(found, value);
        json_object_foreach (value, key, child)
            vec_push(&pending, child);
        json_array_foreach (value, index, child)
            vec_push(&pending, child);
    }
}

bool follow_references(json_t *root, const json_t *object, const char *new_name)
{
    AUTO(vec_free) struct vec maps = { 0 };
    bool found = false;
    collect_maps(root, &maps);
    VEC_FOREACH (json_t *, map, &maps)
        for (size_t i = 0; i < COUNT(reference_forms); i++) {
            json_t *reference = json_object_get(map, reference_forms[i].member);
            if (!object_is(object, "", reference_forms[i].kind) ||
                !same(json_string_at(reference, reference_forms[i].field), object_name(object)))
                continue;
            found = true;
            if (new_name)
                json_object_set_new(reference, reference_forms[i].field, json_string(new_name));
        }
    return found;
}

/* Adds the values of the container's environment variables and flags to `values`, which borrows
 * them. */
static void collect_values(const json_t *container, struct vec *values)
{
    static const char *const lists[] = { "command", "args" };
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(container, "env"), index, entry)
        if (json_string_at(entry, "value"))
            vec_push(values, (char *)json_string_at(entry, "value"));
    bool after_flag = false;
    for (size_t i = 0; i < COUNT(lists); i++)
        json_array_foreach (json_object_get(container, lists[i]), index, entry) {
            const char *word = or_empty(json_string_value(entry)), *equals = strchr(word, '=');
            const char *value = *word == '-' && equals ? equals + 1 : after_flag ? word : NULL;
            if (value)
                vec_push(values, (char *)value);
            after_flag = *word == '-' && !equals;
        }
}

/* True for NAME, NAMESPACE/NAME and $(VARIABLE)/NAME. */
static bool is_mention(const char *text, const char *namespace, const char *name)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return same(text, name);
    return same(slash + 1, name) &&
           (span_is(span_between(text, slash), namespace) || after_prefix(text, "$("));
}

/* True if the name is the value of one of the container's environment variables or flags. */
static bool container_names(const json_t *container, const char *namespace, const char *name)
{
    AUTO(vec_free) struct vec values = { 0 };
    collect_values(container, &values);
    VEC_FOREACH (const char *, value, &values)
        if (is_mention(value, namespace, name))
            return true;
    return false;
}

static void add_candidate(struct vec *names, const char *resource, const char *name)
{
    AUTO_FREE char *full_name = format("%s/%s", resource, or_empty(name));
    if (name && is_dns_subdomain(name))
        strings_add(names, full_name);
}

void config_candidates(json_t *pod, const json_t *container, const struct profile *profile,
                       struct vec *names)
{
    AUTO(vec_free) struct vec maps = { 0 }, values = { 0 };
    collect_maps(pod, &maps);
    VEC_FOREACH (const json_t *, map, &maps)
        for (size_t i = 0; i < COUNT(reference_forms); i++)
            add_candidate(names, same(reference_forms[i].kind, "Secret") ? "secrets" : "configmaps",
                          json_string_at(json_object_get(map, reference_forms[i].member),
                                         reference_forms[i].field));
    collect_values(container, &values);
    VEC_FOREACH (const char *, value, &values) {
        const char *name = strchr(value, '/') ? strchr(value, '/') + 1 : value;
        add_candidate(names, "configmaps", name);
        add_candidate(names, "secrets", name);
    }
    VEC_FOREACH (const char *, name, &profile->configuration)
        strings_add(names, name);
    strings_sort(names);
}

static bool workload_names(json_t *workload, const char *namespace, const char *name)
{
    AUTO(vec_free) struct vec maps = { 0 };
    collect_maps(workload, &maps);
    VEC_FOREACH (const json_t *, map, &maps)
        if (json_string_at(map, "image") && container_names(map, namespace, name))
            return true;
    return false;
}

/* Returns another object of the manifest that refers to `object` by its current name, or NULL. */
static const json_t *other_user(const struct injection *injection, const json_t *object)
{
    size_t index;
    json_t *other;
    json_array_foreach (injection->manifest->objects, index, other)
        if (other != injection->workload && other != object &&
            same(object_namespace(other, injection->namespace), injection->namespace) &&
            (follow_references(other, object, NULL) ||
             workload_names(other, injection->namespace, object_name(object))))
            return other;
    return NULL;
}

bool is_credential_or_placeholder(const json_t *object)
{
    const char *type = json_string_at(object, "type");
    if (!object_is(object, "", "ConfigMap") && !object_is(object, "", "Secret"))
        return false;
    if ((type && !same(type, "Opaque")) || object_has_key(object, "tls.crt") ||
        object_has_key(object, "tls.key"))
        return true;
    static const char *const maps[] = { "data", "stringData", "binaryData" };
    const char *key;
    json_t *value;
    for (size_t i = 0; i < COUNT(maps); i++)
        json_object_foreach (json_object_get(object, maps[i]), key, value)
            if (!is_empty(json_string_value(value)))
                return false;
    return true;
}

bool can_hold_settings(const struct profile *profile, const char *resource)
{
    if (same(resource, "configmaps") || same(resource, "secrets"))
        return true;
    const char *group = resource_group(resource);
    for (size_t i = 0; strchr(group, '.') && i < profile->kind_count; i++)
        if (same(resource_group(profile->kinds[i].resource), group))
            return true;
    return false;
}

struct use {
    bool by_pod, by_api;
};

/* Returns how the operator uses the object as configuration. Both fields are false if the object
 * must not be copied. */
static struct use use_of(const struct injection *injection, const json_t *object,
                         const char *resource)
{
    const struct profile *profile = injection->profile;
    const char *name = object_name(object);
    AUTO_FREE char *full_name = format("%s/%s", resource, name);
    bool listed = strings_have(&profile->configuration, full_name);
    if (!*name || !same(object_namespace(object, injection->namespace), injection->namespace) ||
        profile_kind(profile, resource) ||
        profile_shared_rule(profile, resource, name) != SHARED_UNDECLARED ||
        (!listed && is_credential_or_placeholder(object)))
        return (struct use){ 0 };
    return (struct use){
        .by_pod = follow_references(injection->pod, object, NULL),
        .by_api = listed || (can_hold_settings(profile, resource) &&
                             container_names(injection->container, injection->namespace, name)),
    };
}

/* Renames an object and the pod's references to it, and marks it as a copy. If `original` and
 * `workload` are NULL, the marks are removed. */
static void rename_object(json_t *pod, json_t *object, const char *name, const char *original,
                          const char *workload)
{
    json_t *metadata = json_object_get(object, "metadata");
    follow_references(pod, object, name);
    json_object_set_new(metadata, "name", json_string(name));
    set_in_map(metadata, "labels", INJECTED_FOR_LABEL, workload);
    set_in_map(metadata, "annotations", COPY_OF_ANNOTATION, original);
}

static void undo_copy(const struct injection *injection, json_t *object)
{
    const json_t *mark = json_object_get(json_at(object, "metadata.labels"), INJECTED_FOR_LABEL);
    AUTO_FREE char *original = xstrdup(annotation_of(object, COPY_OF_ANNOTATION));
    if (original && same(json_string_value(mark), injection->former_name))
        rename_object(injection->pod, object, original, NULL, NULL);
}

static bool is_name_taken(const struct injection *injection, const json_t *object, const char *name)
{
    size_t index;
    json_t *other;
    json_array_foreach (injection->manifest->objects, index, other)
        if (same(object_name(other), name) &&
            same(json_string_at(other, "kind"), json_string_at(object, "kind")) &&
            same(object_namespace(other, injection->namespace), injection->namespace))
            return true;
    return false;
}

static int copy_if_configuration(const struct injection *injection, json_t *object,
                                 const char *suffix, struct error *err)
{
    AUTO_FREE char *resource = manifest_resource_of(injection->manifest, object);
    struct use use = use_of(injection, object, resource);
    if (!use.by_pod && !use.by_api)
        return 0;
    const char *kind = json_string_at(object, "kind");
    AUTO_FREE char *name = xstrdup(object_name(object)), *copy = format("%s-%s", name, suffix);
    const json_t *other = other_user(injection, object);
    if (other) {
        vec_push(injection->warnings,
                 format("%s %s is not copied, because %s %s uses it too, so applying this manifest "
                        "changes it for the running version as well",
                        kind, name, json_string_at(other, "kind"), object_name(other)));
        return 0;
    }
    if (!is_dns_subdomain(copy) || is_name_taken(injection, object, copy))
        return fail(err,
                    "the copy of %s %s cannot be named %s, which is taken or not valid; choose "
                    "another --suffix",
                    kind, name, copy);
    rename_object(injection->pod, object, copy, name, object_name(injection->workload));
    json_object_set_new(json_object_get(object, "metadata"), "namespace",
                        json_string(injection->namespace));
    if (use.by_api)
        json_array_append_new(
            injection->api_copies,
            json_build("{s:s,s:s,s:s}", "resource", resource, "name", name, "copy", copy));
    return 0;
}

int config_inject(const struct injection *injection, const char *suffix, struct error *err)
{
    size_t index;
    json_t *object;
    json_array_foreach (injection->manifest->objects, index, object)
        undo_copy(injection, object);
    json_array_foreach (injection->manifest->objects, index, object)
        if (suffix && copy_if_configuration(injection, object, suffix, err) < 0)
            return -1;
    return 0;
}
