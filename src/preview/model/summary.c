#include "preview/model/summary.h"

#include <ctype.h>

#include "base/text.h"
#include "preview/model/verdict.h"

#define MAX_FIELDS 4

static void add_without_owner(struct buf *out, const char *text, const char *owner)
{
    size_t length = strlen(or_empty(owner));
    for (const char *at = text; *at;) {
        if (length && after_prefix(at, owner) && (at == text || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[length])) {
            buf_add_text(out, "NAME");
            at += length;
        } else {
            buf_add_char(out, *at++);
        }
    }
}

/* Returns the tag of `image` if `other` is of the same repository, and otherwise all of it. */
static const char *image_difference(const char *image, const char *other)
{
    AUTO_FREE char *without_digest = xstrndup(image, strcspn(image, "@"));
    const char *colon = strrchr(without_digest, ':');
    size_t length = colon && !strchr(colon, '/') ? (size_t)(colon - without_digest) + 1 : 0;
    return strncmp(image, other, length) == 0 ? image + length : image;
}

static bool is_image_change(const json_t *field)
{
    return has_suffix(json_text_at(field, "path"), ".image") && json_string_at(field, "before") &&
           json_string_at(field, "after");
}

/* Only images and replica counts are given with their values. Other values, such as hashes, often
 * differ for each resource, which would put each in a group of its own. */
static char *field_summary(const json_t *field)
{
    const char *path = json_text_at(field, "path");
    const char *before = json_string_at(field, "before"), *after = json_string_at(field, "after");
    if (is_image_change(field))
        return format("image %s to %s", image_difference(before, after),
                      image_difference(after, before));
    if (same(path, ".spec.replicas"))
        return format("replicas %lld to %lld", (long long)json_integer_at(field, "before"),
                      (long long)json_integer_at(field, "after"));
    const char *in_pod = after_prefix(path, ".spec.template.spec");
    return format("%s%s", (in_pod ? in_pod : path) + 1,
                  !json_object_get(field, "before")  ? " added"
                  : !json_object_get(field, "after") ? " removed"
                                                     : "");
}

static void add_fields(struct buf *out, const json_t *fields)
{
    AUTO_STRINGS struct vec texts = { 0 };
    size_t index;
    json_t *field;
    for (int images = 1; images >= 0; images--)
        json_array_foreach (fields, index, field) {
            AUTO_FREE char *text = is_image_change(field) == images ? field_summary(field) : NULL;
            if (text && texts.count <= MAX_FIELDS)
                strings_add(&texts, text);
        }
    for (size_t i = 0; i < texts.count; i++)
        buf_printf(out, "%s%s", i ? ", " : ": ",
                   i < MAX_FIELDS ? (const char *)texts.items[i] : "and more");
}

char *change_summary(const json_t *change, const char *owner)
{
    AUTO_BUF struct buf text = { 0 };
    struct buf line = { 0 };
    const char *action = json_text_at(change, "action");
    if (same(action, "fail")) {
        add_without_owner(&line, json_text_at(change, "error"), owner);
        return buf_take(&line);
    }
    buf_printf(&line, "%s %s ", action, json_text_at(change, "resource"));
    if (!owner && *json_text_at(change, "namespace"))
        buf_printf(&text, "%s/", json_text_at(change, "namespace"));
    buf_add_text(&text, json_text_at(change, "name"));
    add_fields(&text, json_object_get(change, "fields"));
    add_without_owner(&line, buf_text(&text), owner);
    return buf_take(&line);
}

/* Adds one line for all updates that restart nothing and change the same fields, as when a version
 * writes its number on every child. `updates` has arrays of changes, by the text of their fields.
 */
static void add_merged_updates(struct vec *lines, json_t *updates, const char *owner)
{
    const char *fields;
    json_t *changes, *change;
    size_t index;
    json_object_foreach (updates, fields, changes) {
        AUTO_STRINGS struct vec names = { 0 };
        json_array_foreach (changes, index, change)
            strings_add(&names, json_text_at(change, "resource"));
        strings_sort(&names);
        AUTO_FREE char *list = strings_join(&names, ", ");
        struct buf line = { 0 };
        buf_printf(&line, "update %s", list);
        add_without_owner(&line, fields, owner);
        vec_push(lines, buf_take(&line));
    }
}

/* The changes that decide the verdict come first. */
static json_t *resource_summary(const json_t *resource)
{
    AUTO_STRINGS struct vec major = { 0 }, minor = { 0 };
    AUTO_BUF struct buf reason = { 0 };
    json_auto_t *updates = json_object();
    const char *name = json_string_at(resource, "name");
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(resource, "changes"), index, change) {
        bool is_minor = preview_verdict_named(json_string_at(change, "verdict")) == VERDICT_CHANGES;
        AUTO_BUF struct buf fields = { 0 };
        AUTO_FREE char *line = change_summary(change, name);
        add_fields(&fields, json_object_get(change, "fields"));
        if (is_minor && same(json_string_at(change, "action"), "update"))
            json_array_append(json_ensure_array(updates, buf_text(&fields)), change);
        else
            strings_add(is_minor ? &minor : &major, line);
    }
    add_merged_updates(&minor, updates, name);
    strings_sort(&major);
    strings_sort(&minor);
    add_without_owner(&reason, json_text_at(resource, "reason"), name);
    json_t *summary = json_array();
    if (reason.size && !strings_have(&major, reason.data))
        json_array_append_new(summary, json_printable(reason.data));
    VEC_FOREACH (const char *, line, &major)
        json_array_append_new(summary, json_printable(line));
    VEC_FOREACH (const char *, line, &minor)
        json_array_append_new(summary, json_printable(line));
    return summary;
}

static int compare_groups(const void *first, const void *second)
{
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
    const json_t *in_a = json_object_get(a, "resources"), *in_b = json_object_get(b, "resources");
    int order = (int)preview_verdict_named(json_string_at(b, "verdict")) -
                (int)preview_verdict_named(json_string_at(a, "verdict"));
    if (!order)
        order = (int)json_array_size(in_b) - (int)json_array_size(in_a);
    return order ? order
                 : (int)(json_integer_value(json_array_get(in_a, 0)) -
                         json_integer_value(json_array_get(in_b, 0)));
}

json_t *result_groups(const json_t *resources)
{
    json_auto_t *by_text = json_object();
    AUTO(vec_free) struct vec groups = { 0 };
    size_t index;
    json_t *resource;
    json_array_foreach (resources, index, resource) {
        json_auto_t *group =
            json_build("{s:O,s:o}", "verdict", json_object_get(resource, "verdict"), "summary",
                       resource_summary(resource));
        AUTO_FREE char *text = json_text(group);
        if (!json_object_get(by_text, text)) {
            json_object_set(by_text, text, group);
            vec_push(&groups, group);
        }
        json_array_append_new(json_ensure_array(json_object_get(by_text, text), "resources"),
                              json_integer((json_int_t)index));
    }
    vec_sort(&groups, compare_groups);
    json_t *sorted = json_array();
    VEC_FOREACH (json_t *, group, &groups)
        json_array_append(sorted, group);
    return sorted;
}

json_t *result_unchanged(const json_t *result)
{
    json_t *unchanged = json_array(), *resource;
    size_t index;
    json_array_foreach (json_at(result, "resources"), index, resource)
        if (!json_at(result, "failure") &&
            preview_verdict_named(json_string_at(resource, "verdict")) == VERDICT_UNCHANGED)
            json_array_append_new(unchanged,
                                  json_sprintf("%s:%lld", json_text_at(resource, "uid"),
                                               (long long)json_integer_at(resource, "generation")));
    return unchanged;
}
