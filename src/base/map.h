/* A hash map from strings to pointers. A zeroed map is empty.
 *
 * The map does not copy keys, so each key must live as long as its entry. Keep the key inside the
 * value. */
#ifndef BATON_BASE_MAP_H
#define BATON_BASE_MAP_H

#include <stdint.h>

#include "base/mem.h"
#include "base/span.h"

struct map {
    struct map_slot *slots;
    size_t count, used, capacity;
};

/* Visits the values in no particular order. The loop's body may remove entries, but not add any. */
#define MAP_FOREACH(type, value, map)                                             \
    for (size_t value##_at = 0, value##_once = 1; value##_once; value##_once = 0) \
        for (type value; (value = map_next((map), &value##_at));)

void *map_get(const struct map *map, const char *key);
/* Returns the value that the key had before, or NULL. `value` must not be NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);
void *map_next(const struct map *map, size_t *position);
void map_free(struct map *map); /* This frees the table, but not the keys or values. */

/* Returns the FNV-1a hash. Names of stored objects are derived from this hash, so the algorithm
 * must never change. */
uint64_t hash_text(const char *text);
/* Continues an earlier hash with more bytes. */
uint64_t hash_more(uint64_t hash, struct span bytes);

#endif
