#include "preview/model/overlay.h"

#include <inttypes.h>

#include "base/text.h"
#include "kube/object/edit.h"
#include "preview/model/diff.h"

struct overlay_kind {
    char *resource;
    struct map entries;
};

void overlay_free(struct overlay *overlay)
{
    VEC_FOREACH (struct overlay_entry *, entry, &overlay->entries) {
        free(entry->namespace);
        free(entry->name);
        free(entry->key);
        free(entry->current);
        free(entry->original);
        free(entry->problem);
    }
    MAP_FOREACH (struct overlay_kind *, kind, &overlay->kinds) {
        map_free(&kind->entries);
        free(kind->resource);
        free(kind);
    }
    vec_free_all(&overlay->entries);
    map_free(&overlay->kinds);
}

int64_t overlay_version(const struct overlay *overlay)
{
    return OVERLAY_FIRST_VERSION + overlay->changes;
}

const struct map *overlay_of_kind(const struct overlay *overlay, const char *resource)
{
    const struct overlay_kind *kind = map_get(&overlay->kinds, resource);
    return kind ? &kind->entries : NULL;
}

struct overlay_entry *overlay_find(const struct overlay *overlay, const char *resource,
                                   const char *namespace, const char *name)
{
    const struct map *entries = overlay_of_kind(overlay, resource);
    AUTO_FREE char *key = entries ? object_key(namespace, name) : NULL;
    return entries ? map_get(entries, key) : NULL;
}

struct overlay_entry *overlay_ensure(struct overlay *overlay, const char *resource,
                                     const char *namespace, const char *name)
{
    struct overlay_entry *entry = overlay_find(overlay, resource, namespace, name);
    if (entry)
        return entry;
    struct overlay_kind *kind = map_get(&overlay->kinds, resource);
    if (!kind) {
        kind = NEW(struct overlay_kind);
        kind->resource = xstrdup(resource);
        map_put(&overlay->kinds, kind->resource, kind);
    }
    entry = NEW(struct overlay_entry);
    *entry = (struct overlay_entry){ .resource = kind->resource,
                                     .namespace = xstrdup(or_empty(namespace)),
                                     .name = xstrdup(name),
                                     .key = object_key(namespace, name) };
    map_put(&kind->entries, entry->key, entry);
    vec_push(&overlay->entries, entry);
    return entry;
}

bool overlay_overrides(const struct overlay_entry *entry)
{
    return entry && entry->current && !entry->withheld;
}

bool overlay_is_created(const struct overlay_entry *entry)
{
    return overlay_overrides(entry) && !entry->deleted && (!entry->stored || entry->stored_deleted);
}

static void replace_text(struct overlay *overlay, struct overlay_entry *entry, struct span object)
{
    overlay->changes++;
    entry->version = overlay_version(overlay);
    AUTO_FREE char *version = format("%" PRId64, entry->version);
    AUTO_BUF struct buf text = { 0 };
    buf_add_edited_json(&text, object, &(struct meta_edit){ .version = version });
    set_string(&entry->current, buf_text(&text));
}

void overlay_set(struct overlay *overlay, struct overlay_entry *entry, struct span object)
{
    bool added = entry->deleted || (!entry->current && !entry->stored);
    replace_text(overlay, entry, object);
    entry->deleted = false;
    if (added)
        entry->added_version = entry->version;
}

void overlay_delete(struct overlay *overlay, struct overlay_entry *entry, struct span object)
{
    replace_text(overlay, entry, object);
    entry->deleted = true;
    entry->stored_deleted = entry->stored;
}

static void copy_member(json_t *to, const json_t *from, const char *name)
{
    if (json_object_get(from, name))
        json_object_set_new(to, name, json_deep_copy(json_object_get(from, name)));
    else
        json_object_del(to, name);
}

static bool same_status(const json_t *first, const json_t *second)
{
    const json_t *a = json_object_get(first, "status"), *b = json_object_get(second, "status");
    return a == b || json_equal(a, b);
}

static bool same_spec(const json_t *first, const json_t *second)
{
    json_auto_t *a = must(json_copy((json_t *)first)), *b = must(json_copy((json_t *)second));
    json_object_del(a, "metadata");
    json_object_del(b, "metadata");
    return diff_is_empty(a, b);
}

json_t *overlay_next_state(const json_t *current, const json_t *stored, const json_t *wanted,
                           const json_t *result, bool status_only)
{
    static const char *const kept[] = { "uid", "creationTimestamp", "resourceVersion",
                                        "generation" };
    json_t *next = must(json_deep_copy(status_only ? current : result));
    if (status_only) {
        copy_member(next, result, "status");
        return next;
    }
    /* For a kind with a status subresource the server ignores the status of a write. Its reply then
     * has the stored status, and not the one that the overlay has. */
    bool took_status = stored ? !same_status(result, stored) : false;
    if (!took_status && !(wanted && same_status(result, wanted)))
        copy_member(next, current, "status");

    json_t *metadata = json_ensure_object(next, "metadata");
    for (size_t i = 0; i < COUNT(kept); i++)
        copy_member(metadata, json_object_get(current, "metadata"), kept[i]);
    int64_t generation = json_integer_at(metadata, "generation");
    if (generation && !same_spec(current, next))
        json_object_set_new(metadata, "generation", json_integer(generation + 1));
    return next;
}
