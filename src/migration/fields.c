#include "migration/fields.h"

#include "base/scan.h"
#include "base/text.h"

#define EVERY_ITEM "[]"

enum action { REWRITE_GROUP, DROP, RENAME };

struct rule {
    const struct migration_spec *spec;
    enum action action;
    const char *from, *to; /* whole paths; `to` is only for RENAME */
    bool in_set;           /* the text is a fieldsV1, whose keys are "f:NAME" and "k:ITEM" */
    char **problem;
};

/* A path is a row of steps, each ".NAME" or "[]". Returns the length of the first. */
static size_t step_length(const char *path)
{
    return *path == '[' ? strlen(EVERY_ITEM) : 1 + strcspn(path + 1, ".[");
}

static char *key_of_step(const struct rule *rule, const char *path)
{
    return format("%s%.*s", rule->in_set ? "f:" : "", (int)step_length(path) - 1, path + 1);
}

static void report(const struct rule *rule, const char *why)
{
    if (rule->problem && !*rule->problem)
        *rule->problem =
            format("spec.fields cannot rename %s to %s: %s", rule->from, rule->to, why);
}

static bool is_absent(struct span value)
{
    return !value.data || span_is(value, "null");
}

/* Appends `holder` with `value` at a path that has no EVERY_ITEM, and creates the objects on the
 * way. */
static void add_with(struct buf *out, const struct rule *rule, struct span holder, const char *path,
                     struct span value)
{
    if (!*path) {
        if (!is_absent(holder) &&
            (holder.size != value.size || memcmp(holder.data, value.data, value.size) != 0))
            report(rule, "that field has another value already");
        buf_add_span(out, value);
        return;
    }
    if (!is_absent(holder) && !scan_is_object(holder))
        report(rule, "a field on the way there is not an object");
    AUTO_FREE char *key = key_of_step(rule, path);
    AUTO_BUF struct buf inner = { 0 };
    add_with(&inner, rule, scan_get(holder, key), path + step_length(path), value);
    buf_add_json_with(out, holder, key, buf_span(&inner));
}

/* Appends `holder` without the value at a path that has no EVERY_ITEM, and returns that value. An
 * object that is left empty goes too, since the new schema may not have it. */
static struct span add_without(struct buf *out, const struct rule *rule, struct span holder,
                               const char *path)
{
    AUTO_FREE char *key = key_of_step(rule, path);
    const char *rest = path + step_length(path);
    struct span value = scan_get(holder, key);
    AUTO_BUF struct buf inner = { 0 };
    if (*rest && value.data)
        value = add_without(&inner, rule, value, rest);
    if (!value.data)
        buf_add_span(out, holder);
    else
        buf_add_json_with(out, holder, key,
                          inner.size > strlen("{}") ? buf_span(&inner) : span_of(NULL));
    return value;
}

/* True for v1, v2beta1 and the like. */
static bool is_version(const char *text)
{
    static const char digits[] = "0123456789";
    size_t major = *text == 'v' ? strspn(text + 1, digits) : 0;
    if (!major)
        return false;
    const char *rest = text + 1 + major;
    const char *minor = after_prefix(rest, *rest == 'a' ? "alpha" : "beta");
    return !*rest || (minor && *minor && !minor[strspn(minor, digits)]);
}

static void add_rewritten(struct buf *out, const struct migration_spec *spec, struct span value)
{
    AUTO_FREE char *text = scan_dup(value);
    AUTO_FREE char *old = xstrndup(or_empty(text), strcspn(or_empty(text), "/"));
    const json_t *groups = json_at(spec->fields, "groups");
    const char *new = json_object_size(groups) ? json_string_value(json_object_get(groups, old))
                      : same(old, spec->from.group) ? spec->to.group
                                                    : NULL;
    if (!text || !new) {
        buf_add_span(out, value);
        return;
    }
    const char *rest = text + strlen(old);
    AUTO_FREE char *rewritten = *rest && is_version(rest + 1) && same(new, spec->to.group)
                                    ? format("%s/%s", new, spec->to.version)
                                    : format("%s%s", new, rest);
    buf_add_json_string(out, span_of(rewritten));
}

static void add_converted(struct buf *out, const struct rule *rule, struct span value,
                          size_t offset);

static void add_each_item(struct buf *out, const struct rule *rule, struct span list, size_t offset)
{
    AUTO_BUF struct buf items = { 0 };
    for (struct scan it = rule->in_set ? scan_object(list) : scan_array(list); scan_next(&it);) {
        buf_separate(&items, ",");
        if (rule->in_set)
            buf_printf(&items, "%.*s:", SPAN_ARG(it.key));
        add_converted(&items, rule, it.value, offset);
    }
    if (items.size)
        buf_printf(out, rule->in_set ? "{%s}" : "[%s]", buf_text(&items));
    else
        buf_add_span(out, list);
}

/* Appends `value`, which the first `offset` characters of the rule's paths lead to. */
static void add_converted(struct buf *out, const struct rule *rule, struct span value,
                          size_t offset)
{
    const char *from = rule->from + offset, *to = rule->to ? rule->to + offset : from;
    if (!*from) {
        add_rewritten(out, rule->spec, value);
        return;
    }
    size_t length = step_length(from);
    if (*from == '[') {
        add_each_item(out, rule, value, offset + length);
        return;
    }
    AUTO_FREE char *key = key_of_step(rule, from);
    AUTO_BUF struct buf inner = { 0 };
    bool shared_step =
        step_length(to) == length && strncmp(from, to, length) == 0 && from[length] && to[length];
    if (!scan_get(value, key).data) {
        buf_add_span(out, value);
    } else if (shared_step || rule->action == REWRITE_GROUP) {
        add_converted(&inner, rule, scan_get(value, key), offset + length);
        buf_add_json_with(out, value, key, buf_span(&inner));
    } else {
        struct span moved = add_without(&inner, rule, value, from);
        if (rule->action == RENAME && moved.data)
            add_with(out, rule, buf_span(&inner), to, moved);
        else
            buf_add_span(out, buf_span(&inner));
    }
}

bool path_is_within(const char *path, const char *outer)
{
    const char *rest = after_prefix(path, outer);
    return rest && strchr(".[", *rest);
}

/* Returns the length of a path up to its last EVERY_ITEM. */
static size_t list_length(const char *path)
{
    return strrchr(path, ']') ? (size_t)(strrchr(path, ']') - path) + 1 : 0;
}

/* No rename may depend on another, so that their order does not matter. */
static const char *why_not_valid(const struct rule *rule)
{
    size_t length = list_length(rule->from);
    const char *from;
    json_t *to;
    if (list_length(rule->to) != length || strncmp(rule->from, rule->to, length) != 0)
        return "a field cannot move into or out of a list";
    json_object_foreach (json_at(rule->spec->fields, "rename"), from, to)
        if (!same(from, rule->from) &&
            (path_is_within(rule->to, from) || path_is_within(from, rule->to) ||
             path_is_within(rule->from, from)))
            return "another rename moves that field, or a field around it";
    return NULL;
}

/* The CRD cannot check the keys of `rename`. Metadata has its own rules, in copy.h. */
static bool check_path(const struct rule *rule, const char *path)
{
    bool valid = *path == '.' && !has_suffix(path, EVERY_ITEM) &&
                 !path_is_within(path, ".metadata") && !path_is_within(path, ".apiVersion") &&
                 !path_is_within(path, ".kind");
    for (const char *step = path; valid && *step; step += valid ? step_length(step) : 0)
        valid = after_prefix(step, EVERY_ITEM) || (*step == '.' && step_length(step) > 1);
    if (!valid && rule->problem && !*rule->problem)
        *rule->problem = format("spec.fields: \"%.256s\" is not the path of a field outside the "
                                "metadata, such as .spec.solvers[].name",
                                path);
    return valid;
}

static void apply(const struct rule *rule, char **text)
{
    if (!check_path(rule, rule->from) || (rule->to && !check_path(rule, rule->to)))
        return;
    struct buf out = { 0 };
    add_converted(&out, rule, span_of(*text), 0);
    free(*text);
    *text = buf_take(&out);
}

static char *convert(struct rule rule, struct span object)
{
    static const char *const lists[] = { [REWRITE_GROUP] = "rewriteGroup", [DROP] = "drop" };
    char *text = xstrndup(or_empty(object.data), object.size);
    size_t index;
    json_t *path;
    for (rule.action = REWRITE_GROUP; rule.action < RENAME; rule.action++)
        json_array_foreach (json_at(rule.spec->fields, lists[rule.action]), index, path) {
            rule.from = or_empty(json_string_value(path));
            apply(&rule, &text);
        }
    json_object_foreach (json_at(rule.spec->fields, "rename"), rule.from, path) {
        rule.to = or_empty(json_string_value(path));
        const char *why = why_not_valid(&rule);
        if (why)
            report(&rule, why);
        else
            apply(&rule, &text);
    }
    return text;
}

char *fields_convert(const struct migration_spec *spec, struct span object, char **ret_problem)
{
    return convert((struct rule){ .spec = spec, .problem = ret_problem }, object);
}

json_t *fields_convert_set(const struct migration_spec *spec, const json_t *set)
{
    AUTO_FREE char *before = json_text(set);
    AUTO_FREE char *after = convert((struct rule){ .spec = spec, .in_set = true }, span_of(before));
    return json_parse(span_of(after));
}
