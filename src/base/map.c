#include "base/map.h"

/* The map uses open addressing. A removed entry leaves a slot with a key but no value, so that
 * later probes continue past the slot. */
struct map_slot {
    const char *key;
    void *value;
};

uint64_t hash_more(uint64_t hash, struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (unsigned char)bytes.data[i]) * 0x100000001b3U;
    return hash;
}

uint64_t hash_text(const char *text)
{
    return hash_more(0xcbf29ce484222325U, span_of(text));
}

/* Returns the slot that holds the key, or else the unused slot where the key belongs. */
static struct map_slot *probe(const struct map *map, const char *key)
{
    uint64_t hash = hash_text(key);
    for (size_t at = hash ^ (hash >> 32);; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key || (slot->value && strcmp(slot->key, key) == 0))
            return slot;
    }
}

static void rebuild(struct map *map)
{
    struct map fresh = { .count = map->count, .used = map->count, .capacity = 8 };
    while (fresh.capacity < (map->count + 1) * 2)
        fresh.capacity *= 2;
    fresh.slots = xcalloc(fresh.capacity, sizeof *fresh.slots);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *probe(&fresh, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = fresh;
}

void *map_get(const struct map *map, const char *key)
{
    return map->count ? probe(map, key)->value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    if ((map->used + 1) * 4 > map->capacity * 3)
        rebuild(map);
    struct map_slot *slot = probe(map, key);
    void *old = slot->value;
    if (!old)
        map->count++, map->used++;
    *slot = (struct map_slot){ key, value };
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    if (!map->count)
        return NULL;
    struct map_slot *slot = probe(map, key);
    if (slot->value)
        map->count--;
    return take(&slot->value);
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){ 0 };
}
