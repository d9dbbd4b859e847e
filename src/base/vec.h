/* A growing array of pointers. Zero-initialised is empty. */
#ifndef BATON_BASE_VEC_H
#define BATON_BASE_VEC_H

#include "base/mem.h"

struct vec {
    void **items;
    size_t count, capacity;
};

/* VEC_FOREACH (const char *, name, &names) ... Items are never NULL. */
#define VEC_FOREACH(type, item, vec)                                          \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type item; item##_at < (vec)->count && (item = (vec)->items[item##_at]); item##_at++)

void vec_push(struct vec *vec, void *item);
bool vec_has(const struct vec *vec, const void *item);
/* Keeps the order. Does nothing if the item is not there. */
void vec_remove(struct vec *vec, const void *item);
/* `compare` gets pointers to two slots, as with qsort. */
void vec_sort(struct vec *vec, int (*compare)(const void *, const void *));
void vec_free(struct vec *vec);     /* the array alone */
void vec_free_all(struct vec *vec); /* and free() on each item */

/* For a vec that owns strings. */
#define AUTO_STRINGS AUTO(vec_free_all)
bool strings_have(const struct vec *strings, const char *text);
/* Adds a copy unless it is there already; true if added. */
bool strings_add(struct vec *strings, const char *text);
void strings_sort(struct vec *strings);
char *strings_join(const struct vec *strings, const char *separator);

#endif
