/* Maintenance windows. */
#ifndef BATON_RUNTIME_WINDOW_H
#define BATON_RUNTIME_WINDOW_H

#include "base/error.h"
#include "base/json.h"

struct local_time {
    int weekday; /* 0: Sunday */
    int minute;  /* of the day */
};

/* Pure. A NULL window is always open. A window that passes midnight belongs to the day on which it
 * opens. */
bool window_is_open(const json_t *window, struct local_time time);
/* Returns text such as "Sat, Sun 22:00 to 04:00 Europe/Berlin". The caller frees it. */
char *window_describe(const json_t *window);

/* Reads "[DAY,...] HH:MM-HH:MM [ZONE]", or the same as the JSON of spec.window. NULL on failure. */
json_t *window_parse(const char *text, struct error *err);
/* Sets *ret to whether the window is open at that time. For an unknown time zone, it fails and sets
 * *ret to false. */
int window_is_open_at(const json_t *window, int64_t wall, bool *ret, struct error *err);

/* Converts a time to a time zone. This sets TZ for a moment, so it is not safe in a program with
 * threads. */
int local_time_in(const char *zone, int64_t wall, struct local_time *ret, struct error *err);

#endif
