/* Times as numbers and as text. Nothing here reads a clock, so planning code may use it. */
#ifndef BATON_BASE_DURATION_H
#define BATON_BASE_DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* Durations and instants are milliseconds. */
#define SECOND ((int64_t)1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* Returned by value, so that `format_duration(ms).text` can be a printf argument. */
struct time_text {
    char text[40];
};

/* Go's syntax without a sign: "0", "300ms", "1.5s", "1h30m". Rounds up to a millisecond. */
bool parse_duration(const char *text, int64_t *ret_ms);
/* Exact, in Go's syntax. */
struct time_text format_duration(int64_t ms);
/* Rough, like kubectl's AGE column: "45s", "3m12s", "5h", "12d". */
struct time_text format_age(int64_t ms);

/* RFC 3339, to milliseconds since 1970. */
bool parse_time(const char *text, int64_t *ret_ms);
struct time_text format_time(int64_t unix_ms);       /* whole seconds, as in metadata */
struct time_text format_micro_time(int64_t unix_ms); /* six digits, as in a Lease */

/* The earlier of two wake-up times, where 0 means "none". */
static inline int64_t earlier(int64_t a, int64_t b)
{
    return !a || (b && b < a) ? b : a;
}

#endif
