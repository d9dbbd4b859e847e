/* Helpers for the fuzz targets. A violated property aborts, just as a sanitizer's finding does. */
#ifndef BATON_TESTS_FUZZ_H
#define BATON_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Defines a fuzz target. The function's body receives `struct span input`, which is not followed by
 * a NUL. */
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

/* Removes the first line from the input and returns a copy, which the caller frees. */
static inline char *next_line(struct span *input)
{
    struct span line;
    span_split(input, '\n', &line);
    return text_of(line);
}

/* Parses JSON such as the API server sends, which is valid and has no duplicate keys. Returns NULL
 * for any other text. */
static inline json_t *strict_json(struct span text)
{
    if (!text.data || memchr(text.data, '\0', text.size))
        return NULL;
    return json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
}

#endif
