#include "base/duration.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

#define MAX_DURATION (HOUR * 24 * 365 * 290) /* This is about the longest duration in Go. */

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

static const char *read_unit(const char *text, double *ret_ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = { { "ns", 1e-6 }, { "us", 1e-3 }, { "\u00b5s", 1e-3 }, { "\u03bcs", 1e-3 },
                  { "ms", 1 },    { "s", 1e3 },   { "m", 6e4 },        { "h", 3.6e6 } };
    for (size_t i = 0; i < COUNT(units); i++) {
        const char *rest = after_prefix(text, units[i].name);
        if (rest) {
            *ret_ms = units[i].ms;
            return rest;
        }
    }
    return NULL;
}

bool parse_duration(const char *text, int64_t *ret_ms)
{
    double total = 0;
    if (is_empty(text))
        return false;
    if (same(text, "0"))
        text++;
    while (*text) {
        double digits = 0, scale = 1, unit = 0;
        bool any = false;
        for (; is_digit(*text); text++, any = true)
            digits = digits * 10 + (*text - '0');
        if (*text == '.')
            for (text++; is_digit(*text); text++, any = true)
                digits = digits * 10 + (*text - '0'), scale *= 10;
        if (!any || !(text = read_unit(text, &unit)))
            return false;
        total += digits * unit / scale;
    }
    if (!(total <= (double)MAX_DURATION))
        return false;
    *ret_ms = (int64_t)total + ((double)(int64_t)total < total);
    return true;
}

struct time_text format_duration(int64_t ms)
{
    struct time_text out;
    if (ms % SECOND)
        snprintf(out.text, sizeof out.text, "%" PRId64 "ms", ms);
    else if (ms % MINUTE || !ms)
        snprintf(out.text, sizeof out.text, "%" PRId64 "s", ms / SECOND);
    else if (ms % HOUR)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m", ms / MINUTE);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "h", ms / HOUR);
    return out;
}

struct time_text format_age(int64_t ms)
{
    struct time_text out;
    int seconds = (int)(MIN(MAX(ms, 0) / SECOND, INT32_MAX));
    int minutes = seconds / 60, hours = minutes / 60;
    if (seconds < 120)
        snprintf(out.text, sizeof out.text, "%ds", seconds);
    else if (minutes < 10 && seconds % 60)
        snprintf(out.text, sizeof out.text, "%dm%ds", minutes, seconds % 60);
    else if (hours < 3)
        snprintf(out.text, sizeof out.text, "%dm", minutes);
    else if (hours < 48)
        snprintf(out.text, sizeof out.text, "%dh", hours);
    else
        snprintf(out.text, sizeof out.text, "%dd", hours / 24);
    return out;
}

/* Reads a number of exactly `width` digits that is at most `most`. Then skips one character, which
 * must be among `followers`, unless `followers` is NULL. */
static bool read_field(const char **text, int width, int most, const char *followers, int *ret)
{
    *ret = 0;
    for (int i = 0; i < width; i++) {
        if (!is_digit(**text))
            return false;
        *ret = *ret * 10 + (*(*text)++ - '0');
    }
    if (followers && (!**text || !strchr(followers, *(*text)++)))
        return false;
    return *ret <= most;
}

bool parse_time(const char *text, int64_t *ret_ms)
{
    struct tm t = { 0 };
    int year, month, day, hours = 0, minutes = 0, fraction = 0;
    if (!text || !read_field(&text, 4, 9999, "-", &year) ||
        !read_field(&text, 2, 12, "-", &month) || !read_field(&text, 2, 31, "T", &day) ||
        !read_field(&text, 2, 23, ":", &t.tm_hour) || !read_field(&text, 2, 59, ":", &t.tm_min) ||
        !read_field(&text, 2, 59, NULL, &t.tm_sec))
        return false;
    if (*text == '.') {
        if (!is_digit(*++text))
            return false;
        for (int weight = 100; is_digit(*text); text++, weight /= 10)
            fraction += (*text - '0') * weight;
    }
    char zone = *text;
    if (!zone || !strchr("Z+-", zone))
        return false;
    text++;
    if (zone != 'Z' &&
        (!read_field(&text, 2, 23, ":", &hours) || !read_field(&text, 2, 59, NULL, &minutes)))
        return false;
    t.tm_year = year - 1900, t.tm_mon = month - 1, t.tm_mday = day;
    int64_t seconds = timegm(&t);
    /* timegm() turns 30 February into a day in March, so a changed day shows an invalid date. */
    if (*text || !month || t.tm_mday != day)
        return false;
    int64_t offset = (hours * HOUR + minutes * MINUTE) * (zone == '-' ? -1 : 1);
    *ret_ms = seconds * SECOND + fraction - offset;
    return true;
}

struct time_text format_time(int64_t unix_ms)
{
    struct time_text out = { "" };
    time_t seconds = (time_t)(unix_ms / SECOND);
    struct tm t;
    if (gmtime_r(&seconds, &t))
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &t);
    return out;
}

struct time_text format_micro_time(int64_t unix_ms)
{
    struct time_text out = format_time(unix_ms);
    size_t zone = strcspn(out.text, "Z");
    snprintf(out.text + zone, sizeof out.text - zone, ".%03d000Z", (int)(unix_ms % SECOND));
    return out;
}
