/* Conveniences over jansson, for the small documents that Baton builds or reads whole. */
#ifndef BATON_BASE_JSON_H
#define BATON_BASE_JSON_H

#include <jansson.h>

#include "base/buf.h"

/* NULL if the text is not JSON. */
json_t *json_parse(struct span text);
/* Compact text, to be freed. */
char *json_text(const json_t *value);
void buf_add_json(struct buf *buf, const json_t *value);
/* json_pack() for formats that cannot fail. */
json_t *json_build(const char *template, ...) __attribute__((returns_nonnull));
/* A string from text of unknown origin, made printable and so valid UTF-8. */
json_t *json_printable(const char *text) __attribute__((returns_nonnull));

/* Follow member names joined by dots. They borrow, and give NULL where the path leads nowhere. */
json_t *json_at(const json_t *value, const char *path);
const char *json_string_at(const json_t *value, const char *path);
const char *json_text_at(const json_t *value, const char *path); /* "" there */
int64_t json_integer_at(const json_t *value, const char *path);  /* 0 there */
int64_t json_duration_at(const json_t *value, const char *path); /* milliseconds; 0 there */
bool json_array_has(const json_t *array, const char *text);
/* Borrows the member, first making it an empty object or array unless it is one. */
json_t *json_ensure_object(json_t *parent, const char *name);
json_t *json_ensure_array(json_t *parent, const char *name);

#endif
