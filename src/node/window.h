/* Maintenance windows. */
#ifndef BATON_NODE_WINDOW_H
#define BATON_NODE_WINDOW_H

#include "base/error.h"
#include "base/json.h"

struct local_time {
    int weekday; /* 0: Sunday */
    int minute;  /* of the day */
};

/* Pure. No window is always open. One that passes midnight belongs to the day on which it opens. */
bool window_is_open(const json_t *window, struct local_time time);
/* "Sat, Sun 22:00 to 04:00 Europe/Berlin", to be freed. */
char *window_describe(const json_t *window);

/* It sets TZ for a moment, so it is not for a program with threads. */
int local_time_in(const char *zone, int64_t wall, struct local_time *ret, struct error *err);

#endif
