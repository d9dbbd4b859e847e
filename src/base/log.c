#include "base/log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"

static const char *const level_names[] = { "debug", "info", "warning", "error" };
static size_t threshold = COUNT(level_names);
static bool as_json;

int log_start(const char *level, const char *style, struct error *err)
{
    size_t chosen = level ? 0 : LOG_INFO;
    while (level && chosen < COUNT(level_names) && !same(level, level_names[chosen]))
        chosen++;
    if (chosen == COUNT(level_names))
        return fail(err, "--log-level \"%s\" is unknown; use debug, info, warning or error", level);
    if (style && !same(style, "text") && !same(style, "json"))
        return fail(err, "--log-format \"%s\" is unknown; use text or json", style);
    threshold = chosen;
    as_json = same(style, "json");
    return 0;
}

void log_at(enum log_level level, const char *template, ...)
{
    if (level < threshold)
        return;
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *raw = vformat(template, arguments);
    va_end(arguments);

    AUTO_BUF struct buf message = { 0 }, line = { 0 };
    struct time_text now = format_micro_time(clock_wall());
    buf_add_printable(&message, raw);
    if (as_json) {
        buf_printf(&line, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":", now.text,
                   level_names[level]);
        buf_add_json_string(&line, buf_span(&message));
        buf_add_text(&line, "}\n");
    } else {
        buf_printf(&line, "%s %-7s %s\n", now.text, level_names[level], buf_text(&message));
    }
    fputs(buf_text(&line), stderr);
}
