/* The input and the drawing helpers for the status screens of Baton's kinds. The helpers only
 * append to a buffer. */
#ifndef BATON_CLI_UI_SCREEN_H
#define BATON_CLI_UI_SCREEN_H

#include "base/json.h"

/* Measures how fast a rollout moves, to estimate the time left. Start with a zeroed struct. */
struct pace {
    int64_t seen_at, moving_ms;
    /* A batch is up to maxInFlight resources that move together. `batches` counts the batches that
     * moved during `moving_ms`, and `batches_seen` counts all that had moved at `seen_at`. */
    double rounds, rounds_seen;
    bool moving;
};

struct screen {
    const json_t *object;
    const struct pace *pace;
    int64_t wall;
    bool colour;
    const char *outage; /* why the object may be out of date, or NULL */
};

/* Appends text, in `colour` if the screen has colours. Like the other helpers here, it escapes
 * control characters. */
void screen_paint(const struct screen *screen, struct buf *out, const char *colour,
                  const char *text);
/* Appends a line that has `title` in its first column. */
void screen_field(struct buf *out, const char *title, const char *template, ...) PRINTF(3, 4);
void screen_phase(const struct screen *screen, struct buf *out, const char *phase, bool degraded);
/* Appends a bar and "DONE/TOTAL", without a newline. `widest` is the greatest total among the bars
 * that must line up. */
void screen_bar(const struct screen *screen, struct buf *out, const char *colour, int64_t done,
                int64_t total, int64_t widest);

#endif
