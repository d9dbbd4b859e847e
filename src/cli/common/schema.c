#include "cli/common/schema.h"

#include <math.h>
#include <regex.h>

#include "base/text.h"
#include "cli/common/deploy.h"
#include "cli/framework/suggest.h"
#include "yaml/yaml.h"

static json_t *schema_of(const char *part)
{
    AUTO_FREE char *path = format("crds/%s.yaml", part);
    struct error ignored;
    json_auto_t *crd = yaml_read(span_of(deploy_find(path)->text), path, &ignored);
    return json_incref(
        json_at(json_array_get(json_at(crd, "spec.versions"), 0), "schema.openAPIV3Schema"));
}

static void add_defaults(json_t *value, const json_t *schema)
{
    const char *name;
    json_t *property;
    for (size_t i = 0; i < json_array_size(value); i++)
        add_defaults(json_array_get(value, i), json_at(schema, "items"));
    json_object_foreach (json_at(schema, "properties"), name, property) {
        if (!json_object_get(value, name) && json_at(property, "default"))
            json_object_set_new(value, name, json_deep_copy(json_at(property, "default")));
        if (json_object_get(value, name))
            add_defaults(json_object_get(value, name), property);
    }
}

void schema_add_defaults(const char *part, json_t *object)
{
    json_auto_t *schema = schema_of(part);
    add_defaults(object, schema);
}

static bool matches(const char *pattern, const char *text)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        /* A pattern that POSIX cannot compile is left for the API server to check. */
        return true;
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static int check_string(const char *text, const json_t *schema, struct error *err)
{
    const char *pattern = json_string_at(schema, "pattern");
    AUTO_STRINGS struct vec choices = { 0 };
    json_t *item;
    size_t index;
    json_array_foreach (json_at(schema, "enum"), index, item)
        strings_add(&choices, json_string_value(item));
    AUTO_FREE char *list = strings_join(&choices, ", ");
    if (choices.count && !strings_have(&choices, text))
        return fail(err, "choose from %s", list);
    if (!*text && json_integer_at(schema, "minLength"))
        return fail(err, "the value may not be empty");
    if (pattern && !matches(pattern, text))
        return fail(err, "the value must match the regular expression %s", pattern);
    json_array_foreach (json_at(schema, "x-kubernetes-validations"), index, item) {
        const char *rest = after_prefix(json_string_at(item, "rule"), "self.matches('");
        AUTO_FREE char *quoted = rest ? xstrndup(rest, strcspn(rest, "'")) : NULL;
        if (quoted && !matches(quoted, text))
            return fail(err, "%s", json_string_at(item, "message"));
    }
    return 0;
}

static int unknown_field(const char *name, const json_t *schema, struct error *err)
{
    struct suggestion suggestion = { .typed = name };
    const char *known;
    json_t *unused;
    json_object_foreach (json_at(schema, "properties"), known, unused)
        suggest(&suggestion, known);
    return suggestion.best ? fail(err, "unknown field; did you mean \"%s\"?", suggestion.best)
                           : fail(err, "unknown field; remove it");
}

/* A number such as 10.0 counts as an integer, as it does for the API server. */
static bool is_whole(const json_t *value)
{
    return json_is_number(value) && trunc(json_number_value(value)) == json_number_value(value);
}

static const char *type_of(const json_t *value)
{
    return json_is_object(value)    ? "object"
           : json_is_array(value)   ? "array"
           : json_is_string(value)  ? "string"
           : json_is_boolean(value) ? "boolean"
           : is_whole(value)        ? "integer"
                                    : "number";
}

/* Validates `value` recursively. Removes null members, as the API server does. */
static int check(json_t *value, const json_t *schema, struct buf *path, struct error *err)
{
    const char *type = json_string_at(schema, "type"), *name;
    size_t length = path->size, index;
    json_t *member;
    void *next;
    if (type && !same(type, type_of(value)))
        return fail(err, "the value must be of type %s%s", type,
                    same(type, "string") ? "; put it in quotes" : "");
    if (json_is_string(value))
        return check_string(json_string_value(value), schema, err);
    json_array_foreach (value, index, member) {
        buf_printf(path, ".%zu", index);
        if (check(member, json_at(schema, "items"), path, err) < 0)
            return -1;
        buf_truncate(path, length);
    }
    json_object_foreach_safe (value, next, name, member) {
        const json_t *inner = json_object_get(json_at(schema, "properties"), name);
        inner = inner ? inner : json_at(schema, "additionalProperties");
        buf_printf(path, ".%s", name);
        if (!inner)
            return unknown_field(name, schema, err);
        if (json_is_null(member))
            json_object_del(value, name);
        else if (check(member, inner, path, err) < 0)
            return -1;
        buf_truncate(path, length);
    }
    json_array_foreach (json_at(schema, "required"), index, member)
        if (!json_object_get(value, json_string_value(member)))
            return fail(err, "the required field \"%s\" is missing", json_string_value(member));
    return 0;
}

int schema_check(const char *part, const json_t *object, struct buf *path, struct error *err)
{
    json_auto_t *schema = schema_of(part);
    if (!json_at(object, "spec"))
        return fail(err, "the object has no spec");
    buf_add_text(path, ".spec");
    return check(json_at(object, "spec"), json_at(schema, "properties.spec"), path, err);
}
