#include "cli/ui/screen.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/ui/progress.h"

#define BAR_WIDTH 20

void screen_paint(const struct screen *screen, struct buf *out, const char *colour,
                  const char *text)
{
    buf_add_text(out, screen->colour ? colour : "");
    buf_add_printable(out, text);
    buf_add_text(out, screen->colour ? RESET : "");
}

void screen_field(struct buf *out, const char *title, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *text = vformat(template, arguments);
    va_end(arguments);
    buf_printf(out, "%-13s", title);
    buf_add_printable(out, text);
    buf_add_char(out, '\n');
}

void screen_phase(const struct screen *screen, struct buf *out, const char *phase, bool degraded)
{
    bool idle = same(phase, "Pending") || same(phase, "Paused");
    buf_printf(out, "%-13s", "Phase:");
    screen_paint(screen, out,
                 degraded                   ? RED
                 : idle                     ? YELLOW
                 : same(phase, "Completed") ? GREEN
                                            : CYAN,
                 phase);
    buf_add_char(out, '\n');
}

void screen_bar(const struct screen *screen, struct buf *out, const char *colour, int64_t done,
                int64_t total, int64_t widest)
{
    char bar[BAR_WIDTH + 1] = "";
    size_t filled = total > 0 ? (size_t)(BAR_WIDTH * MIN(MAX(done, 0), total) / total) : 0;
    AUTO_FREE char *digits = format("%" PRId64, widest);
    AUTO_FREE char *counts = format("%" PRId64 "/%" PRId64, done, total);
    memset(bar, '=', filled);
    buf_add_char(out, '[');
    screen_paint(screen, out, colour, bar);
    buf_printf(out, "%*s] %*s", (int)(BAR_WIDTH - filled), "", (int)(2 * strlen(digits) + 1),
               counts);
}
