#include "proxy/body.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "kube/object/kind.h"
#include "kube/object/protobuf.h"
#include "yaml/yaml.h"

static const struct encoding {
    const char *type;
    enum body_form form;
    bool yaml;
} encodings[] = {
    { "", BODY_JSON, false },
    { "application/json", BODY_JSON, false },
    { "application/yaml", BODY_JSON, true },
    { TYPE_PROTOBUF, BODY_PROTOBUF, false },
    { "application/apply-patch+yaml", BODY_APPLY, true },
    { "application/merge-patch+json", BODY_MERGE_PATCH, false },
    { "application/strategic-merge-patch+json", BODY_MERGE_PATCH, false },
    { "application/json-patch+json", BODY_JSON_PATCH, false },
};

static const struct encoding *find_encoding(const char *content_type)
{
    struct span type = span_trim((struct span){ content_type, strcspn(content_type, ";") });
    for (size_t i = 0; i < COUNT(encodings); i++)
        if (strlen(encodings[i].type) == type.size &&
            strncasecmp(encodings[i].type, type.data, type.size) == 0)
            return &encodings[i];
    return NULL;
}

/* Applies an operation's value to a copy of metadata.labels or metadata.annotations. */
static void extract_map(json_t *metadata, const char *name, const char *path, json_t *value)
{
    const char *rest = after_prefix(after_prefix(path, "/metadata/"), name);
    if (rest && !*rest) {
        json_object_update(json_ensure_object(metadata, name), value);
    } else if (rest && *rest == '/') {
        const char *key = rest + 1, *slash = strstr(key, "~1");
        AUTO_FREE char *plain =
            slash ? format("%.*s/%s", (int)(slash - key), key, slash + 2) : xstrdup(key);
        json_object_set(json_ensure_object(metadata, name), plain, value);
    }
}

/* Builds an object from the labels, annotations and ownerReferences that a JSON patch sets. */
static void extract_from_operations(struct buf *out, const json_t *operations)
{
    json_auto_t *object = json_build("{s:{s:[]}}", "metadata", "ownerReferences");
    json_t *metadata = json_object_get(object, "metadata");
    json_t *owners = json_object_get(metadata, "ownerReferences"), *operation;
    size_t index;
    json_array_foreach (operations, index, operation) {
        const char *path = json_string_at(operation, "path");
        json_t *value = json_object_get(operation, "value");
        if (same(json_string_at(operation, "op"), "test"))
            continue;
        extract_map(metadata, "labels", path, value);
        extract_map(metadata, "annotations", path, value);
        if (same(path, "/metadata/ownerReferences"))
            json_array_extend(owners, value);
        else if (after_prefix(path, "/metadata/ownerReferences/") && json_is_object(value))
            json_array_append(owners, value);
    }
    buf_add_json(out, object);
}

static int read_text(const struct encoding *encoding, struct span bytes, struct body *body,
                     struct error *err)
{
    /* Duplicate keys are rejected, because the sidecar could check one value while the API server
     * stores the other. */
    json_error_t problem;
    json_auto_t *tree =
        json_loadb(or_empty(bytes.data), bytes.size,
                   JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &problem);
    if (tree)
        buf_add_span(&body->bytes, bytes);
    else if (!encoding->yaml)
        return fail(err, "the body is not valid JSON: %s", problem.text);
    else if ((tree = yaml_read(bytes, "the body", err)))
        buf_add_json(&body->bytes, tree);
    else
        return -1;

    if (body->form == BODY_JSON_PATCH ? !json_is_array(tree) : !json_is_object(tree))
        return fail(err, "the body is not %s",
                    body->form == BODY_JSON_PATCH ? "an array" : "an object");
    if (body->form == BODY_JSON_PATCH)
        extract_from_operations(&body->extract, tree);
    return 0;
}

int body_read(const char *content_type, struct span bytes, struct body *ret, int *ret_status,
              struct error *err)
{
    const struct encoding *encoding = find_encoding(or_empty(content_type));
    *ret_status = encoding ? 400 : 415;
    if (!encoding)
        return fail(err, "cannot read a body of type %s; send JSON, YAML or protobuf",
                    content_type);

    struct body body = { .form = encoding->form };
    if (body.form == BODY_PROTOBUF) {
        if (!buf_add_protobuf_metadata(&body.extract, bytes))
            return fail(err, "the body is not a valid protobuf object");
        buf_add_span(&body.bytes, bytes);
    } else if (read_text(encoding, bytes, &body, err) < 0) {
        body_free(&body);
        return -1;
    }
    meta_read(buf_span(body.extract.size ? &body.extract : &body.bytes), &body.meta);
    *ret = body;
    return 0;
}

void buf_add_edited_body(struct buf *out, const struct body *body, const struct meta_edit *edit)
{
    if (body->form == BODY_PROTOBUF)
        buf_add_edited_protobuf(out, buf_span(&body->bytes), edit);
    else
        buf_add_edited_json(out, buf_span(&body->bytes), edit);
}

void body_with_version(const struct body *body, int64_t version, struct body *ret)
{
    AUTO_FREE char *text = format("%" PRId64, version);
    *ret = (struct body){ .form = body->form };
    if (body->form == BODY_JSON_PATCH) {
        buf_add_char(&ret->bytes, '[');
        for (struct scan it = scan_array(buf_span(&body->bytes)); scan_next(&it);)
            buf_printf(&ret->bytes, "%.*s,", SPAN_ARG(it.value));
        buf_printf(&ret->bytes,
                   "{\"op\":\"add\",\"path\":\"/metadata/resourceVersion\",\"value\":\"%s\"}]",
                   text);
    } else {
        buf_add_edited_body(&ret->bytes, body, &(struct meta_edit){ .version = text });
    }
    buf_add_span(&ret->extract, buf_span(&body->extract));
    meta_read(buf_span(ret->extract.size ? &ret->extract : &ret->bytes), &ret->meta);
    ret->meta.version = version;
}

/* True if `replicas` is present and is not a number above zero. A null removes the field, which
 * some kinds treat as zero. */
static bool may_be_zero(struct span replicas)
{
    return replicas.data && scan_integer(replicas, 0) <= 0;
}

static bool operations_may_scale_to_zero(struct span operations)
{
    for (struct scan it = scan_array(operations); scan_next(&it);) {
        struct span path = scan_get(it.value, "path"), from = scan_get(it.value, "from");
        if (scan_equals(scan_get(it.value, "op"), "test"))
            continue;
        if (scan_equals(path, "") || scan_equals(path, "/spec") ||
            scan_equals(from, "/spec/replicas") ||
            (scan_equals(path, "/spec/replicas") &&
             scan_integer(scan_get(it.value, "value"), 0) <= 0))
            return true;
    }
    return false;
}

bool body_may_scale_to_zero(const struct body *body, const struct route *route)
{
    struct span bytes = buf_span(&body->bytes);
    bool scale = same(route->subresource, "scale");
    if (body->form == BODY_OPAQUE || (route->subresource && !scale))
        return false;
    if (body->form == BODY_JSON_PATCH)
        return operations_may_scale_to_zero(bytes);
    if (body->form == BODY_PROTOBUF) {
        int64_t replicas = protobuf_spec_replicas(bytes);
        bool has_replicas =
            route_is(route, "", "replicationcontrollers") || same(route->group, "apps");
        return scale ? replicas <= 0 : has_replicas && replicas == 0;
    }
    /* A Scale object omits spec.replicas when it is zero. */
    struct span replicas = scan_path(bytes, "spec.replicas");
    return may_be_zero(replicas) || (scale && !replicas.data);
}

static bool pointer_covers_owners(struct span pointer)
{
    AUTO_FREE char *path = scan_dup(pointer);
    return path && (!*path || same(path, "/metadata") ||
                    (after_prefix(path, "/metadata/ownerReferences") &&
                     !same(path, "/metadata/ownerReferences/-")));
}

bool body_may_remove_owner(const struct body *body, const struct route *route, const char *uid)
{
    struct span bytes = buf_span(&body->bytes);
    /* Many built-in kinds store changes to metadata that come with a status. */
    bool writes_metadata = !route->subresource ||
                           (same(route->subresource, "status") && group_is_built_in(route->group));
    if (body->form == BODY_OPAQUE || !writes_metadata)
        return false;
    if (body->form == BODY_JSON_PATCH) {
        for (struct scan it = scan_array(bytes); scan_next(&it);)
            if (!scan_equals(scan_get(it.value, "op"), "test") &&
                (pointer_covers_owners(scan_get(it.value, "path")) ||
                 pointer_covers_owners(scan_get(it.value, "from"))))
                return true;
        return false;
    }
    bool listed = false;
    for (struct scan it = scan_array(body->meta.owners); scan_next(&it);)
        listed |= scan_equals(scan_get(it.value, "uid"), uid) && !scan_get(it.value, "$patch").data;
    if (listed || body->form != BODY_MERGE_PATCH)
        return !listed;
    /* A strategic merge patch may replace the whole object, or its metadata. */
    struct span metadata = scan_get(bytes, "metadata");
    return scan_get(metadata, "ownerReferences").data || scan_get(bytes, "$patch").data ||
           scan_get(metadata, "$patch").data || scan_get(metadata, "$retainKeys").data;
}

static bool has_number(struct span text, const char *number)
{
    size_t length = strlen(number);
    for (const char *at; (at = memmem(text.data, text.size, number, length));) {
        text = span_between(at + length, span_end(text));
        if (!text.size || !isdigit((unsigned char)*text.data))
            return true;
    }
    return false;
}

bool body_has_loopback_address(const struct body *body, int port)
{
    static const char variable[] = "KUBERNETES_SERVICE_PORT";
    enum { DISTANCE_TO_VALUE = 48 };
    struct span bytes = buf_span(&body->bytes);
    /* The operator's own pod and workload are meant to contain the sidecar's address. */
    if (!span_contains(bytes, "127.0.0.1") || span_contains(bytes, "baton-sidecar"))
        return false;
    AUTO_FREE char *number = format("%d", port), *address = format("127.0.0.1:%d", port);
    const char *name = memmem(bytes.data, bytes.size, variable, strlen(variable));
    return has_number(bytes, address) ||
           (name && has_number((struct span){ name, MIN((size_t)(span_end(bytes) - name),
                                                        (size_t)DISTANCE_TO_VALUE) },
                               number));
}

static void copy_option(json_t *object, const struct route *route, const char *name)
{
    if (route_get(route, name))
        json_object_set_new(object, name, json_printable(route_get(route, name)));
}

void buf_add_delete_options(struct buf *out, const struct route *route)
{
    json_auto_t *options = json_object();
    copy_option(options, route, "propagationPolicy");
    copy_option(json_ensure_object(options, "preconditions"), route, "uid");
    copy_option(json_ensure_object(options, "preconditions"), route, "resourceVersion");
    const char *grace = route_get(route, "gracePeriodSeconds");
    int64_t seconds;
    if (grace)
        json_object_set_new(options, "gracePeriodSeconds",
                            parse_integer(span_of(grace), &seconds) ? json_integer(seconds)
                                                                    : json_printable(grace));
    if (route_get(route, "orphanDependents"))
        json_object_set_new(options, "orphanDependents",
                            json_boolean(route_flag(route, "orphanDependents")));
    if (route_get(route, "dryRun"))
        json_object_set_new(options, "dryRun",
                            json_build("[o]", json_printable(route_get(route, "dryRun"))));
    buf_add_json(out, options);
}

void body_free(struct body *body)
{
    buf_free(&body->bytes);
    buf_free(&body->extract);
    *body = (struct body){ 0 };
}
