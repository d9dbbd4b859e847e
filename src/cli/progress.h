/* Shows long work on standard output: redrawn in place on a terminal, and elsewhere as plain lines
 * now and then. The cursor is never hidden, so no way of dying can leave it so. */
#ifndef BATON_CLI_PROGRESS_H
#define BATON_CLI_PROGRESS_H

#include <stdint.h>

#include "base/buf.h"

#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define RESET "\033[0m"

struct progress {
    bool terminal, colour;
    size_t drawn_lines;
    int64_t started_at, shown_at;
    size_t done_at_start;
    struct buf shown; /* to leave out a repeat */
};

struct progress_frame {
    const char *label;
    size_t done, total;
    /* Lines for below the bar, each printable and ended by a newline; or NULL. */
    const char *details;
    bool last; /* show it now, and leave it standing */
};

void progress_init(struct progress *progress);
/* Call it as often as you like. */
void progress_show(struct progress *progress, const struct progress_frame *frame);
/* The same for any printable lines, which may use the colours above. Off a terminal, a change that
 * is `urgent` is printed at once. */
void progress_show_text(struct progress *progress, const char *lines, bool urgent);
/* Before printing anything else. The next frame is drawn below that. */
void progress_erase(struct progress *progress);
void progress_free(struct progress *progress);

#endif
