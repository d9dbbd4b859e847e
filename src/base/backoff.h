/* Exponential back-off. Nothing here reads a clock or adds jitter, so planning code may use it. */
#ifndef BATON_BASE_BACKOFF_H
#define BATON_BASE_BACKOFF_H

#include <stdint.h>

#include "base/mem.h"

/* Returns the delay after one more failure: twice `previous`, but at least `first` and at most
 * `limit`. Pass 0 as `previous` for the first failure in a row. */
static inline int64_t backoff_next(int64_t previous, int64_t first, int64_t limit)
{
    return MIN(MAX(2 * previous, first), limit);
}

/* Returns the delay after `failures` failures in a row, for a caller that keeps only their count.
 */
static inline int64_t backoff_after(int64_t failures, int64_t first, int64_t limit)
{
    int64_t delay = 0;
    for (; failures > 0 && delay < limit; failures--)
        delay = backoff_next(delay, first, limit);
    return delay;
}

#endif
