/* Finds values in JSON text without building a tree. With it, a cache can extract a few fields from
 * a large object, and a proxy can change one member and keep every other byte.
 *
 * The scanner is safe on any input, but does not validate. Use it on text that the API server sent
 * or will check itself. A value is a span of its JSON text. An absent value has NULL data, and
 * every function accepts an absent value, so that calls can be chained. */
#ifndef BATON_BASE_SCAN_H
#define BATON_BASE_SCAN_H

#include <stdint.h>

#include "base/buf.h"

/* Returns the first value in the text. The result is absent if the text ends before the value
 * does. */
struct span scan_value(struct span text);

/* Walks an object's members or an array's elements:
 *     for (struct scan it = scan_object(value); scan_next(&it);) ... it.key, it.value ...
 * For any other value, the loop runs zero times. */
struct scan {
    struct span key; /* The key includes its quotes, and is absent in an array. */
    struct span value;
    struct span rest;
    bool keyed;
};
struct scan scan_object(struct span object);
struct scan scan_array(struct span array);
bool scan_next(struct scan *it);

bool scan_is_object(struct span value);
bool scan_is_string(struct span value);
/* Returns the value of the first member with that name. */
struct span scan_get(struct span object, const char *name);
/* Follows member names joined by dots: ".status.phase". The first dot may be left out. */
struct span scan_path(struct span object, const char *path);

/* True if the value is a JSON string that decodes to `text`. */
bool scan_equals(struct span value, const char *text);
/* Decodes a JSON string into `out`. Returns false and leaves `out` empty if the value is not a
 * string or does not fit. */
bool scan_copy(struct span value, char *out, size_t size);
/* Returns a decoded copy of a JSON string, or NULL if the value is not a string. The caller frees
 * the copy. */
char *scan_dup(struct span value);
int64_t scan_integer(struct span value, int64_t fallback);

/* Returns an upper bound on the number of values in the text, at any depth. As a tree, each takes
 * up to 250 bytes. */
size_t scan_count_values(struct span text);

/* The state of a search for the end of one object, array or string that arrives in pieces. Start
 * with a zeroed state. */
struct scan_state {
    size_t depth;
    bool in_string, escaped;
};
/* Returns the position just after the value, or NULL if the value does not end in this piece. */
const char *scan_resume(struct scan_state *state, struct span piece);

/* Adds text as a JSON string. */
void buf_add_json_string(struct buf *buf, struct span text);
/* Appends a copy of the object in which the member `name` is set to `value`. An absent `value`
 * removes the member. */
void buf_add_json_with(struct buf *buf, struct span object, const char *name, struct span value);

#endif
