#include "node/window.h"

#include <sys/stat.h>
#include <time.h>

#include "base/duration.h"
#include "base/text.h"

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
    static const char *const names[] = { "Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat" };
    const json_t *days = json_object_get(window, "days");
    for (size_t i = 0; i < json_array_size(days); i++)
        if (same(json_string_value(json_array_get(days, i)), names[weekday]))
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
    json_t *day;
    size_t index;
    json_array_foreach (json_object_get(window, "days"), index, day) {
        buf_separate(&days, ", ");
        buf_add_text(&days, or_empty(json_string_value(day)));
    }
    return format("%s %s to %s %s", days.size ? days.data : "daily", json_text_at(window, "start"),
                  json_text_at(window, "end"), json_text_at(window, "timeZone"));
}

int local_time_in(const char *zone, int64_t wall, struct local_time *ret, struct error *err)
{
    time_t seconds = (time_t)(wall / SECOND);
    struct tm parts;
    if (is_empty(zone) || same(zone, "UTC")) {
        gmtime_r(&seconds, &parts);
    } else {
        /* The C library takes a zone that it does not know for UTC. */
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
