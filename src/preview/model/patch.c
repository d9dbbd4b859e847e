#include "preview/model/patch.h"

#include "base/text.h"

size_t list_find(const json_t *list, const char *key, const json_t *entry)
{
    size_t index = 0;
    while (
        index < json_array_size(list) &&
        !json_equal(json_object_get(json_array_get(list, index), key), json_object_get(entry, key)))
        index++;
    return index;
}

static bool identifies_entries(const json_t *list, const char *key)
{
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (list_find(list, key, entry) != index)
            return false;
    return true;
}

const char *list_merge_key(const json_t *first, const json_t *second)
{
    static const char *const keys[] = { "uid",  "mountPath", "name", "containerPort",
                                        "port", "type",      "ip" };
    /* Looking for a key takes quadratic time. */
    static const size_t longest = 1000;
    if (!json_is_array(first) || !json_is_array(second) ||
        MAX(json_array_size(first), json_array_size(second)) > longest)
        return NULL;
    for (size_t i = 0; i < COUNT(keys); i++)
        if (identifies_entries(first, keys[i]) && identifies_entries(second, keys[i]))
            return keys[i];
    return NULL;
}

static json_t *merge(const json_t *target, const json_t *patch, bool strategic);

static bool has_directive(const json_t *patch, const char *directive)
{
    return same(json_string_value(json_object_get(patch, "$patch")), directive);
}

static json_t *merge_lists(const json_t *target, const json_t *patch, const char *key)
{
    json_t *result = must(json_deep_copy(target)), *entry;
    size_t index;
    json_array_foreach (patch, index, entry) {
        size_t at = list_find(result, key, entry);
        if (has_directive(entry, "delete"))
            json_array_remove(result, at);
        else if (at == json_array_size(result))
            json_array_append_new(result, merge(NULL, entry, true));
        else
            json_array_set_new(result, at, merge(json_array_get(result, at), entry, true));
    }
    return result;
}

static json_t *merge(const json_t *target, const json_t *patch, bool strategic)
{
    const char *key = strategic && json_array_size(patch) ? list_merge_key(target, patch) : NULL;
    if (key)
        return merge_lists(target, patch, key);
    if (!json_is_object(patch))
        return must(json_deep_copy(patch));
    bool keep = json_is_object(target) && !(strategic && has_directive(patch, "replace"));
    json_t *result = keep ? must(json_deep_copy(target)) : json_object(), *value;
    const char *name;
    json_object_foreach ((json_t *)patch, name, value) {
        if (strategic && *name == '$')
            continue;
        if (json_is_null(value) || (strategic && has_directive(value, "delete")))
            json_object_del(result, name);
        else
            json_object_set_new(result, name,
                                merge(json_object_get(result, name), value, strategic));
    }
    return result;
}

json_t *patch_merge(const json_t *target, const json_t *patch)
{
    return merge(target, patch, false);
}

json_t *patch_strategic(const json_t *target, const json_t *patch)
{
    return merge(target, patch, true);
}

json_t *patch_between(const json_t *from, const json_t *to)
{
    json_t *patch = json_object(), *value;
    const char *name;
    json_object_foreach ((json_t *)from, name, value)
        if (!json_object_get(to, name))
            json_object_set_new(patch, name, json_null());
    json_object_foreach ((json_t *)to, name, value) {
        const json_t *old = json_object_get(from, name);
        if (!json_equal(old, value))
            json_object_set_new(patch, name,
                                json_is_object(old) && json_is_object(value)
                                    ? patch_between(old, value)
                                    : json_deep_copy(value));
    }
    return patch;
}

/* Where a JSON pointer leads: a member of an object, or an index of an array. */
struct pointer_target {
    json_t *parent; /* NULL if the pointer leads nowhere */
    struct buf name;
    size_t index;
};

static json_t *target_value(const struct pointer_target *target)
{
    return json_is_array(target->parent) ? json_array_get(target->parent, target->index)
                                         : json_object_get(target->parent, buf_text(&target->name));
}

static void follow_pointer(json_t *root, const char *pointer, struct pointer_target *target)
{
    json_t *value = root;
    target->parent = NULL;
    for (struct span rest = span_of(after_prefix(pointer, "/")), token;
         span_split(&rest, '/', &token); value = target_value(target)) {
        buf_truncate(&target->name, 0);
        for (size_t i = 0; i < token.size; i++) {
            char c = token.data[i];
            if (c == '~' && i + 1 < token.size)
                c = token.data[++i] == '1' ? '/' : '~';
            buf_add_char(&target->name, c);
        }
        int64_t index = (int64_t)json_array_size(value);
        bool valid = json_is_array(value) && (span_is(token, "-") || parse_integer(token, &index));
        target->parent = valid || json_is_object(value) ? value : NULL;
        target->index = (size_t)index;
    }
}

static bool remove_at(const struct pointer_target *target)
{
    return (json_is_array(target->parent)
                ? json_array_remove(target->parent, target->index)
                : json_object_del(target->parent, buf_text(&target->name))) == 0;
}

static bool add_at(const struct pointer_target *target, const json_t *value)
{
    json_t *copy = json_deep_copy(value);
    return (json_is_array(target->parent)
                ? json_array_insert_new(target->parent, target->index, copy)
                : json_object_set_new(target->parent, buf_text(&target->name), copy)) == 0;
}

static bool apply_operation(json_t *root, const json_t *operation, struct pointer_target *target)
{
    const char *verb = json_string_at(operation, "op");
    json_auto_t *value = json_incref(json_object_get(operation, "value"));
    if (same(verb, "move") || same(verb, "copy")) {
        follow_pointer(root, json_string_at(operation, "from"), target);
        json_decref(value);
        value = json_incref(target_value(target));
        if (!value || (same(verb, "move") && !remove_at(target)))
            return false;
        verb = "add";
    }
    follow_pointer(root, json_string_at(operation, "path"), target);
    if (same(verb, "test"))
        return target_value(target) ? json_equal(target_value(target), value) : json_is_null(value);
    if (same(verb, "remove"))
        return remove_at(target);
    /* The API server lets "replace" add a missing member to an object. */
    if (same(verb, "replace"))
        return (json_is_object(target->parent) || remove_at(target)) && add_at(target, value);
    return same(verb, "add") && add_at(target, value);
}

json_t *patch_operations(const json_t *target, const json_t *operations)
{
    json_t *result = must(json_deep_copy(target));
    struct pointer_target place = { 0 };
    for (size_t i = 0; result && i < json_array_size(operations); i++)
        if (!apply_operation(result, json_array_get(operations, i), &place))
            json_decref(take(&result));
    buf_free(&place.name);
    return result;
}
