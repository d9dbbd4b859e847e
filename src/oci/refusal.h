/* An error together with the reason that a status condition reports for it. */
#ifndef BATON_OCI_REFUSAL_H
#define BATON_OCI_REFUSAL_H

#include <stdint.h>

#include "base/error.h"

/* Why a release cannot be fetched, pushed or used. The same cause always gives the same message,
 * so that a retry does not rewrite the status. */
struct refusal {
    const char *reason; /* a string literal, used as a condition's reason */
    struct error error;
    bool throttled;      /* the registry answered 429 Too Many Requests */
    int64_t retry_after; /* the registry's Retry-After in milliseconds, or 0 */
};

/* Fills in the refusal, and escapes any control characters in the message. */
void refusal_set(struct refusal *refusal, const char *reason, const char *template, ...)
    PRINTF(3, 4);
/* Calls refusal_set() and evaluates to -1, like fail(). */
#define fail_as(...) (refusal_set(__VA_ARGS__), -1)

#endif
