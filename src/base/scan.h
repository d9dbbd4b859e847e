/* Finds values in JSON text without building a tree, so that a cache can pick a few fields out of
 * a large object and a proxy can change one member and keep every other byte.
 *
 * It is safe on any input but does not validate: use it on what the API server sent, or will
 * itself check. A value is a span of its JSON text; an absent one has NULL data, and every function
 * accepts that, so that calls can be chained. */
#ifndef BATON_BASE_SCAN_H
#define BATON_BASE_SCAN_H

#include <stdint.h>

#include "base/buf.h"

/* The first value in text, or absent if text ends before the value does. */
struct span scan_value(struct span text);

/* Walks an object's members or an array's elements:
 *     for (struct scan it = scan_object(value); scan_next(&it);) ... it.key, it.value ...
 * Any other value has none. */
struct scan {
    struct span key; /* with its quotes; absent in an array */
    struct span value;
    struct span rest;
    bool keyed;
};
struct scan scan_object(struct span object);
struct scan scan_array(struct span array);
bool scan_next(struct scan *it);

bool scan_is_object(struct span value);
bool scan_is_string(struct span value);
/* The first member of that name. */
struct span scan_get(struct span object, const char *name);
/* Follows member names joined by dots: ".status.phase". The first dot may be left out. */
struct span scan_path(struct span object, const char *path);

/* Whether the value is a string that decodes to text. */
bool scan_equals(struct span value, const char *text);
/* Decodes a string into out. False, with out empty, if it is no string or does not fit. */
bool scan_copy(struct span value, char *out, size_t size);
/* A decoded string, to be freed, or NULL if it is no string. */
char *scan_dup(struct span value);
int64_t scan_integer(struct span value, int64_t fallback);

/* Finds the end of one object, array or string that arrives in pieces. Zero it to start. */
struct scan_state {
    size_t depth;
    bool in_string, escaped;
};
/* Returns where the value ends in this piece, or NULL if more is to come. */
const char *scan_resume(struct scan_state *state, struct span piece);

/* Adds text as a JSON string. */
void buf_add_json_string(struct buf *buf, struct span text);
/* Adds the object with one member's value replaced or added, or, if value is absent, removed. */
void buf_add_json_with(struct buf *buf, struct span object, const char *name, struct span value);

#endif
