#include "runtime/window.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>

#include "base/duration.h"
#include "base/scan.h"
#include "base/text.h"

static const char *const day_names[] = { "Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat" };

static int minute_of(const json_t *window, const char *member)
{
    struct span minutes = span_of(json_string_at(window, member)), hours = { 0 };
    int64_t hour = 0, minute = 0;
    span_split(&minutes, ':', &hours);
    parse_integer(hours, &hour);
    parse_integer(minutes, &minute);
    return (int)(hour * 60 + minute);
}

static bool opens_on(const json_t *window, int weekday)
{
    const json_t *days = json_object_get(window, "days");
    for (size_t i = 0; i < json_array_size(days); i++)
        if (same(json_string_value(json_array_get(days, i)), day_names[weekday]))
            return true;
    return !json_array_size(days);
}

bool window_is_open(const json_t *window, struct local_time time)
{
    if (!window)
        return true;
    int start = minute_of(window, "start"), end = minute_of(window, "end");
    if (time.minute >= start)
        return (end <= start || time.minute < end) && opens_on(window, time.weekday);
    return end <= start && time.minute < end && opens_on(window, (time.weekday + 6) % 7);
}

char *window_describe(const json_t *window)
{
    AUTO_BUF struct buf days = { 0 };
    const char *zone = json_string_at(window, "timeZone");
    json_t *day;
    size_t index;
    json_array_foreach (json_object_get(window, "days"), index, day) {
        buf_separate(&days, ", ");
        buf_add_text(&days, or_empty(json_string_value(day)));
    }
    return format("%s %s to %s %s", days.size ? days.data : "daily", json_text_at(window, "start"),
                  json_text_at(window, "end"), zone ? zone : "UTC");
}

static bool is_time_of_day(const char *text)
{
    return text && (fnmatch("[01][0-9]:[0-5][0-9]", text, 0) == 0 ||
                    fnmatch("2[0-3]:[0-5][0-9]", text, 0) == 0);
}

/* The zone's name becomes part of a file path, so dots are not allowed. */
static bool is_zone_name(const char *text)
{
    for (const char *c = or_empty(text); *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("/_+-", *c))
            return false;
    return text != NULL;
}

static bool is_valid(const json_t *window)
{
    const json_t *days = json_object_get(window, "days"), *zone = json_at(window, "timeZone");
    size_t known_days = 0;
    for (size_t i = 0; i < COUNT(day_names); i++)
        known_days += json_array_has(days, day_names[i]);
    return is_time_of_day(json_string_at(window, "start")) &&
           is_time_of_day(json_string_at(window, "end")) &&
           (!days || (json_is_array(days) && known_days == json_array_size(days))) &&
           (!zone || is_zone_name(json_string_value(zone))) &&
           json_object_size(window) == 2U + (days != NULL) + (zone != NULL);
}

static json_t *printable_span(struct span text)
{
    AUTO_FREE char *copy = xstrndup(text.data, text.size);
    return json_printable(copy);
}

static json_t *parse_words(struct span rest)
{
    json_t *window = json_object();
    struct span word, part;
    span_split(&rest, ' ', &word);
    if (!span_contains(word, ":")) {
        while (span_split(&word, ',', &part))
            json_array_append_new(json_ensure_array(window, "days"), printable_span(part));
        span_split(&rest, ' ', &word);
    }
    span_split(&word, '-', &part);
    json_object_set_new(window, "start", printable_span(part));
    json_object_set_new(window, "end", printable_span(word));
    if (rest.size)
        json_object_set_new(window, "timeZone", printable_span(rest));
    return window;
}

json_t *window_parse(const char *text, struct error *err)
{
    struct span trimmed = span_trim(span_of(text));
    json_auto_t *window = scan_is_object(trimmed) ? json_parse(trimmed) : parse_words(trimmed);
    if (is_valid(window))
        return take(&window);
    error_set(
        err,
        "\"%.100s\" is not a maintenance window; write it as \"Sat,Sun 22:00-04:00 Europe/Berlin\"",
        text);
    return NULL;
}

int window_is_open_at(const json_t *window, int64_t wall, bool *ret, struct error *err)
{
    struct local_time time = { 0 };
    int result = local_time_in(json_string_at(window, "timeZone"), wall, &time, err);
    *ret = result == 0 && window_is_open(window, time);
    return result;
}

int local_time_in(const char *zone, int64_t wall, struct local_time *ret, struct error *err)
{
    time_t seconds = (time_t)(wall / SECOND);
    struct tm parts;
    if (is_empty(zone) || same(zone, "UTC")) {
        gmtime_r(&seconds, &parts);
    } else {
        /* The C library silently treats an unknown zone as UTC, so check that the zone's file
         * exists. */
        const char *folder = getenv("TZDIR");
        AUTO_FREE char *setting =
            format(":%s/%s", is_empty(folder) ? "/usr/share/zoneinfo" : folder, zone);
        AUTO_FREE char *before = xstrdup(getenv("TZ"));
        struct stat file;
        if (stat(setting + 1, &file) < 0 || !S_ISREG(file.st_mode))
            return fail(err, "the time zone %s is unknown: there is no %s", zone, setting + 1);
        setenv("TZ", setting, 1);
        tzset();
        localtime_r(&seconds, &parts);
        if (before)
            setenv("TZ", before, 1);
        else
            unsetenv("TZ");
    }
    *ret = (struct local_time){ parts.tm_wday, parts.tm_hour * 60 + parts.tm_min };
    return 0;
}
