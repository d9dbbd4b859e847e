#include "sidecar/policy/keys.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"

#define VERSION_POINTER "/metadata/resourceVersion"

/* Either metadata.labels or metadata.annotations, with Baton's keys in that map. */
struct key_map {
    const char *name, *pointer;
    const char *keys[EDIT_PAIRS];
    struct span live;
};

static void list_maps(const struct keys *keys, const struct meta *live, struct key_map maps[2])
{
    maps[0] = (struct key_map){
        "labels", "/metadata/labels", { keys->owner, keys->desired }, live->labels
    };
    maps[1] = (struct key_map){
        "annotations", "/metadata/annotations", { keys->claim }, live->annotations
    };
}

static struct meta_edit edit_setting(const struct keys *keys, const struct ownership_keys *marks)
{
    return (struct meta_edit){
        .labels = { { keys->owner, marks->owner }, { keys->desired, marks->desired } },
        .annotations = { { keys->claim, marks->claim } },
    };
}

bool buf_add_guarded_update(struct buf *out, const struct keys *keys, const struct body *update,
                            const struct ownership_keys *marks, int64_t version)
{
    char text[24];
    struct meta_edit edit = edit_setting(keys, marks);
    snprintf(text, sizeof text, "%" PRId64, version);
    edit.version = version && !update->meta.version ? text : NULL;
    buf_add_edited_body(out, update, &edit);
    return edit.version != NULL;
}

static bool is_hidden_key(const struct key_map *map, const char *key)
{
    return key && (same(key, map->keys[0]) || (map->keys[1] && same(key, map->keys[1])));
}

static void remove_keys(json_t *object, const struct key_map *map)
{
    for (size_t i = 0; i < EDIT_PAIRS && map->keys[i]; i++)
        json_object_del(object, map->keys[i]);
}

/* Returns the live map's entries that are Baton's keys if `hidden` is true, or else the other
 * entries. */
static json_t *live_entries(const struct key_map *map, bool hidden)
{
    json_t *entries = json_object();
    for (struct scan it = scan_object(map->live); scan_next(&it);) {
        AUTO_FREE char *key = scan_dup(it.key);
        if (is_hidden_key(map, key) == hidden)
            json_object_set_new(entries, key, json_parse(it.value));
    }
    return entries;
}

/* Merge patches */

static bool has_directive(struct span object)
{
    return scan_get(object, "$patch").data || scan_get(object, "$retainKeys").data;
}

static bool merge_endangers_keys(const struct body *patch)
{
    const struct meta *meta = &patch->meta;
    return has_directive(buf_span(&patch->bytes)) || has_directive(meta->whole) ||
           span_is(meta->labels, "null") || has_directive(meta->labels) ||
           span_is(meta->annotations, "null") || has_directive(meta->annotations);
}

static void guard_merged_map(json_t *metadata, const struct key_map *map)
{
    json_t *value = json_object_get(metadata, map->name);
    json_t *retained = json_object_get(metadata, "$retainKeys");
    bool dropped = retained && !json_array_has(retained, map->name);
    if (dropped)
        json_array_append_new(retained, json_string(map->name));
    /* A patch that removes the whole map becomes one that removes each key that the operator can
     * see. */
    if (dropped || json_is_null(value) || same(json_string_at(value, "$patch"), "delete")) {
        json_t *nulls = live_entries(map, false);
        for (void *at = json_object_iter(nulls); at; at = json_object_iter_next(nulls, at))
            json_object_iter_set_new(nulls, at, json_null());
        json_object_set_new(metadata, map->name, nulls);
    }
    /* Setting Baton's keys to their current values is harmless, and preserves them in a
     * "replace". */
    json_auto_t *hidden = live_entries(map, true);
    remove_keys(json_object_get(metadata, map->name), map);
    if (json_object_size(hidden))
        json_object_update(json_ensure_object(metadata, map->name), hidden);
    for (size_t i = 0; i < EDIT_PAIRS && map->keys[i]; i++)
        json_array_append_new(json_object_get(json_object_get(metadata, map->name), "$retainKeys"),
                              json_string(map->keys[i]));
}

static bool guard_merge(struct buf *out, const struct key_map maps[2], const struct body *patch,
                        int64_t version)
{
    json_auto_t *metadata = json_parse(patch->meta.whole);
    if (!json_is_object(metadata)) {
        /* A patch that replaces metadata with a non-object is sent unchanged. The API server
         * rejects it, because the object would have no name. */
        buf_add_span(out, buf_span(&patch->bytes));
        return false;
    }
    guard_merged_map(metadata, &maps[0]);
    guard_merged_map(metadata, &maps[1]);
    if (!patch->meta.version)
        json_object_set_new(metadata, "resourceVersion", json_sprintf("%" PRId64, version));
    AUTO_FREE char *text = json_text(metadata);
    buf_add_json_with(out, buf_span(&patch->bytes), "metadata", span_of(text));
    return !patch->meta.version;
}

/* JSON patches */

static char *key_pointer(const struct key_map *map, const char *key)
{
    size_t slash = strcspn(key, "/");
    return format("%s/%.*s~1%s", map->pointer, (int)slash, key, key + slash + 1);
}

static bool points_at_key(const struct key_map maps[2], const char *pointer)
{
    for (size_t m = 0; m < 2; m++) {
        for (size_t i = 0; i < EDIT_PAIRS && maps[m].keys[i]; i++) {
            AUTO_FREE char *hidden = key_pointer(&maps[m], maps[m].keys[i]);
            if (same(pointer, hidden))
                return true;
        }
    }
    return false;
}

static bool holds_map(const struct key_map *map, const char *pointer)
{
    return pointer && (!*pointer || same(pointer, "/metadata") || same(pointer, map->pointer));
}

static bool operations_endanger_keys(const struct key_map maps[2], struct span operations)
{
    for (struct scan it = scan_array(operations); scan_next(&it);) {
        AUTO_FREE char *path = scan_dup(scan_get(it.value, "path"));
        AUTO_FREE char *from = scan_dup(scan_get(it.value, "from"));
        if (holds_map(&maps[0], path) || holds_map(&maps[1], path) || holds_map(&maps[0], from) ||
            holds_map(&maps[1], from) || points_at_key(maps, path) || points_at_key(maps, from))
            return true;
    }
    return false;
}

/* Returns the part of an operation's value that sets metadata.`member`. The operation's path must
 * be that member, /metadata or the root. */
static struct span value_at(struct span operation, const char *path, const char *member)
{
    struct span value = scan_get(operation, "value");
    if (!*path)
        value = scan_get(value, "metadata");
    return !*path || same(path, "/metadata") ? scan_get(value, member) : value;
}

/* Returns whether the map exists after the operation. `there` says whether it existed before. */
static bool follow_map(const struct key_map *map, struct span operation, bool there)
{
    struct span op = scan_get(operation, "op");
    AUTO_FREE char *path = scan_dup(scan_get(operation, "path"));
    AUTO_FREE char *from = scan_dup(scan_get(operation, "from"));
    if (holds_map(map, path) && !scan_equals(op, "test"))
        return from ||
               (!scan_equals(op, "remove") && scan_is_object(value_at(operation, path, map->name)));
    return there && !(scan_equals(op, "move") && holds_map(map, from));
}

static bool sets_version(struct span operation)
{
    AUTO_FREE char *path = scan_dup(scan_get(operation, "path"));
    return path && (!*path || same(path, "/metadata") || same(path, VERSION_POINTER)) &&
           !scan_equals(scan_get(operation, "op"), "test") &&
           value_at(operation, path, "resourceVersion").size > strlen("null");
}

/* Appends a JSON patch operation. Steals `value`, which may be NULL. */
static void add_operation(struct buf *list, const char *op, const char *path, json_t *value)
{
    json_auto_t *operation = json_build("{s:s,s:s,s:o*}", "op", op, "path", path, "value", value);
    buf_separate(list, ",");
    buf_add_json(list, operation);
}

/* Appends operations that remove Baton's keys from the map. Returns whether the map still exists
 * afterwards, as it would in the operator's view. */
static bool add_hiding(struct buf *list, const struct key_map *map)
{
    json_auto_t *visible = live_entries(map, false);
    if (!json_object_size(visible)) {
        if (map->live.data)
            add_operation(list, "remove", map->pointer, NULL);
        return false;
    }
    for (size_t i = 0; i < EDIT_PAIRS && map->keys[i]; i++) {
        AUTO_FREE char *pointer = key_pointer(map, map->keys[i]);
        if (scan_get(map->live, map->keys[i]).data)
            add_operation(list, "remove", pointer, NULL);
    }
    return true;
}

static void add_restoring(struct buf *list, const struct key_map *map, bool there)
{
    if (!there)
        add_operation(list, "add", map->pointer, json_object());
    for (size_t i = 0; i < EDIT_PAIRS && map->keys[i]; i++) {
        AUTO_FREE char *pointer = key_pointer(map, map->keys[i]);
        json_t *value = json_parse(scan_get(map->live, map->keys[i]));
        /* The key is added before it is removed, so the removal succeeds whether or not the
         * operator set it. */
        add_operation(list, "add", pointer, value ? value : json_string(""));
        if (!value)
            add_operation(list, "remove", pointer, NULL);
    }
}

/* Wraps the operator's operations so that they run on the object as the operator sees it. The same
 * patch removes Baton's keys before them, and restores the keys after them. */
static bool guard_operations(struct buf *out, const struct key_map maps[2], struct span operations,
                             int64_t version)
{
    AUTO_BUF struct buf list = { 0 };
    bool there[2], conditional = false;
    for (size_t m = 0; m < 2; m++)
        there[m] = add_hiding(&list, &maps[m]);
    for (struct scan it = scan_array(operations); scan_next(&it);) {
        buf_separate(&list, ",");
        buf_add_span(&list, it.value);
        conditional |= sets_version(it.value);
        for (size_t m = 0; m < 2; m++)
            there[m] = follow_map(&maps[m], it.value, there[m]);
    }
    for (size_t m = 0; m < 2; m++)
        add_restoring(&list, &maps[m], there[m]);
    if (!conditional)
        add_operation(&list, "add", VERSION_POINTER, json_sprintf("%" PRId64, version));
    buf_printf(out, "[%s]", buf_text(&list));
    return !conditional;
}

bool patch_endangers_keys(const struct keys *keys, const struct body *patch)
{
    struct key_map maps[2];
    list_maps(keys, &(struct meta){ 0 }, maps);
    if (patch->form == BODY_JSON_PATCH)
        return operations_endanger_keys(maps, buf_span(&patch->bytes));
    return patch->form == BODY_MERGE_PATCH && merge_endangers_keys(patch);
}

bool buf_add_guarded_patch(struct buf *out, const struct keys *keys, const struct body *patch,
                           const struct meta *live)
{
    struct key_map maps[2];
    struct span bytes = buf_span(&patch->bytes);
    list_maps(keys, live, maps);
    if (patch_endangers_keys(keys, patch))
        return patch->form == BODY_JSON_PATCH ? guard_operations(out, maps, bytes, live->version)
                                              : guard_merge(out, maps, patch, live->version);
    if (patch->form == BODY_JSON_PATCH)
        buf_add_span(out, bytes);
    else
        buf_add_without_keys(out, keys, bytes);
    return false;
}
