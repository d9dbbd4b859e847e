#include "kube/discovery/catalog.h"

#include <ctype.h>
#include <strings.h>

#include "base/scan.h"
#include "base/text.h"

#define MAX_NAME 256

struct api_resource {
    struct kind kind;
    char *key;
    const char *singular;
    bool collectable;
    struct vec short_names;
};

static const char *intern(struct catalog *catalog, const char *text)
{
    char *kept = map_get(&catalog->strings, text);
    if (!kept) {
        kept = xstrdup(text);
        map_put(&catalog->strings, kept, kept);
    }
    return kept;
}

/* Reads a string field whose name differs between the aggregated and the legacy discovery
 * format. */
static const char *read_name(struct catalog *catalog, struct span item, const char *aggregated,
                             const char *legacy)
{
    char text[MAX_NAME];
    if (!scan_copy(scan_path(item, aggregated), text, sizeof text))
        scan_copy(scan_path(item, legacy), text, sizeof text);
    return intern(catalog, text);
}

static void add_resource(struct catalog *catalog, const struct served_version *version,
                         struct span item)
{
    struct kind kind = {
        intern(catalog, version->group),
        intern(catalog, version->version),
        read_name(catalog, item, "resource", "name"),
        read_name(catalog, item, "responseKind.kind", "kind"),
        scan_equals(scan_get(item, "scope"), "Namespaced") ||
            span_is(scan_get(item, "namespaced"), "true"),
    };
    /* Skip subresources, and entries that exist only to hold subresources. */
    if (!*kind.plural || !*kind.kind || strchr(kind.plural, '/'))
        return;
    AUTO_FREE char *key = format("%s/%s/%s", kind.group, kind.version, kind.plural);
    struct api_resource *resource = map_get(&catalog->known, key);
    if (!resource) {
        resource = NEW(struct api_resource);
        resource->key = take(&key);
        map_put(&catalog->known, resource->key, resource);
    }
    resource->kind = kind;
    resource->singular = read_name(catalog, item, "singularResource", "singularName");
    struct span verbs = scan_get(item, "verbs");
    resource->collectable =
        span_contains(verbs, "\"list\"") && span_contains(verbs, "\"watch\"") &&
        span_contains(verbs, "\"delete\"") &&
        !(same(kind.plural, "events") && (!*kind.group || same(kind.group, "events.k8s.io")));
    vec_free_all(&resource->short_names);
    for (struct scan it = scan_array(scan_get(item, "shortNames")); scan_next(&it);)
        if (scan_is_string(it.value))
            vec_push(&resource->short_names, scan_dup(it.value));
    vec_push(&catalog->served, resource);
}

void catalog_update(struct catalog *catalog, const struct vec *versions)
{
    AUTO(vec_free) struct vec before = catalog->served;
    catalog->served = (struct vec){ 0 };
    vec_free_all(&catalog->unreadable);
    VEC_FOREACH (const struct served_version *, version, versions) {
        if (!version->unreadable) {
            for (struct scan it = scan_array(buf_span(&version->resources)); scan_next(&it);)
                add_resource(catalog, version, it.value);
            continue;
        }
        struct kind named = { .group = version->group, .version = version->version };
        vec_push(&catalog->unreadable, kind_api_version(&named));
        VEC_FOREACH (struct api_resource *, old, &before)
            if (same(old->kind.group, named.group) && same(old->kind.version, named.version))
                vec_push(&catalog->served, old);
    }
}

void catalog_free(struct catalog *catalog)
{
    MAP_FOREACH (struct api_resource *, resource, &catalog->known) {
        vec_free_all(&resource->short_names);
        free(resource->key);
        free(resource);
    }
    MAP_FOREACH (char *, text, &catalog->strings)
        free(text);
    map_free(&catalog->known);
    map_free(&catalog->strings);
    vec_free(&catalog->served);
    vec_free_all(&catalog->unreadable);
}

void catalog_collectable(const struct catalog *catalog, struct vec *kinds)
{
    VEC_FOREACH (struct api_resource *, resource, &catalog->served) {
        bool other_version = false;
        VEC_FOREACH (const struct kind *, kind, kinds)
            other_version |= kind_same(kind, &resource->kind);
        if (resource->collectable && !other_version)
            vec_push(kinds, &resource->kind);
    }
}

static bool has_full_name(const struct api_resource *resource, const char *name)
{
    return same(resource->kind.plural, name) || same(resource->singular, name) ||
           strcasecmp(resource->kind.kind, name) == 0;
}

/* Finds the kind that best matches a name. An empty version or group matches any. A full name wins
 * over a short name, and a whole group wins over a prefix of a group, as in
 * "storageclass.storage". */
static const struct kind *find(const struct catalog *catalog, const char *name, const char *version,
                               const char *group)
{
    const struct kind *best = NULL;
    int best_rank = 0;
    VEC_FOREACH (const struct api_resource *, resource, &catalog->served) {
        const struct kind *kind = &resource->kind;
        bool full = has_full_name(resource, name);
        if (!(full || strings_have(&resource->short_names, name)) ||
            (*version && !same(kind->version, version)) || !after_prefix(kind->group, group))
            continue;
        int rank = 1 + full + 2 * (!*group || same(kind->group, group));
        if (rank > best_rank)
            best = kind, best_rank = rank;
    }
    return best;
}

/* Returns the Levenshtein distance, ignoring the case of `b`. `a` must be in lower case, and `b`
 * shorter than MAX_NAME. */
static size_t distance(const char *a, const char *b)
{
    size_t row[MAX_NAME], length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (*a != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static const struct kind *nearest(const struct catalog *catalog, const char *name)
{
    const struct kind *best = find(catalog, name, "", "");
    size_t least = best ? 0 : strlen(name) < 6 ? 2 : 3;
    VEC_FOREACH (const struct api_resource *, resource, &catalog->served) {
        size_t plural = distance(name, resource->kind.plural);
        size_t singular = distance(name, resource->kind.kind);
        if (MIN(plural, singular) < least)
            best = &resource->kind, least = MIN(plural, singular);
    }
    return best;
}

static void explain_unknown(const struct catalog *catalog, const char *typed_name, const char *name,
                            struct error *err)
{
    AUTO_BUF struct buf message = { 0 };
    buf_printf(&message, "the server has no resource \"%s\"; ", typed_name);
    const struct kind *guess = nearest(catalog, name);
    if (guess) {
        AUTO_FREE char *full = kind_name(guess);
        buf_printf(&message, "did you mean %s? ", full);
    }
    buf_add_text(&message, "`kubectl api-resources` lists the resources that it has");
    if (catalog->unreadable.count) {
        AUTO_FREE char *groups = strings_join(&catalog->unreadable, ", ");
        buf_printf(&message, " (it could not describe %s)", groups);
    }
    AUTO_BUF struct buf printable = { 0 };
    buf_add_printable(&printable, buf_text(&message));
    error_set(err, "%s", buf_text(&printable));
}

const struct kind *catalog_resolve(const struct catalog *catalog, const char *typed_name,
                                   struct error *err)
{
    AUTO_FREE char *name = xstrdup(typed_name);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    char *rest = name + strcspn(name, ".");
    if (*rest)
        *rest++ = '\0';

    /* NAME.VERSION.GROUP is tried before NAME.GROUP. */
    const char *dot = strchr(rest, '.');
    AUTO_FREE char *version = dot ? xstrndup(rest, (size_t)(dot - rest)) : NULL;
    const struct kind *kind = *name && dot ? find(catalog, name, version, dot + 1) : NULL;
    if (*name && !kind)
        kind = find(catalog, name, "", rest);
    if (!kind)
        explain_unknown(catalog, typed_name, name, err);
    return kind;
}

const struct kind *catalog_next_version(const struct catalog *catalog, const struct kind *kind)
{
    const struct kind *first = NULL;
    bool passed = false;
    VEC_FOREACH (const struct api_resource *, resource, &catalog->served) {
        if (!kind_same(&resource->kind, kind))
            continue;
        if (passed)
            return &resource->kind;
        passed = same(resource->kind.version, kind->version);
        first = first ? first : &resource->kind;
    }
    return first;
}

const struct kind *catalog_at_version(const struct catalog *catalog, const struct kind *kind,
                                      const char *version)
{
    VEC_FOREACH (const struct api_resource *, resource, &catalog->served)
        if (kind_same(&resource->kind, kind) && same(resource->kind.version, version))
            return &resource->kind;
    return NULL;
}

const struct kind *catalog_by_kind(const struct catalog *catalog, const char *api_version,
                                   const char *kind)
{
    api_version = or_empty(api_version);
    const char *slash = strchr(api_version, '/'), *version = slash ? slash + 1 : api_version;
    struct span group = span_between(api_version, slash ? slash : api_version);
    const struct kind *fallback = NULL;
    VEC_FOREACH (const struct api_resource *, resource, &catalog->served) {
        if (!same(resource->kind.kind, kind) || !span_is(group, resource->kind.group))
            continue;
        if (same(resource->kind.version, version))
            return &resource->kind;
        if (!fallback)
            fallback = &resource->kind;
    }
    return fallback;
}
