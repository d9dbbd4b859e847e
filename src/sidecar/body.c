#include "sidecar/body.h"

#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "kube/protobuf.h"
#include "kube/yaml.h"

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

/* A JSON patch says nothing of the object but the labels and owners that it sets. */
static void extract_from_operations(struct buf *out, const json_t *operations)
{
    json_auto_t *object = json_build("{s:{s:{},s:[]}}", "metadata", "labels", "ownerReferences");
    json_t *labels = json_at(object, "metadata.labels");
    json_t *owners = json_at(object, "metadata.ownerReferences"), *operation;
    size_t index;
    json_array_foreach (operations, index, operation) {
        const char *path = json_string_at(operation, "path");
        const char *key = after_prefix(path, "/metadata/labels/");
        json_t *value = json_object_get(operation, "value");
        if (same(json_string_at(operation, "op"), "test"))
            continue;
        if (same(path, "/metadata/labels")) {
            json_object_update(labels, value);
        } else if (same(path, "/metadata/ownerReferences")) {
            json_array_extend(owners, value);
        } else if (after_prefix(path, "/metadata/ownerReferences/") && json_is_object(value)) {
            json_array_append(owners, value);
        } else if (key) {
            const char *slash = strstr(key, "~1");
            AUTO_FREE char *plain =
                slash ? format("%.*s/%s", (int)(slash - key), key, slash + 2) : xstrdup(key);
            json_object_set(labels, plain, value);
        }
    }
    buf_add_json(out, object);
}

static int read_text(const struct encoding *encoding, struct span bytes, struct body *body,
                     struct error *err)
{
    /* With a member twice, the sidecar could judge one of them and the server store the other. */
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
