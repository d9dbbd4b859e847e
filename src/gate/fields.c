/* Checks the fields of --busy-when against the kinds' schemas. */
#include "base/text.h"
#include "gate/busy.h"
#include "kube/object/expression.h"
#include "kube/object/field.h"

/* Returns the kind's schema from an OpenAPI document, or an absent span. */
static struct span schema_of(struct span document, const struct kind *kind)
{
    for (struct scan it = scan_object(scan_path(document, "components.schemas")); scan_next(&it);)
        for (struct scan type = scan_array(scan_get(it.value, "x-kubernetes-group-version-kind"));
             scan_next(&type);)
            if (scan_equals(scan_get(type.value, "group"), kind->group) &&
                scan_equals(scan_get(type.value, "kind"), kind->kind))
                return it.value;
    return span_of(NULL);
}

/* True only if the API server would prune the field. */
static bool rules_out(struct span schema, const char *path)
{
    char name[NAME_SIZE];
    for (struct span rest = span_of(path); field_next(&rest, name);) {
        struct span properties = scan_get(schema, "properties");
        if (!properties.data || scan_get(schema, "x-kubernetes-preserve-unknown-fields").data)
            return false;
        schema = scan_get(properties, name);
        if (!schema.data)
            return true;
    }
    return false;
}

static bool may_have(struct kube *kube, const struct kind *kind, const char *field)
{
    AUTO_FREE char *path = format("/openapi/v3/apis/%s/%s", kind->group, kind->version);
    if (group_is_built_in(kind->group))
        return true;
    const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
    return !kube_ok(reply) || !rules_out(schema_of(reply->body, kind), field);
}

int busy_fields_check(struct kube *kube, const struct vec *kinds, const struct vec *busy_when,
                      struct error *err)
{
    VEC_FOREACH (const char *, text, busy_when) {
        struct expression expression;
        bool possible = !expression_parse(text, &expression) || !expression.by_field;
        VEC_FOREACH (const struct kind *, kind, kinds)
            possible = possible || may_have(kube, kind, expression.subject);
        if (!possible)
            return fail(err,
                        "--busy-when: no schema of those resources has the field %s; check the "
                        "spelling with `kubectl explain`",
                        expression.subject);
    }
    return 0;
}
