#include "preview/model/diff.h"

#include "base/text.h"
#include "preview/model/patch.h"

struct comparison {
    struct buf path;
    json_t *fields;
    bool secret;
};

static bool is_ignored(const char *path)
{
    static const char *const paths[] = {
        ".apiVersion",
        ".kind",
        ".status",
        ".metadata.resourceVersion",
        ".metadata.generation",
        ".metadata.uid",
        ".metadata.creationTimestamp",
        ".metadata.managedFields",
        /* The Deployment controller puts this back when an update drops it. */
        ".metadata.annotations['deployment.kubernetes.io/revision']",
    };
    for (size_t i = 0; i < COUNT(paths); i++)
        if (same(path, paths[i]))
            return true;
    return false;
}

static void add_field(struct comparison *comparison, const json_t *before, const json_t *after)
{
    const char *path = buf_text(&comparison->path);
    json_auto_t *hidden = comparison->secret && !after_prefix(path, ".metadata.labels")
                              ? json_string(HIDDEN_VALUE)
                              : NULL;
    json_array_append_new(comparison->fields,
                          json_build("{s:s,s:O*,s:O*}", "path", path, "before",
                                     before && hidden ? hidden : before, "after",
                                     after && hidden ? hidden : after));
}

static void compare(struct comparison *comparison, const json_t *before, const json_t *after);

static void compare_member(struct comparison *comparison, const char *name, const json_t *before,
                           const json_t *after)
{
    size_t length = comparison->path.size;
    if (strpbrk(name, "./[ "))
        buf_printf(&comparison->path, "['%s']", name);
    else
        buf_printf(&comparison->path, ".%s", name);
    if (!is_ignored(buf_text(&comparison->path)))
        compare(comparison, json_object_get(before, name), json_object_get(after, name));
    buf_truncate(&comparison->path, length);
}

static void compare_entry(struct comparison *comparison, const char *key, const json_t *before,
                          const json_t *after)
{
    size_t length = comparison->path.size;
    const json_t *id = json_object_get(before ? before : after, key);
    AUTO_FREE char *text =
        json_is_string(id) ? xstrdup(json_string_value(id)) : must(json_dumps(id, JSON_ENCODE_ANY));
    buf_printf(&comparison->path, "[%s=%s]", key, text);
    if (before && after)
        compare(comparison, before, after);
    else
        add_field(comparison, before, after);
    buf_truncate(&comparison->path, length);
}

static void compare_lists(struct comparison *comparison, const char *key, const json_t *before,
                          const json_t *after)
{
    size_t found = json_array_size(comparison->fields), index;
    json_t *entry;
    json_array_foreach (before, index, entry)
        compare_entry(comparison, key, entry, json_array_get(after, list_find(after, key, entry)));
    json_array_foreach (after, index, entry)
        if (list_find(before, key, entry) == json_array_size(before))
            compare_entry(comparison, key, NULL, entry);
    /* Only the order has changed. That is enough to restart the pods of a template. */
    if (json_array_size(comparison->fields) == found)
        add_field(comparison, before, after);
}

static void compare(struct comparison *comparison, const json_t *before, const json_t *after)
{
    const char *name, *key;
    json_t *value;
    before = json_is_null(before) ? NULL : before;
    after = json_is_null(after) ? NULL : after;
    if (before == after || json_equal(before, after))
        return;
    if ((!before || json_is_object(before)) && (!after || json_is_object(after))) {
        json_object_foreach ((json_t *)before, name, value)
            compare_member(comparison, name, before, after);
        json_object_foreach ((json_t *)after, name, value)
            if (!json_object_get(before, name))
                compare_member(comparison, name, before, after);
        /* An empty map can have a meaning, as in `emptyDir: {}`, except in metadata. */
        if (!json_object_size(before) && !json_object_size(after) &&
            !strstr(buf_text(&comparison->path), ".metadata"))
            add_field(comparison, before, after);
    } else if (!comparison->secret && (key = list_merge_key(before, after))) {
        compare_lists(comparison, key, before, after);
    } else {
        add_field(comparison, before, after);
    }
}

json_t *diff_objects(const json_t *before, const json_t *after, bool secret)
{
    struct comparison comparison = { .fields = json_array(), .secret = secret };
    compare(&comparison, before, after);
    buf_free(&comparison.path);
    return comparison.fields;
}

bool diff_is_empty(const json_t *before, const json_t *after)
{
    json_auto_t *fields = diff_objects(before, after, false);
    return !json_array_size(fields);
}
