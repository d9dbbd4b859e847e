/* Clocks and random numbers. Planning code does not call these, but gets their results as
 * arguments. */
#ifndef BATON_BASE_CLOCK_H
#define BATON_BASE_CLOCK_H

#include <stddef.h>

#include "base/duration.h"

/* Returns monotonic time in milliseconds. The value is never 0, and keeps counting while the
 * machine is suspended. */
int64_t clock_now(void);
/* Returns the wall-clock time in milliseconds since 1970. */
int64_t clock_wall(void);

/* Returns a random duration between `ms` and 2 * `ms`. */
int64_t jitter(int64_t ms);
/* Fills `out` with `size` - 1 hexadecimal digits and a NUL. The digits are random enough for a
 * secret. */
void random_hex(char *out, size_t size);

#endif
