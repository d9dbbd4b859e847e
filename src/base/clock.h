/* The clocks, and chance. Planning code gets these as arguments instead. */
#ifndef BATON_BASE_CLOCK_H
#define BATON_BASE_CLOCK_H

#include <stddef.h>

#include "base/duration.h"

/* Never goes back, is never 0, and keeps counting while the machine is suspended. */
int64_t clock_now(void);
/* Since 1970. */
int64_t clock_wall(void);

/* Between ms and twice that. */
int64_t jitter(int64_t ms);
/* Fills out with size - 1 hexadecimal digits, fit for a secret, and a NUL. */
void random_hex(char *out, size_t size);

#endif
