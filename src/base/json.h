/* Conveniences over jansson, for the small documents that Baton builds or reads whole. */
#ifndef BATON_BASE_JSON_H
#define BATON_BASE_JSON_H

#include <jansson.h>

#include "base/buf.h"
#include "base/vec.h"

/* jansson reports a failed allocation as bad input, or silently drops a member. After this call,
 * jansson's allocations never fail on a thread that has an out-of-memory handler. Other threads,
 * such as those of a program that loaded libbaton, see no change. */
void json_guard_allocations(void);

/* Returns NULL if the text is not JSON. */
json_t *json_parse(struct span text);
/* Returns the value as compact JSON text, which the caller frees. */
char *json_text(const json_t *value);
void buf_add_json(struct buf *buf, const json_t *value);
/* Like json_pack(), but never returns NULL. Use it only with arguments that are known to be
 * valid. */
json_t *json_build(const char *template, ...) __attribute__((returns_nonnull));
/* Makes a JSON string from untrusted text. Control characters and invalid UTF-8 are escaped. */
json_t *json_printable(const char *text) __attribute__((returns_nonnull));
/* These return the value of a Kubernetes object's label or annotation, or NULL. */
const char *label_of(const json_t *object, const char *key);
const char *annotation_of(const json_t *object, const char *key);
/* True if a Kubernetes object is being deleted. */
bool is_terminating(const json_t *object);

/* The *_at() functions follow a path of member names joined by dots, and return borrowed values. If
 * the path leads nowhere they return NULL, except where noted. */
json_t *json_at(const json_t *value, const char *path);
const char *json_string_at(const json_t *value, const char *path);
const char *json_text_at(const json_t *value, const char *path); /* A missing value gives "". */
int64_t json_integer_at(const json_t *value, const char *path);  /* A missing value gives 0. */
/* Parses a duration such as "5m" into milliseconds. A missing value gives 0. */
int64_t json_duration_at(const json_t *value, const char *path);
bool json_array_has(const json_t *array, const char *text);
/* Appends the array's strings to `texts`. The strings still belong to the array. */
void json_array_add_texts(const json_t *array, struct vec *texts);
/* These return the named member, borrowed. If the member is missing or has another type, they first
 * set it to an empty object or array. */
json_t *json_ensure_object(json_t *parent, const char *name);
json_t *json_ensure_array(json_t *parent, const char *name);

#endif
