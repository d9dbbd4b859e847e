#include "preview/crd/schema_diff.h"

#include "base/text.h"
#include "preview/model/defaults.h"

#define MAX_NAMED_FIELDS 3

struct schema_walk {
    const char *crd, *version;
    json_t *findings, *steps;
    struct vec added, loosened; /* paths */
};

static char *path_of(const struct schema_walk *walk)
{
    struct buf path = { 0 };
    size_t index;
    json_t *step;
    json_array_foreach (walk->steps, index, step) {
        const char *name = json_string_value(step);
        if (same(name, STEP_ITEMS) || same(name, STEP_VALUES))
            buf_add_text(&path, "[*]");
        else
            buf_printf(&path, ".%s", name);
    }
    return buf_take(&path);
}

static PRINTF(3, 4) json_t *add_finding(const struct schema_walk *walk, const char *type,
                                        const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments), *path = path_of(walk);
    va_end(arguments);
    json_t *finding = json_build("{s:s,s:s,s:s,s:s,s:o,s:[]}", "crd", walk->crd, "version",
                                 or_empty(walk->version), "path", path, "type", type, "message",
                                 json_printable(message), "resources");
    json_array_append_new(walk->findings, finding);
    return finding;
}

static bool array_has(const json_t *array, const json_t *wanted)
{
    size_t index;
    json_t *item;
    json_array_foreach (array, index, item)
        if (json_equal(item, wanted))
            return true;
    return false;
}

/* Adds "PREFIX ITEM" for each item of `first` that `second` lacks. */
static void add_missing(struct buf *out, const char *prefix, const json_t *first,
                        const json_t *second)
{
    size_t index;
    json_t *item;
    json_array_foreach (first, index, item) {
        AUTO_FREE char *text =
            array_has(second, item) ? NULL : must(json_dumps(item, JSON_ENCODE_ANY));
        if (text)
            buf_printf(out, "%s%s %s", out->size ? "; " : "", prefix, text);
    }
}

/* Describes each CEL rule of `to` that `from` lacks, by its message if it has one. */
static void add_new_rules(struct buf *out, const json_t *from, const json_t *to)
{
    json_auto_t *old = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(from, "x-kubernetes-validations"), index, entry)
        json_array_append(old, json_object_get(entry, "rule"));
    json_array_foreach (json_object_get(to, "x-kubernetes-validations"), index, entry)
        if (!array_has(old, json_object_get(entry, "rule")))
            buf_printf(out, "%snew rule: %s", out->size ? "; " : "",
                       json_text_at(entry, json_at(entry, "message") ? "message" : "rule"));
}

static void add_keyword(struct buf *out, const char *keyword, const json_t *value)
{
    AUTO_FREE char *text = must(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT));
    buf_printf(out, "%s%s is now %s", out->size ? "; " : "", keyword, text);
}

/* Describes how the schema `to` may refuse a value that `from` accepts, without their fields. */
static void describe_tightening(struct buf *out, const json_t *from, const json_t *to)
{
    static const char *const limits[] = {
        "minimum",  "maximum",  "minLength",     "maxLength",
        "minItems", "maxItems", "minProperties", "maxProperties"
    };
    static const char *const others[] = {
        "type",  "pattern", "format", "multipleOf", "exclusiveMinimum",          "exclusiveMaximum",
        "allOf", "anyOf",   "oneOf",  "not",        "x-kubernetes-list-map-keys"
    };
    for (size_t i = 0; i < COUNT(limits); i++) {
        const json_t *old = json_object_get(from, limits[i]), *new = json_object_get(to, limits[i]);
        double rise = json_number_value(new) - json_number_value(old);
        if (new && (!old || (after_prefix(limits[i], "min") ? rise > 0 : rise < 0)))
            add_keyword(out, limits[i], new);
    }
    for (size_t i = 0; i < COUNT(others); i++) {
        const json_t *new = json_object_get(to, others[i]);
        if (new && !json_equal(new, json_object_get(from, others[i])))
            add_keyword(out, others[i], new);
    }
    const json_t *list_type = json_object_get(to, "x-kubernetes-list-type");
    if (same(json_string_value(list_type), "set") &&
        !json_equal(list_type, json_object_get(from, "x-kubernetes-list-type")))
        add_keyword(out, "x-kubernetes-list-type", list_type);
    const json_t *old_values = json_object_get(from, "enum"), *values = json_object_get(to, "enum");
    if (values && !old_values)
        add_keyword(out, "enum", values);
    else if (values)
        add_missing(out, "no longer allows", old_values, values);
    add_missing(out, "now requires", json_object_get(to, "required"),
                json_object_get(from, "required"));
    add_new_rules(out, from, to);
}

static void compare_defaults(const struct schema_walk *walk, const json_t *old, const json_t *new)
{
    if (old == new || json_equal(old, new))
        return;
    AUTO_FREE char *before = old ? must(json_dumps(old, JSON_ENCODE_ANY)) : xstrdup("none");
    AUTO_FREE char *after = new ? must(json_dumps(new, JSON_ENCODE_ANY)) : xstrdup("none");
    add_finding(walk, "DefaultChanged", "the default changes from %s to %s", before, after);
}

static void compare(struct schema_walk *walk, const json_t *old, json_t *new);

static void compare_step(struct schema_walk *walk, const char *step, const json_t *old, json_t *new,
                         const json_t *new_parent)
{
    json_array_append_new(walk->steps, json_string(step));
    if (json_is_object(old) && json_is_object(new)) {
        compare(walk, old, new);
    } else if (json_is_object(new)) {
        vec_push(&walk->added, path_of(walk));
        compare_defaults(walk, NULL, json_object_get(new, "default"));
    } else if (json_is_object(old) && !json_object_get(new_parent, "additionalProperties") &&
               !json_is_true(json_object_get(new_parent, "x-kubernetes-preserve-unknown-fields"))) {
        json_object_set_new(add_finding(walk, "FieldRemoved", "the field is removed"), "steps",
                            json_copy(walk->steps));
    }
    json_array_remove(walk->steps, json_array_size(walk->steps) - 1);
}

static void compare(struct schema_walk *walk, const json_t *old, json_t *new)
{
    static const char preserve[] = "x-kubernetes-preserve-unknown-fields";
    AUTO_BUF struct buf tighter = { 0 }, looser = { 0 };
    if (json_equal(old, new))
        return;
    describe_tightening(&tighter, old, new);
    describe_tightening(&looser, new, old);
    if (tighter.size)
        json_object_update_new(
            add_finding(walk, "RuleTightened", "%s", buf_text(&tighter)),
            json_build("{s:o,s:O}", "steps", json_copy(walk->steps), "schema", new));
    if (looser.size)
        vec_push(&walk->loosened, path_of(walk));
    if (json_is_true(json_object_get(old, preserve)) &&
        !json_is_true(json_object_get(new, preserve)))
        add_finding(walk, "FieldRemoved",
                    "fields that the schema does not list are no longer kept");
    compare_defaults(walk, json_object_get(old, "default"), json_object_get(new, "default"));

    json_t *old_fields = json_object_get(old, "properties"), *field;
    json_t *new_fields = json_object_get(new, "properties");
    const char *name;
    json_object_foreach (old_fields, name, field)
        compare_step(walk, name, field, json_object_get(new_fields, name), new);
    json_object_foreach (new_fields, name, field)
        if (!json_object_get(old_fields, name))
            compare_step(walk, name, NULL, field, new);
    compare_step(walk, STEP_ITEMS, json_object_get(old, "items"), json_object_get(new, "items"),
                 new);
    compare_step(walk, STEP_VALUES, json_object_get(old, "additionalProperties"),
                 json_object_get(new, "additionalProperties"), new);
}

static void add_rollback_risk(const struct schema_walk *walk, struct vec *paths, const char *risk)
{
    AUTO_BUF struct buf names = { 0 };
    for (size_t i = 0; i < MIN(paths->count, MAX_NAMED_FIELDS); i++)
        buf_printf(&names, "%s%s", i ? ", " : "",
                   *(char *)paths->items[i] ? (char *)paths->items[i] : "the object");
    if (paths->count > MAX_NAMED_FIELDS)
        buf_printf(&names, " and %zu more", paths->count - MAX_NAMED_FIELDS);
    if (paths->count)
        add_finding(walk, "RollbackUnsafe", "%s: %s", risk, buf_text(&names));
    vec_free_all(paths);
}

static const json_t *version_named(const json_t *crd, const char *name)
{
    size_t index;
    json_t *version;
    json_array_foreach (json_at(crd, "spec.versions"), index, version)
        if (same(json_string_at(version, "name"), name))
            return version;
    return NULL;
}

static void compare_version(struct schema_walk *walk, const json_t *installed, const json_t *crd)
{
    const json_t *old = version_named(installed, walk->version),
                 *new = version_named(crd, walk->version);
    if (!new &&json_array_has(json_at(installed, "status.storedVersions"), walk->version)) {
        add_finding(walk, "Refused",
                    "the version is removed, but resources may be stored in it, so "
                    "the API server refuses the new CRD; migrate them first");
    } else if (json_is_true(json_object_get(old, "served")) &&
               !json_is_true(json_object_get(new, "served"))) {
        add_finding(walk, "VersionRemoved", "the version is no longer served");
    } else if (json_is_true(json_object_get(old, "served"))) {
        compare(walk, crd_schema(installed, walk->version), crd_schema(crd, walk->version));
        add_rollback_risk(walk, &walk->added, "restoring the old CRD would drop the new fields");
        add_rollback_risk(walk, &walk->loosened,
                          "the old CRD may reject what the new one allows in");
    }
}

void crd_diff(const json_t *installed, const json_t *crd, json_t *findings)
{
    json_auto_t *steps = json_array();
    struct schema_walk walk = { json_text_at(crd, "metadata.name"), NULL, findings,
                                .steps = steps };
    size_t index;
    json_t *version;
    if (!installed) {
        add_finding(&walk, "Added", "the CRD is new");
        return;
    }
    if (!json_equal(json_at(installed, "spec.scope"), json_at(crd, "spec.scope")))
        add_finding(&walk, "Refused", "the scope changes, which the API server refuses");
    json_array_foreach (json_at(installed, "spec.versions"), index, version) {
        walk.version = json_text_at(version, "name");
        compare_version(&walk, installed, crd);
    }
    json_array_foreach (json_at(crd, "spec.versions"), index, version) {
        walk.version = json_text_at(version, "name");
        if (json_is_true(json_object_get(version, "storage")) &&
            !version_named(installed, walk.version))
            add_finding(&walk, "RollbackUnsafe",
                        "resources will be stored in this version, which the "
                        "old CRD lacks, so that CRD cannot be restored");
    }
}
