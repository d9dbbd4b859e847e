#include "hosted/plan/targets.h"

#include "base/text.h"
#include "hosted/release/placeholders.h"

static void add_names(const json_t *list, const char *path, struct vec *names)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_at(json_array_get(list, i), path);
        if (name)
            strings_add(names, name);
    }
}

static void find_config_maps(const json_t *pod, struct vec *names)
{
    static const char *const lists[] = { "initContainers", "containers" };
    json_t *item;
    size_t index;
    add_names(json_at(pod, "volumes"), "configMap.name", names);
    json_array_foreach (json_at(pod, "volumes"), index, item)
        add_names(json_at(item, "projected.sources"), "configMap.name", names);
    for (size_t i = 0; i < COUNT(lists); i++) {
        json_array_foreach (json_at(pod, lists[i]), index, item) {
            add_names(json_at(item, "env"), "valueFrom.configMapKeyRef.name", names);
            add_names(json_at(item, "envFrom"), "configMapRef.name", names);
        }
    }
}

static void set_key(json_t *holder, const char *map, const char *key, const char *value)
{
    json_object_set_new(json_ensure_object(json_ensure_object(holder, "metadata"), map), key,
                        json_string(value));
}

/* Sets INPUTS_ANNOTATION on a pod template. The hash leaves out the release's digest, so that a
 * release does not restart workloads that it does not change. For a Job, `secrets` is empty,
 * because a Job's template is immutable and new certificates should not run the Job again. */
static void stamp_inputs(json_t *template, const struct release *release, const json_t *values,
                         const char *secrets)
{
    AUTO_STRINGS struct vec names = { 0 };
    uint64_t hash = hash_text(secrets);
    find_config_maps(json_at(template, "spec"), &names);
    VEC_FOREACH (const struct component *, component, &release->components) {
        if (component->kind != COMPONENT_CONFIG_MAP || !strings_have(&names, component->name))
            continue;
        AUTO_FREE char *manifest = placeholders_expand(component->manifest, values);
        hash = hash_more(hash, span_of(manifest));
    }
    set_key(template, "annotations", INPUTS_ANNOTATION, stamp_of(hash).text);
}

void targets_make(const struct release *release, const char *cluster_uid,
                  const struct secrets *secrets, struct vec *ret)
{
    json_auto_t *values =
        json_build("{s:s}", "version", release->version + (*release->version == 'v'));
    json_object_update(values, secrets->placeholders);
    VEC_FOREACH (const struct component *, component, &release->components) {
        AUTO_FREE char *manifest = placeholders_expand(component->manifest, values);
        json_auto_t *object = must(json_parse(span_of(manifest)));
        json_t *template = json_at(object, "spec.template");
        if (json_is_object(template))
            stamp_inputs(template, release, values,
                         component->kind == COMPONENT_JOB ? "" : secrets->stamp.text);
        set_key(object, "labels", CLUSTER_LABEL, cluster_uid);
        AUTO_FREE char *unstamped = json_text(object);
        struct target_state *target = NEW(struct target_state);
        target->component = component;
        target->stamp = stamp_of(hash_text(unstamped));
        set_key(object, "annotations", STAMP_ANNOTATION, target->stamp.text);
        target->body = json_text(object);
        vec_push(ret, target);
    }
}

void targets_free(struct vec *targets)
{
    VEC_FOREACH (struct target_state *, target, targets)
        free(target->body);
    vec_free_all(targets);
}
