#include "managed/model/version.h"

#include <inttypes.h>

#include "base/encode.h"
#include "base/map.h"
#include "base/text.h"
#include "yaml/yaml.h"

#define RECORD_KEY "version.json"
#define DIGEST_LENGTH 8
/* A kept Deployment's name adds "-baton-" and a digest, and must stay a label value. */
#define MAX_BASE_NAME 48

static char *digest_of(const json_t *value)
{
    AUTO_FREE char *text = must(json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS));
    uint64_t hash = hash_text(text);
    return format("%08" PRIx32, (uint32_t)(hash ^ hash >> 32));
}

static const char *digest_in(const char *id)
{
    return id + (strlen(id) > DIGEST_LENGTH ? strlen(id) - DIGEST_LENGTH : 0);
}

/* Every operator runs as a Deployment here, since only its pod template matters. */
static json_t *deployment_of(const struct managed_spec *spec, const json_t *template)
{
    int length = MAX_BASE_NAME;
    while (length < (int)strlen(spec->name) && spec->name[length - 1] == '-')
        length--;
    return json_build("{s:s,s:s,s:{s:o,s:s},s:{s:o}}", "apiVersion", "apps/v1", "kind",
                      "Deployment", "metadata", "name", json_sprintf("%.*s", length, spec->name),
                      "namespace", spec->namespace, "spec", "template", json_deep_copy(template));
}

json_t *template_container(const struct managed_spec *spec, json_t *template, struct error *err)
{
    json_auto_t *workload = json_build("{s:{s:O?}}", "spec", "template", template);
    return workload_choose_container(workload, spec->container, err);
}

char *container_digest(const json_t *container)
{
    static const char *const fields[] = { "image", "command", "args",
                                          "env",   "envFrom", "volumeMounts" };
    json_auto_t *kept = json_object();
    for (size_t i = 0; i < COUNT(fields); i++)
        json_object_set(kept, fields[i], json_object_get(container, fields[i]));
    return digest_of(kept);
}

static json_t *inject_for_container(const struct managed_spec *spec, const json_t *objects,
                                    struct inject_options options, struct error *err)
{
    AUTO_BUF struct buf input = { 0 }, output = { 0 };
    AUTO_STRINGS struct vec warnings = { 0 };
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object)
        buf_add_json(&input, object);
    if (inject(&options, buf_span(&input), spec->workload_name, &output,
               spec->warnings ? spec->warnings : &warnings, err) < 0 ||
        yaml_read_all(buf_span(&output), spec->workload_name, &stream, err) < 0)
        return NULL;
    json_t *result = json_array();
    VEC_FOREACH (struct yaml_document *, document, &stream.documents)
        json_array_append(result, document->value);
    return result;
}

json_t *managed_inject(const struct managed_spec *spec, const json_t *objects, const char *image,
                       const char *id, const char *suffix, struct error *err)
{
    struct inject_options options = spec->inject;
    options.image = image;
    options.container = spec->container;
    options.sidecar.owner_id = id;
    options.suffix = suffix;
    return inject_for_container(spec, objects, options, err);
}

json_t *version_manifest(const struct managed_spec *spec, const json_t *record)
{
    json_t *objects = json_build("[o]", deployment_of(spec, json_at(record, "template")));
    json_array_extend(objects, json_at(record, "objects"));
    return objects;
}

/* Returns the object with only its content and its name, so that a change of a label is not taken
 * for a new version, and so that no tool takes a copy for its own. */
static json_t *content_of(const json_t *object)
{
    json_t *content = must(json_copy((json_t *)object));
    json_object_set_new(content, "metadata",
                        json_build("{s:s}", "name", json_text_at(object, "metadata.name")));
    json_object_del(content, "status");
    json_object_del(content, "immutable");
    if (same(json_string_at(content, "type"), "Opaque"))
        json_object_del(content, "type");
    return content;
}

json_t *version_record(const struct managed_spec *spec, json_t *template, const json_t *candidates,
                       struct error *err)
{
    const json_t *container = template_container(spec, template, err);
    if (!container)
        return NULL;
    /* The configuration is whatever `baton inject --suffix` would copy. */
    json_auto_t *contents = json_array(),
                *record = json_build("{s:O,s:[]}", "template", template, "objects");
    json_auto_t *manifest = version_manifest(spec, record);
    size_t index;
    json_t *object;
    json_array_foreach (candidates, index, object)
        json_array_append_new(contents, content_of(object));
    json_array_extend(manifest, contents);
    json_auto_t *injected = managed_inject(spec, manifest, "baton", "id", "copy", err);
    if (!injected)
        return NULL;
    json_array_foreach (contents, index, object)
        if (!same(json_string_at(json_array_get(injected, index + 1), "metadata.name"),
                  json_string_at(object, "metadata.name")))
            json_array_append(json_at(record, "objects"), object);

    AUTO_FREE char *of_container = container_digest(container);
    /* The id is a label on every resource. The UID keeps its readers from guessing at Secrets. */
    json_auto_t *identity = json_build("[s,s,O]", json_text_at(spec->object, "metadata.uid"),
                                       of_container, json_at(record, "objects"));
    AUTO_FREE char *digest = digest_of(identity),
                   *tag = image_tag(json_text_at(container, "image"));
    bool usable = is_label_value(tag) && strlen(tag) + 1 + DIGEST_LENGTH < LABEL_VALUE_SIZE;
    json_object_set_new(record, "id", json_sprintf("%s-%s", usable ? tag : "version", digest));
    return take(&record);
}

char *record_name(const struct managed_spec *spec, const char *id)
{
    return format("baton-%s-%s", spec->name, digest_in(id));
}

static json_t *labels_of(const struct managed_spec *spec, const char *id)
{
    return json_build("{s:s,s:s}", MANAGED_LABEL, spec->name, VERSION_LABEL, id);
}

json_t *record_to_secret(const struct managed_spec *spec, const json_t *record, int64_t wall)
{
    const char *id = json_text_at(record, "id");
    AUTO_FREE char *name = record_name(spec, id), *text = json_text(record);
    AUTO_BUF struct buf encoded = { 0 };
    buf_add_base64(&encoded, span_of(text));
    return json_build("{s:s,s:s,s:s,s:{s:s,s:s,s:o,s:{s:s}},s:{s:s}}", "apiVersion", "v1", "kind",
                      "Secret", "type", "baton.dev/version", "metadata", "name", name, "namespace",
                      spec->namespace, "labels", labels_of(spec, id), "annotations",
                      ADMITTED_ANNOTATION, format_micro_time(wall).text, "data", RECORD_KEY,
                      buf_text(&encoded));
}

json_t *record_from_secret(const json_t *secret)
{
    AUTO_BUF struct buf text = { 0 };
    buf_add_from_base64(
        &text, span_of(json_string_value(json_object_get(json_at(secret, "data"), RECORD_KEY))));
    json_auto_t *record = json_parse(buf_span(&text));
    return json_string_at(record, "id") && json_at(record, "template.spec") ? take(&record) : NULL;
}

static bool is_configuration(const struct managed_spec *spec, const struct kind *kind,
                             const char *name)
{
    AUTO_FREE char *resource = kind_name(kind), *entry = format("%s/%s", resource, name);
    return kind_same(kind, &kind_secret) || kind_same(kind, &kind_config_map) ||
           (kind->namespaced && strings_have(&spec->profile.configuration, entry));
}

int record_check(const struct managed_spec *spec, const struct discovery *discovery,
                 const json_t *record, struct error *err)
{
    size_t index;
    json_t *object;
    json_array_foreach (json_at(record, "objects"), index, object) {
        const char *type = json_text_at(object, "kind"),
                   *name = json_text_at(object, "metadata.name");
        const struct kind *kind =
            discovery_by_kind(discovery, json_text_at(object, "apiVersion"), type);
        if (!kind)
            return fail(err, "the kind %s is not served", type);
        if (json_object_size(json_at(object, "metadata")) != 1 ||
            !is_configuration(spec, kind, name))
            return fail(
                err, "its record has the %s %s, which is not part of the operator's configuration",
                type, name);
    }
    return 0;
}

json_t *version_admit_pod(const struct managed_spec *spec, const json_t *record, const json_t *pod,
                          const char *image, int64_t wall, struct error *err)
{
    const char *id = json_text_at(record, "id");
    const json_t *container = template_container(spec, json_at(record, "template"), err);
    struct inject_options options = spec->inject;
    options.image = image;
    options.sidecar.owner_id = id;
    /* An earlier webhook may have added containers to the pod. */
    options.container = json_string_at(container, "name");
    json_auto_t *objects = json_build("[o]", deployment_of(spec, pod));
    json_auto_t *injected = container ? inject_for_container(spec, objects, options, err) : NULL;
    json_t *admitted = json_at(json_array_get(injected, 0), "spec.template");
    if (!admitted)
        return NULL;
    json_t *metadata = json_ensure_object(admitted, "metadata");
    AUTO_FREE char *digest = container_digest(container);
    json_object_update_new(json_ensure_object(metadata, "labels"), labels_of(spec, id));
    json_object_update_new(json_ensure_object(metadata, "annotations"),
                           json_build("{s:s,s:s}", CONTAINER_ANNOTATION, digest,
                                      ADMITTED_ANNOTATION, format_micro_time(wall).text));
    return json_incref(admitted);
}

/* Of the Role that inject makes, a kept version needs only the rules for its copies. The sidecar
 * has the rest already. Returns false if there are none. */
static bool keep_rules_for_copies(json_t *role)
{
    json_t *rules = json_at(role, "rules");
    for (size_t i = json_array_size(rules); i-- > 0;)
        if (!json_at(json_array_get(rules, i), "resourceNames"))
            json_array_remove(rules, i);
    return json_array_size(rules);
}

json_t *version_kept_objects(const struct managed_spec *spec, const struct discovery *discovery,
                             const json_t *secret, const char *image, struct error *err)
{
    json_auto_t *record = record_from_secret(secret);
    if (!record) {
        error_set(err, "the Secret %s is not a version's record",
                  json_text_at(secret, "metadata.name"));
        return NULL;
    }
    if (record_check(spec, discovery, record, err) < 0)
        return NULL;
    const char *id = json_text_at(record, "id");
    json_auto_t *manifest = version_manifest(spec, record);
    json_t *deployment = json_array_get(manifest, 0);
    json_t *labels = json_ensure_object(
        json_ensure_object(json_at(deployment, "spec.template"), "metadata"), "labels");
    json_object_del(labels, "pod-template-hash");
    json_object_update_new(labels, labels_of(spec, id));
    json_object_set_new(labels, KEPT_LABEL, json_string(id));
    json_array_append_new(
        json_ensure_array(json_at(deployment, "spec.template.spec"), "readinessGates"),
        json_build("{s:s}", "conditionType", NEWEST_CONDITION));
    AUTO_FREE char *suffix = format("baton-%s", digest_in(id));
    json_auto_t *injected = managed_inject(spec, manifest, image, id, suffix, err);
    if (!injected)
        return NULL;

    json_t *kept = json_array(), *object;
    bool has_role = false;
    size_t index;
    json_array_foreach (injected, index, object) {
        const char *kind = json_text_at(object, "kind");
        json_t *metadata = json_at(object, "metadata");
        bool here = same(json_string_at(metadata, "namespace"), spec->namespace);
        /* The user's labels are left off, or OLM and Argo CD would take the object for theirs. */
        json_object_set_new(metadata, "labels", labels_of(spec, id));
        if (same(kind, "Role") && here)
            has_role = keep_rules_for_copies(object);
        if (!index || !here || (after_prefix(kind, "Role") && !has_role))
            continue;
        json_object_set_new(metadata, "ownerReferences",
                            json_build("[{s:s,s:s,s:s,s:s}]", "apiVersion", "v1", "kind", "Secret",
                                       "name", json_text_at(secret, "metadata.name"), "uid",
                                       json_text_at(secret, "metadata.uid")));
        json_array_append(kept, object);
    }
    deployment = json_array_get(injected, 0);
    json_object_set_new(json_at(deployment, "metadata.labels"), KEPT_LABEL, json_string(id));
    json_object_set_new(json_at(deployment, "spec"), "replicas", json_integer(1));
    json_array_append(kept, deployment);
    return kept;
}
