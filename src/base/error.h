/* A function that can fail returns -1 (or NULL), and fills its last argument with one message that
 * names the cause and, where there is one, the fix. Its outputs are then untouched. */
#ifndef BATON_BASE_ERROR_H
#define BATON_BASE_ERROR_H

#include "base/mem.h"

struct error {
    char message[1024];
    int status; /* of the API server's refusal, if that is the cause; or 0 */
};

void error_set(struct error *err, const char *template, ...) PRINTF(2, 3);
/* Puts "CONTEXT: " in front of the message. */
void error_wrap(struct error *err, const char *template, ...) PRINTF(2, 3);

/* Both give -1. They are macros so that the compiler and the analyser see that. */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_in(...) (error_wrap(__VA_ARGS__), -1)

#endif
