/* Allocation and ownership helpers.
 *
 * Running out of memory aborts the process. That is acceptable because every buffer that a peer can
 * grow has a limit, and Baton recovers from a crash in the same way as it starts. libbaton's thread
 * does not abort, but waits for memory. */
#ifndef BATON_BASE_MEM_H
#define BATON_BASE_MEM_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define PRINTF(string_index, first_index) __attribute__((format(printf, string_index, first_index)))
#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* These attributes clean a variable up when its scope ends. Initialise the variable where it is
 * declared, and never `goto` past the declaration. */
#define AUTO(cleaner) __attribute__((cleanup(cleaner)))
#define AUTO_FREE AUTO(free_indirect)

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Call this when an allocation fails. It aborts, unless the thread has an out-of-memory handler.
 * With a handler, it runs the handler and returns, and the caller tries again. */
void out_of_memory(void);
/* Sets the calling thread's out-of-memory handler, which must not allocate. NULL removes the
 * handler. */
void on_out_of_memory(void (*handler)(void *arg), void *arg);
bool handles_out_of_memory(void);

/* Evaluates `allocation` until the result is not NULL, and calls out_of_memory() after each
 * failure. */
#define must(allocation)                      \
    __extension__({                           \
        void *must_result;                    \
        while (!(must_result = (allocation))) \
            out_of_memory();                  \
        must_result;                          \
    })

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* A NULL text gives NULL. */
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
/* Concatenates three strings. This is many times faster than format(), so hot paths use it. */
char *join_with(const char *first, const char *separator, const char *second)
    __attribute__((returns_nonnull));
char *format(const char *template, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *vformat(const char *template, va_list arguments) PRINTF(1, 0)
    __attribute__((returns_nonnull));

/* Frees *slot and stores a copy of value, which may be NULL or *slot itself. */
void set_string(char **slot, const char *value);

static inline void free_indirect(void *slot)
{
    free(*(void **)slot);
}

/* Returns the pointer in *slot and leaves NULL there. */
static inline void *take(void *slot)
{
    void *value = *(void **)slot;
    *(void **)slot = NULL;
    return value;
}

#endif
