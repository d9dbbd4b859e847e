/* A growable array of pointers. A zeroed vec is empty. */
#ifndef BATON_BASE_VEC_H
#define BATON_BASE_VEC_H

#include "base/mem.h"

struct vec {
    void **items;
    size_t count, capacity;
};

/* Loops over the items, which must never be NULL: VEC_FOREACH (const char *, name, &names) ... */
#define VEC_FOREACH(type, item, vec)                                          \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type item; item##_at < (vec)->count && (item = (vec)->items[item##_at]); item##_at++)

void vec_push(struct vec *vec, void *item);
bool vec_has(const struct vec *vec, const void *item);
/* Removes the item and keeps the order of the rest. Does nothing if the item is not there. */
void vec_remove(struct vec *vec, const void *item);
/* `compare` gets pointers to two slots, as with qsort. */
void vec_sort(struct vec *vec, int (*compare)(const void *, const void *));
void vec_free(struct vec *vec);     /* This frees the array, but not the items. */
void vec_free_all(struct vec *vec); /* This also calls free() on each item. */

/* The rest of this file is for a vec that owns the strings in it. */
#define AUTO_STRINGS AUTO(vec_free_all)
bool strings_have(const struct vec *strings, const char *text);
/* Appends a copy of the text unless the vec already has an equal string. Returns true if it was
 * appended. */
bool strings_add(struct vec *strings, const char *text);
/* Inserts a copy of the text at its place in a sorted vec, unless an equal string is there. */
void strings_add_sorted(struct vec *strings, const char *text);
void strings_sort(struct vec *strings);
char *strings_join(const struct vec *strings, const char *separator);

#endif
