#include "base/vec.h"

#include "base/buf.h"

void vec_push(struct vec *vec, void *item)
{
    if (vec->count == vec->capacity) {
        vec->capacity = vec->capacity ? vec->capacity * 2 : 4;
        vec->items = xrealloc(vec->items, vec->capacity * sizeof *vec->items);
    }
    vec->items[vec->count++] = item;
}

static size_t position(const struct vec *vec, const void *item)
{
    size_t at = 0;
    while (at < vec->count && vec->items[at] != item)
        at++;
    return at;
}

bool vec_has(const struct vec *vec, const void *item)
{
    return position(vec, item) < vec->count;
}

void vec_remove(struct vec *vec, const void *item)
{
    size_t at = position(vec, item);
    if (at < vec->count)
        memmove(vec->items + at, vec->items + at + 1, (--vec->count - at) * sizeof *vec->items);
}

void vec_sort(struct vec *vec, int (*compare)(const void *, const void *))
{
    if (vec->count > 1)
        qsort(vec->items, vec->count, sizeof *vec->items, compare);
}

void vec_free(struct vec *vec)
{
    free(vec->items);
    *vec = (struct vec){ 0 };
}

void vec_free_all(struct vec *vec)
{
    for (size_t i = 0; i < vec->count; i++)
        free(vec->items[i]);
    vec_free(vec);
}

bool strings_have(const struct vec *strings, const char *text)
{
    VEC_FOREACH (const char *, item, strings)
        if (strcmp(item, text) == 0)
            return true;
    return false;
}

bool strings_add(struct vec *strings, const char *text)
{
    if (strings_have(strings, text))
        return false;
    vec_push(strings, xstrdup(text));
    return true;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_add_sorted(struct vec *strings, const char *text)
{
    size_t at = 0;
    for (size_t end = strings->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        int order = strcmp(strings->items[middle], text);
        if (!order)
            return;
        if (order < 0)
            at = middle + 1;
        else
            end = middle;
    }
    char *copy = xstrdup(text);
    vec_push(strings, copy);
    memmove(strings->items + at + 1, strings->items + at,
            (strings->count - 1 - at) * sizeof *strings->items);
    strings->items[at] = copy;
}

void strings_sort(struct vec *strings)
{
    vec_sort(strings, compare_strings);
}

char *strings_join(const struct vec *strings, const char *separator)
{
    struct buf joined = { 0 };
    for (size_t i = 0; i < strings->count; i++)
        buf_printf(&joined, "%s%s", i ? separator : "", (const char *)strings->items[i]);
    return buf_take(&joined);
}
