/* What the fuzz targets share. A broken property aborts, as a sanitizer's finding does. */
#ifndef BATON_TESTS_FUZZ_H
#define BATON_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The body gets `struct span input`, which has no NUL after it. */
#define FUZZ(input)                                              \
    static void fuzz(struct span input);                         \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) \
    {                                                            \
        fuzz((struct span){ (const char *)data, size });         \
        return 0;                                                \
    }                                                            \
    static void fuzz(struct span input)

#define REQUIRE(property) \
    ((property)           \
         ? (void)0        \
         : (fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #property), abort()))

static inline char *text_of(struct span span)
{
    return xstrndup(span.data ? span.data : "", span.size);
}

/* Cuts a line off the input. To be freed. */
static inline char *next_line(struct span *input)
{
    struct span line;
    span_split(input, '\n', &line);
    return text_of(line);
}

/* JSON such as the API server sends: valid, and with no key twice. Else NULL. */
static inline json_t *strict_json(struct span text)
{
    if (!text.data || memchr(text.data, '\0', text.size))
        return NULL;
    return json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
}

#endif
