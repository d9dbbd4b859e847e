/* A hash map from strings to pointers. Zero-initialised is empty.
 *
 * Keys are borrowed, so each must live as long as its entry: keep the key inside the value. */
#ifndef BATON_BASE_MAP_H
#define BATON_BASE_MAP_H

#include <stdint.h>

#include "base/mem.h"
#include "base/span.h"

struct map {
    struct map_slot *slots;
    size_t count, used, capacity;
};

/* In no order. The body may remove entries, but not add any. */
#define MAP_FOREACH(type, value, map)                                             \
    for (size_t value##_at = 0, value##_once = 1; value##_once; value##_once = 0) \
        for (type value; (value = map_next((map), &value##_at));)

void *map_get(const struct map *map, const char *key);
/* Returns the value that it replaced, or NULL. Values are never NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);
void *map_next(const struct map *map, size_t *position);
void map_free(struct map *map); /* the table alone */

/* FNV-1a. Stored names are derived from it, so it must never change. */
uint64_t hash_text(const char *text);
/* Goes on from an earlier hash. */
uint64_t hash_more(uint64_t hash, struct span bytes);

#endif
