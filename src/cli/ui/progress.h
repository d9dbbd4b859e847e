/* Shows the progress of long work on standard output. On a terminal it is redrawn in place;
 * elsewhere it is printed as plain lines every few seconds. The cursor is never hidden, so a killed
 * process cannot leave it hidden. */
#ifndef BATON_CLI_UI_PROGRESS_H
#define BATON_CLI_UI_PROGRESS_H

#include <stdint.h>

#include "base/buf.h"

#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define RESET "\033[0m"

struct progress {
    int fd;
    bool terminal, colour;
    size_t drawn_lines;
    int64_t started_at, shown_at;
    size_t done_at_start;
    struct buf shown; /* the last output, so that it is not repeated */
};

struct progress_frame {
    const char *label;
    size_t done, total;
    /* Optional lines to show below the bar. Each must be printable and end with a newline. */
    const char *details;
    /* The last frame is shown at once, and is not erased afterwards. */
    bool last;
};

void progress_init(struct progress *progress);
/* For a command whose result goes to standard output. */
void progress_init_on_stderr(struct progress *progress);
/* True if standard output is a terminal that should get colours. */
bool output_has_colour(void);
/* Shows a progress bar. Callers need not limit their rate: an unchanged frame prints nothing. */
void progress_show(struct progress *progress, const struct progress_frame *frame);
/* Like progress_show(), but for any printable lines, which may use the colours above. When the
 * output is not a terminal, an `urgent` change is printed at once instead of at the next
 * interval. */
void progress_show_text(struct progress *progress, const char *lines, bool urgent);
/* Erases the progress from the terminal. Call this before printing anything else; the next frame is
 * then drawn below that output. */
void progress_erase(struct progress *progress);
void progress_free(struct progress *progress);

#endif
