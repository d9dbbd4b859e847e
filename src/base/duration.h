/* Parses and formats durations and timestamps. Nothing here reads a clock, so planning code may use
 * these functions. */
#ifndef BATON_BASE_DURATION_H
#define BATON_BASE_DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* Durations and instants are milliseconds. */
#define SECOND ((int64_t)1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* This struct is returned by value, so that `format_duration(ms).text` can be a printf argument. */
struct time_text {
    char text[40];
};

/* Parses Go's duration syntax without a sign: "0", "300ms", "1.5s", "1h30m". The result is rounded
 * up to a millisecond. */
bool parse_duration(const char *text, int64_t *ret_ms);
/* Formats a duration exactly, in Go's syntax. */
struct time_text format_duration(int64_t ms);
/* Formats a duration roughly, like kubectl's AGE column: "45s", "3m12s", "5h", "12d". */
struct time_text format_age(int64_t ms);

/* Parses an RFC 3339 timestamp into milliseconds since 1970. */
bool parse_time(const char *text, int64_t *ret_ms);
/* Formats a timestamp in whole seconds, as object metadata has it. */
struct time_text format_time(int64_t unix_ms);
/* Formats a timestamp with six decimal places, as a Lease has it. */
struct time_text format_micro_time(int64_t unix_ms);

/* Returns the earlier of two wake-up times. A time of 0 means that no wake-up is wanted. */
static inline int64_t earlier(int64_t a, int64_t b)
{
    return !a || (b && b < a) ? b : a;
}

#endif
