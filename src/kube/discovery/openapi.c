#include "kube/discovery/openapi.h"

#include "base/duration.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/discovery/storage_version.h"
#include "kube/object/expression.h"
#include "kube/object/field.h"

#define RETRY (3 * SECOND)
#define REFRESH (30 * SECOND) /* A CRD is read again because an upgrade may change it. */

struct kind_schema {
    struct kube *kube;
    const struct kind *kind;
    void (*changed)(void *arg);
    void *arg;
    struct kube_call *call;
    struct timer *timer;

    struct kind storage_kind;
    char *storage_version;
    bool known, has_status;
    struct buf document;
    /* The root is absent if the kind publishes no schema, as with an aggregated API. */
    struct span root;
    struct error problem;
};

static void read_crd(struct kind_schema *schema, struct span crd)
{
    free(schema->storage_version);
    schema->storage_version = storage_version_name(crd);
    schema->storage_kind.version =
        schema->storage_version ? schema->storage_version : schema->kind->version;
    for (struct scan it = scan_array(scan_path(crd, "spec.versions")); scan_next(&it);) {
        if (!scan_equals(scan_get(it.value, "name"), schema->kind->version))
            continue;
        schema->root = scan_path(it.value, "schema.openAPIV3Schema");
        schema->has_status = scan_path(it.value, "subresources.status").data != NULL;
    }
}

static void read_openapi(struct kind_schema *schema, struct span document)
{
    for (struct scan it = scan_object(scan_path(document, "components.schemas")); scan_next(&it);) {
        struct scan names = scan_array(scan_get(it.value, "x-kubernetes-group-version-kind"));
        if (scan_next(&names) && scan_equals(scan_get(names.value, "kind"), schema->kind->kind))
            schema->root = it.value;
    }
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct kind_schema *schema = arg;
    bool built_in = group_is_built_in(schema->kind->group);
    schema->call = NULL;
    if (kube_ok(reply) || reply->status == 404) {
        buf_free(&schema->document);
        buf_add_span(&schema->document, reply->body);
        schema->root = span_of(NULL);
        schema->known = schema->has_status = true;
        (built_in ? read_openapi : read_crd)(schema, buf_span(&schema->document));
    } else {
        kube_explain(reply, &schema->problem);
        error_wrap(&schema->problem, "cannot read the schema of %s", schema->kind->kind);
    }
    if (!schema->known || !built_in)
        timer_after(schema->timer, schema->known ? REFRESH : RETRY);
    schema->changed(schema->arg);
}

static void fetch(void *arg)
{
    struct kind_schema *schema = arg;
    const struct kind *kind = schema->kind;
    AUTO_FREE char *name = kind_name(kind), *version = kind_api_version(kind);
    AUTO_FREE char *path = group_is_built_in(kind->group)
                               ? format("/openapi/v3/%s/%s", *kind->group ? "apis" : "api", version)
                               : kind_path(&kind_crd, NULL, name);
    schema->call =
        kube_fetch(schema->kube, &(struct kube_request){ .path = path }, on_reply, schema);
}

struct kind_schema *kind_schema_new(struct kube *kube, const struct kind *kind,
                                    void (*changed)(void *arg), void *arg)
{
    struct kind_schema *schema = NEW(struct kind_schema);
    *schema = (struct kind_schema){ kube,
                                    kind,
                                    changed,
                                    arg,
                                    .timer = timer_new(kube_loop(kube), fetch, schema),
                                    .storage_kind = *kind };
    fetch(schema);
    return schema;
}

void kind_schema_free(struct kind_schema *schema)
{
    if (!schema)
        return;
    kube_cancel(schema->call);
    timer_free(schema->timer);
    buf_free(&schema->document);
    free(schema->storage_version);
    free(schema);
}

bool kind_schema_known(const struct kind_schema *schema)
{
    return schema->known;
}

const char *kind_schema_problem(const struct kind_schema *schema)
{
    return schema->known || !schema->problem.message[0] ? NULL : schema->problem.message;
}

bool kind_schema_has_status(const struct kind_schema *schema)
{
    return schema->has_status;
}

const struct kind *kind_schema_storage_kind(const struct kind_schema *schema)
{
    return &schema->storage_kind;
}

/* Follows a schema reference, which the server writes as {"$ref": ...} or as the only entry of an
 * allOf. */
static struct span dereference(const struct kind_schema *schema, struct span node)
{
    struct scan all = scan_array(scan_get(node, "allOf"));
    AUTO_FREE char *reference = scan_dup(scan_get(scan_next(&all) ? all.value : node, "$ref"));
    const char *name = after_prefix(reference, "#/components/schemas/");
    return name ? scan_get(scan_path(buf_span(&schema->document), "components.schemas"), name)
                : node;
}

static bool has_field(const struct kind_schema *schema, const char *field)
{
    struct span node = schema->root, path = span_of(field);
    char name[NAME_SIZE];
    for (bool top = true; node.data && field_next(&path, name); top = false) {
        /* A CRD's schema need not list the fields that every object has. */
        if (top && (same(name, "metadata") || same(name, "kind") || same(name, "apiVersion")))
            return true;
        struct span next = scan_get(scan_get(node, "properties"), name);
        if (!next.data && span_is(scan_get(node, "x-kubernetes-preserve-unknown-fields"), "true"))
            return true;
        if (!next.data)
            next = scan_get(node, "additionalProperties");
        if (!scan_is_object(next))
            return span_is(next, "true");
        node = dereference(schema, next);
    }
    return true;
}

int kind_schema_check(const struct kind_schema *schema, const struct vec *expressions,
                      struct error *err)
{
    struct expression expression;
    VEC_FOREACH (const char *, text, expressions) {
        if (expression_check(text, err) < 0)
            return -1;
        expression_parse(text, &expression);
        if (expression.by_field && !has_field(schema, expression.subject))
            return fail(err, "%s has no field %s; `kubectl explain %s` lists its fields",
                        schema->kind->kind, expression.subject, schema->kind->plural);
    }
    return 0;
}
