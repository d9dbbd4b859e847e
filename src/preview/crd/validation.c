#include "preview/crd/validation.h"

#include "base/scan.h"
#include "base/text.h"
#include "kube/object/kind.h"

#define BATCH 50
#define RULES "x-kubernetes-validations"

/* `mentions` is the text of the field's own constraints, which name the fields that matter. */
static json_t *reduce(const json_t *schema, const char *mentions, bool nested)
{
    /* A nested field's limits have findings of their own. Those that stay bound a CEL rule's cost.
     */
    static const char *const dropped[] = { "description", "default", "example", "required", RULES };
    static const char *const nested_limits[] = { "minimum",          "maximum", "exclusiveMinimum",
                                                 "exclusiveMaximum", "pattern", "minLength",
                                                 "minItems" };
    json_t *kept = must(json_copy((json_t *)schema)), *fields = json_object(), *field;
    const char *name;
    for (size_t i = 0; i < COUNT(dropped); i++)
        json_object_del(kept, dropped[i]);
    for (size_t i = 0; nested && i < COUNT(nested_limits); i++)
        json_object_del(kept, nested_limits[i]);
    const json_t *keys = json_object_get(schema, "x-kubernetes-list-map-keys");
    AUTO_FREE char *key_names = keys ? json_text(keys) : NULL;
    AUTO_FREE char *inner = format("%s %s", mentions, or_empty(key_names));
    json_object_foreach (json_object_get(schema, "properties"), name, field)
        if (strstr(mentions, name) || json_object_get(schema, "minProperties"))
            json_object_set_new(fields, name, reduce(field, mentions, true));
    if (json_object_size(fields))
        json_object_set(kept, "properties", fields);
    else
        json_object_del(kept, "properties");
    json_decref(fields);
    if (json_is_object(json_object_get(schema, "additionalProperties")))
        json_object_set_new(
            kept, "additionalProperties",
            reduce(json_object_get(schema, "additionalProperties"), mentions, true));
    if (json_is_object(json_object_get(schema, "items")))
        json_object_set_new(kept, "items", reduce(json_object_get(schema, "items"), inner, true));
    if (keys)
        json_object_set(json_object_get(kept, "items"), "required", (json_t *)keys);
    return kept;
}

json_t *schema_reduce(const json_t *schema, bool is_root)
{
    json_auto_t *rules = json_array();
    size_t index;
    json_t *entry;
    /* A rule that compares with the old value judges updates, and never a stored resource. */
    json_array_foreach (json_object_get(schema, RULES), index, entry)
        if (!strstr(json_text_at(entry, "rule"), "oldSelf"))
            json_array_append_new(rules,
                                  json_build("{s:s,s:O*}", "rule", json_text_at(entry, "rule"),
                                             "message", json_object_get(entry, "message")));
    json_auto_t *own = json_build(
        "{s:O*,s:O*,s:O*,s:O*,s:O*,s:O*}", RULES, json_array_size(rules) ? rules : NULL, "required",
        json_object_get(schema, "required"), "allOf", json_object_get(schema, "allOf"), "anyOf",
        json_object_get(schema, "anyOf"), "oneOf", json_object_get(schema, "oneOf"), "not",
        json_object_get(schema, "not"));
    AUTO_FREE char *mentions = json_text(own);
    json_t *reduced = reduce(schema, mentions, false);
    json_object_update(reduced, own);
    if (is_root && strstr(mentions, "metadata"))
        json_object_set_new(json_ensure_object(reduced, "properties"), "metadata",
                            json_build("{s:s,s:{s:{s:s,s:i}}}", "type", "object", "properties",
                                       "name", "type", "string", "maxLength", 253));
    return reduced;
}

json_t *value_reduce(const json_t *reduced, json_t *value)
{
    const char *name;
    size_t index;
    json_t *inner, *copy;
    if (json_is_array(value) && json_object_get(reduced, "items")) {
        copy = json_array();
        json_array_foreach (value, index, inner)
            json_array_append_new(copy, value_reduce(json_object_get(reduced, "items"), inner));
        return copy;
    }
    if (!json_is_object(value) ||
        json_is_true(json_object_get(reduced, "x-kubernetes-preserve-unknown-fields")))
        return json_incref(value);
    copy = json_object();
    json_object_foreach (value, name, inner) {
        const json_t *field = json_object_get(json_object_get(reduced, "properties"), name);
        field = field ? field : json_object_get(reduced, "additionalProperties");
        if (field)
            json_object_set_new(copy, name, value_reduce(field, inner));
    }
    return copy;
}

static char *made_up_crd(const json_t *reduced, const json_t *values, size_t first, size_t count)
{
    json_t *fields = json_object();
    for (size_t i = first; i < first + count; i++) {
        AUTO_FREE char *name = format("value%zu", i);
        json_t *field = must(json_copy((json_t *)reduced));
        json_object_set(field, "default", json_array_get(values, i));
        json_object_set_new(fields, name, field);
    }
    json_auto_t *crd = json_build(
        "{s:{s:s},s:{s:s,s:s,s:{s:s,s:s},s:[{s:s,s:b,s:b,s:{s:{s:s,s:o}}}]}}", "metadata", "name",
        "checks.preview.baton.dev", "spec", "group", "preview.baton.dev", "scope", "Cluster",
        "names", "plural", "checks", "kind", "Check", "versions", "name", "v1", "served", true,
        "storage", true, "schema", "openAPIV3Schema", "type", "object", "properties", fields);
    return json_text(crd);
}

/* Records the causes of a 422 in `verdicts`. Returns false if one is not about a value. */
static bool read_causes(struct span body, json_t *verdicts)
{
    bool any = false;
    for (struct scan it = scan_array(scan_path(body, "details.causes")); scan_next(&it);
         any = true) {
        AUTO_FREE char *field = scan_dup(scan_get(it.value, "field"));
        AUTO_FREE char *message = scan_dup(scan_get(it.value, "message"));
        const char *at = strstr(or_empty(field), "properties[value");
        char *end = NULL;
        size_t index = at ? strtoul(at + strlen("properties[value"), &end, 10) : 0;
        const char *inner = after_prefix(end, "].default");
        if (!inner)
            return false;
        AUTO_FREE char *text =
            format("%s%s%s", inner + (*inner == '.'), *inner ? ": " : "", or_empty(message));
        if (json_is_null(json_array_get(verdicts, index)))
            json_array_set_new(verdicts, index, json_printable(text));
    }
    return any;
}

json_t *values_validate(struct kube *kube, const json_t *reduced, const json_t *values,
                        struct error *err)
{
    json_auto_t *verdicts = json_array();
    size_t total = json_array_size(values);
    for (size_t i = 0; i < total; i++)
        json_array_append_new(verdicts, json_null());
    AUTO_FREE char *collection = kind_path(&kind_crd, NULL, NULL);
    AUTO_FREE char *path = format("%s?dryRun=All", collection);
    for (size_t done = 0, batch = BATCH; done < total;) {
        size_t count = MIN(batch, total - done);
        AUTO_FREE char *body = made_up_crd(reduced, values, done, count);
        const struct kube_reply *reply = kube_wait(
            kube, &(struct kube_request){ .method = "POST", .path = path, .body = span_of(body) });
        if (kube_ok(reply) || (reply->status == 422 && read_causes(reply->body, verdicts))) {
            done += count;
        } else if (count > 1 && (reply->status == 422 || reply->status == 413)) {
            /* The copies together may be too large, or over the cost budget for CEL. */
            batch = count / 2;
        } else {
            kube_explain(reply, err);
            return NULL;
        }
    }
    return take(&verdicts);
}
