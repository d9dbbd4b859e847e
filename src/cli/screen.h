/* What the views of Baton's kinds are drawn from, and with. Pure. */
#ifndef BATON_CLI_SCREEN_H
#define BATON_CLI_SCREEN_H

#include "base/json.h"

/* How fast the work has gone. Zero-initialised has seen nothing. */
struct pace {
    int64_t seen_at, moving_ms;
    double rounds, rounds_seen; /* of resources that move together: those timed, and all done */
    bool moving;
};

struct screen {
    const json_t *object;
    const struct pace *pace;
    int64_t wall;
    bool colour;
    const char *outage; /* why the object may be out of date, or NULL */
};

/* Each makes its text printable. */
void screen_paint(const struct screen *screen, struct buf *out, const char *colour,
                  const char *text);
/* One line, under a title. */
void screen_field(struct buf *out, const char *title, const char *template, ...) PRINTF(3, 4);
void screen_phase(const struct screen *screen, struct buf *out, const char *phase, bool degraded);
/* Leaves the line open. `widest` is the greatest total among the bars that are to line up. */
void screen_bar(const struct screen *screen, struct buf *out, const char *colour, int64_t done,
                int64_t total, int64_t widest);

#endif
