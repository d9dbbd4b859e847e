/* A span is a borrowed range of bytes that need not end in NUL. An absent span has NULL `data`. */
#ifndef BATON_BASE_SPAN_H
#define BATON_BASE_SPAN_H

#include <stdbool.h>
#include <string.h>

struct span {
    const char *data;
    size_t size;
};

/* Expands to the two printf arguments that "%.*s" takes. */
#define SPAN_ARG(span) (int)(span).size, (span).data ? (span).data : ""

static inline struct span span_of(const char *text)
{
    return (struct span){ text, text ? strlen(text) : 0 };
}

static inline struct span span_between(const char *start, const char *end)
{
    return (struct span){ start, (size_t)(end - start) };
}

static inline const char *span_end(struct span span)
{
    return span.data ? span.data + span.size : NULL;
}

static inline bool span_is(struct span span, const char *text)
{
    return span.data && span.size == strlen(text) && memcmp(span.data, text, span.size) == 0;
}

static inline bool span_contains(struct span span, const char *text)
{
    return span.data && memmem(span.data, span.size, text, strlen(text));
}

/* Removes the next field from the front of *rest. Returns false when no field is left. For example,
 * "a," has the fields "a" and "". */
static inline bool span_split(struct span *rest, char separator, struct span *field)
{
    *field = (struct span){ 0 };
    if (!rest->data)
        return false;
    const char *mark = memchr(rest->data, separator, rest->size);
    *field = mark ? span_between(rest->data, mark) : *rest;
    *rest = mark ? span_between(mark + 1, span_end(*rest)) : (struct span){ 0 };
    return true;
}

static inline struct span span_trim(struct span span)
{
    while (span.size && span.data[0] && strchr(" \t\r\n", span.data[0]))
        span.data++, span.size--;
    while (span.size && span.data[span.size - 1] && strchr(" \t\r\n", span.data[span.size - 1]))
        span.size--;
    return span;
}

#endif
