/* How functions report failure.
 *
 * A function that can fail returns -1 (or NULL) and leaves its outputs untouched. It fills its last
 * argument with one message that names the cause and, where there is one, the fix. */
#ifndef BATON_BASE_ERROR_H
#define BATON_BASE_ERROR_H

#include "base/mem.h"

struct error {
    char message[1024];
    /* The HTTP status is set if the API server refused a request, and is 0 otherwise. */
    int status;
};

void error_set(struct error *err, const char *template, ...) PRINTF(2, 3);
/* Puts "CONTEXT: " in front of the message. */
void error_wrap(struct error *err, const char *template, ...) PRINTF(2, 3);

/* These call error_set() and error_wrap(), and evaluate to -1. They are macros so that the compiler
 * and the static analyser can see that value. */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_in(...) (error_wrap(__VA_ARGS__), -1)

#endif
