/* Small operations on strings. */
#ifndef BATON_BASE_TEXT_H
#define BATON_BASE_TEXT_H

#include <stdint.h>

#include "base/buf.h"

/* or_empty(), is_empty() and same() treat NULL as "". */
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

/* Returns what follows the prefix, or NULL if the text is NULL or does not start with the
 * prefix. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Returns the plural ending for a count: "" for 1, and "s" otherwise. */
const char *plural(size_t count);

/* Copies as much as fits, never cutting a UTF-8 character in two. */
void text_copy(char *out, size_t size, const char *text);
/* Formats a text into `out`, and truncates like text_copy(). An argument may point into `out`. */
void text_vformat(char *out, size_t size, const char *template, va_list arguments) PRINTF(3, 0);
/* Parses the whole text as a decimal number with an optional minus sign. */
bool parse_integer(struct span text, int64_t *ret);
/* Returns the value of a hexadecimal digit, or -1 for any other character. */
int hex_digit(char c);

/* Appends the text with control characters and invalid UTF-8 written as \xNN. Text from the cluster
 * then cannot control a terminal or forge a log line. */
void buf_add_printable(struct buf *buf, const char *text);
/* Like vformat(), but escapes the result as buf_add_printable() does. */
char *vformat_printable(const char *template, va_list arguments) PRINTF(1, 0);

#endif
