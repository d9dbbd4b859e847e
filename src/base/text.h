/* Small operations on strings. */
#ifndef BATON_BASE_TEXT_H
#define BATON_BASE_TEXT_H

#include <stdint.h>

#include "base/buf.h"

/* These three take NULL as "". */
static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

static inline bool is_empty(const char *text)
{
    return !text || !*text;
}

static inline bool same(const char *a, const char *b)
{
    return strcmp(or_empty(a), or_empty(b)) == 0;
}

/* What follows the prefix, or NULL if the text is NULL or does not start with it. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* "" for one, else "s". */
const char *plural(size_t count);

/* Copies as much as fits, never cutting a UTF-8 character in two. */
void text_copy(char *out, size_t size, const char *text);
/* The same for a formatted text. An argument may point into `out`. */
void text_vformat(char *out, size_t size, const char *template, va_list arguments) PRINTF(3, 0);
/* The whole text as a decimal number with an optional minus sign. */
bool parse_integer(struct span text, int64_t *ret);
/* The value of a hexadecimal digit, or -1. */
int hex_digit(char c);

/* Adds text with control characters and invalid UTF-8 spelled as \xNN, so that text from the
 * cluster can never act on a terminal or forge a log line. */
void buf_add_printable(struct buf *buf, const char *text);
/* vformat(), made printable in that way. */
char *vformat_printable(const char *template, va_list arguments) PRINTF(1, 0);

#endif
