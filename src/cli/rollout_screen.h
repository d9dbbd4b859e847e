/* A rollout, drawn from its object alone. Pure. */
#ifndef BATON_CLI_ROLLOUT_SCREEN_H
#define BATON_CLI_ROLLOUT_SCREEN_H

#include "base/json.h"

/* How fast a rollout has moved. Zero-initialised has seen nothing. */
struct pace {
    int64_t seen_at, moving_ms;
    double rounds, rounds_seen; /* of maxInFlight resources: those timed, and those done in all */
    bool moving;
};

/* Feed it each sight of the object. */
void pace_see(struct pace *pace, const json_t *object, int64_t wall);

struct screen {
    const json_t *object;
    const struct pace *pace;
    int64_t wall;
    bool colour;
    const char *outage; /* why the object may be out of date, or NULL */
};

/* Both add printable lines: the whole view, or one line. */
void screen_render(const struct screen *screen, struct buf *out);
void screen_summarise(const struct screen *screen, struct buf *out);

/* "a, b and 7 more", from the first names of `count`. To be freed. */
char *first_names(const json_t *names, int64_t count);

#endif
