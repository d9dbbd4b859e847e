#include "hosted/release/component.h"

#include <ctype.h>

#include "base/text.h"
#include "hosted/release/placeholders.h"
#include "kube/object/health.h"
#include "kube/object/names.h"

const struct kind *const component_kinds[COMPONENT_KINDS] = {
    [COMPONENT_CONFIG_MAP] = &(const struct kind){ "", "v1", "configmaps", "ConfigMap", true },
    [COMPONENT_CLAIM] =
        &(const struct kind){ "", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", true },
    [COMPONENT_SERVICE] = &kind_service,
    [COMPONENT_BUDGET] =
        &(const struct kind){ "policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", true },
    [COMPONENT_STATEFUL_SET] = &kind_stateful_set,
    [COMPONENT_DEPLOYMENT] = &kind_deployment,
    [COMPONENT_JOB] = &(const struct kind){ "batch", "v1", "jobs", "Job", true },
};

/* Returns the string at `path`, or NULL. A string that contains a NUL also gives NULL, because C
 * would see only its start. */
static const char *text_at(const json_t *object, const char *path)
{
    const json_t *value = json_at(object, path);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

static bool is_blank(const json_t *value)
{
    return is_absent(value) || (json_is_string(value) && !json_string_length(value)) ||
           (json_is_array(value) && !json_array_size(value));
}

static int find_kind(const json_t *object, enum component_kind *ret, struct refusal *refusal)
{
    const char *name = text_at(object, "kind"), *version = text_at(object, "apiVersion");
    if (is_empty(name) || is_empty(version))
        return fail_as(refusal, "ReleaseInvalid", "an object needs an apiVersion and a kind");
    AUTO_BUF struct buf allowed = { 0 };
    for (enum component_kind kind = 0; kind < COMPONENT_KINDS; kind++) {
        buf_separate(&allowed, ", ");
        buf_add_text(&allowed, component_kinds[kind]->kind);
        if (!same(name, component_kinds[kind]->kind))
            continue;
        AUTO_FREE char *right = kind_api_version(component_kinds[kind]);
        if (!same(version, right))
            return fail_as(refusal, "KindForbidden",
                           "a release may not hold a %s of %.80s; use apiVersion %s", name, version,
                           right);
        *ret = kind;
        return 0;
    }
    return fail_as(refusal, "KindForbidden", "a release may not hold the kind %.80s; use only %s",
                   name, buf_text(&allowed));
}

static int check_name(enum component_kind kind, const char *name, struct error *err)
{
    if (is_empty(name))
        return fail(err, "metadata.name is missing; give it a name");
    if (kind == COMPONENT_SERVICE && isdigit((unsigned char)*name))
        return fail(err, "the name is not valid; start it with a letter");
    /* The names of these kinds become host names or label values, so they must be DNS labels. */
    if (kind == COMPONENT_SERVICE || kind == COMPONENT_STATEFUL_SET || kind == COMPONENT_JOB)
        return is_dns_label(name) ? 0 : fail(err, "the name is not valid; " DNS_LABEL_RULE);
    if (!is_dns_subdomain(name))
        return fail(err, "the name is not valid; use up to 253 lower-case letters, digits, '-' and "
                         "'.', starting and ending with a letter or digit");
    return 0;
}

static int check_keys(const json_t *object, const char *path, struct error *err)
{
    json_t *map = json_at(object, path), *value;
    const char *key;
    if (!is_absent(map) && !json_is_object(map))
        return fail(err, "%s must be a map", path);
    json_object_foreach (map, key, value) {
        if (after_prefix(key, "baton.dev/"))
            return fail(err, "%s has %.80s, but keys under baton.dev/ are Baton's own; remove it",
                        path, key);
        if (!json_is_string(value))
            return fail(err, "%.80s in %s must be text; put its value in quotes", key, path);
    }
    return 0;
}

static int check_metadata(const json_t *object, struct error *err)
{
    static const struct {
        const char *path, *why;
    } forbidden[] = {
        { "metadata.namespace", "Baton chooses the namespace" },
        { "metadata.generateName", "Baton finds an object by its name" },
        { "metadata.ownerReferences", "Baton owns the object" },
        { "metadata.finalizers", "Baton must be able to delete the object" },
    };
    static const char *const maps[] = { "metadata.labels", "metadata.annotations",
                                        "spec.template.metadata.labels",
                                        "spec.template.metadata.annotations" };
    for (size_t i = 0; i < COUNT(forbidden); i++)
        if (!is_blank(json_at(object, forbidden[i].path)))
            return fail(err, "%s is set, but %s; remove it", forbidden[i].path, forbidden[i].why);
    for (size_t i = 0; i < COUNT(maps); i++)
        if (check_keys(object, maps[i], err) < 0)
            return -1;
    return 0;
}

static int check_stateful_set(const json_t *spec, struct error *err)
{
    const json_t *policy = json_at(spec, "persistentVolumeClaimRetentionPolicy"), *claim;
    if (same(json_string_at(policy, "whenDeleted"), "Delete") ||
        same(json_string_at(policy, "whenScaled"), "Delete"))
        return fail(err, "spec.persistentVolumeClaimRetentionPolicy says Delete, but a release "
                         "must never delete a volume; use Retain");
    if (same(json_string_at(spec, "updateStrategy.type"), "OnDelete"))
        return fail(err, "spec.updateStrategy.type is OnDelete, so the rollout would never finish; "
                         "use RollingUpdate");
    if (json_number_value(json_at(spec, "updateStrategy.rollingUpdate.partition")) != 0)
        return fail(err, "spec.updateStrategy.rollingUpdate.partition is set, so the rollout would "
                         "never finish; remove it");
    size_t index;
    json_array_foreach (json_at(spec, "volumeClaimTemplates"), index, claim)
        if (check_keys(claim, "metadata.labels", err) < 0 ||
            check_keys(claim, "metadata.annotations", err) < 0)
            return fail_in(err, "spec.volumeClaimTemplates[%zu]", index);
    return 0;
}

static int check_spec(enum component_kind kind, const json_t *spec, struct error *err)
{
    if (kind == COMPONENT_JOB && !is_absent(json_at(spec, "ttlSecondsAfterFinished")))
        return fail(err, "spec.ttlSecondsAfterFinished is set, so Baton would run the Job again "
                         "each time that it is deleted; remove the field");
    if (kind == COMPONENT_DEPLOYMENT && json_is_true(json_at(spec, "paused")))
        return fail(err, "spec.paused is set, so the rollout would never finish; remove it");
    if (kind == COMPONENT_SERVICE && json_array_size(json_at(spec, "externalIPs")))
        return fail(err, "spec.externalIPs is set, which would capture the whole cluster's traffic "
                         "to those addresses; remove it");
    return kind == COMPONENT_STATEFUL_SET ? check_stateful_set(spec, err) : 0;
}

static void strip(json_t *object)
{
    static const char *const fields[] = { "creationTimestamp", "deletionTimestamp",
                                          "deletionGracePeriodSeconds", "generation",
                                          "managedFields", "resourceVersion", "selfLink", "uid",
                                          /* check_metadata() has made sure that the next four are
                                           * blank. */
                                          "namespace", "generateName", "ownerReferences",
                                          "finalizers" };
    json_object_del(object, "status");
    for (size_t i = 0; i < COUNT(fields); i++)
        json_object_del(json_object_get(object, "metadata"), fields[i]);
}

struct component *component_read(json_t *object, struct refusal *refusal)
{
    enum component_kind kind;
    if (find_kind(object, &kind, refusal) < 0)
        return NULL;
    const char *name = text_at(object, "metadata.name");
    AUTO_FREE char *text = json_text(object);
    struct error err;
    if (check_metadata(object, &err) < 0 || placeholders_check(text, &err) < 0 ||
        check_name(kind, name, &err) < 0 ||
        check_spec(kind, json_object_get(object, "spec"), &err) < 0) {
        refusal_set(refusal, "ReleaseInvalid", "%s%s%.80s: %s", component_kinds[kind]->kind,
                    is_empty(name) ? "" : " ", or_empty(name), err.message);
        return NULL;
    }
    strip(object);
    struct component *component = NEW(struct component);
    *component =
        (struct component){ .kind = kind, .name = xstrdup(name), .manifest = json_text(object) };
    return component;
}

void component_free(struct component *component)
{
    free(component->file);
    free(component->name);
    free(component->manifest);
    free(component);
}
