#include "cli/ui/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

#define PLAIN_INTERVAL (2 * SECOND)
#define BAR_MIN 8
#define BAR_MAX 30
#define HANGING_INDENT 13
#define ERASE_LINE_END "\033[K"
#define ERASE_BELOW "\033[J"

static struct progress progress_on(int fd)
{
    bool terminal = isatty(fd) && !same(getenv("TERM"), "dumb");
    return (struct progress){ .fd = fd,
                              .terminal = terminal,
                              .colour = terminal && is_empty(getenv("NO_COLOR")) };
}

void progress_init(struct progress *progress)
{
    *progress = progress_on(STDOUT_FILENO);
}

void progress_init_on_stderr(struct progress *progress)
{
    *progress = progress_on(STDERR_FILENO);
}

bool output_has_colour(void)
{
    return progress_on(STDOUT_FILENO).colour;
}

static void print_progress(const struct progress *progress, const struct buf *text)
{
    if (progress->fd == STDERR_FILENO)
        fputs(buf_text(text), stderr);
    else
        print_buf(text);
}

static void add_pace(struct buf *out, const struct progress *progress,
                     const struct progress_frame *frame, int64_t now)
{
    int64_t elapsed = now - progress->started_at;
    if (frame->done <= progress->done_at_start || elapsed <= 0)
        return;
    double rate = (double)(frame->done - progress->done_at_start) * SECOND / (double)elapsed;
    buf_printf(out, "  %.*f/s", rate < 10 ? 1 : 0, rate);
    if (frame->done < frame->total && !frame->last) {
        int64_t left = (int64_t)((double)(frame->total - frame->done) / rate + 1) * SECOND;
        buf_printf(out, "  %s left", format_age(left).text);
    }
}

static void add_bar(struct buf *out, const struct progress *progress,
                    const struct progress_frame *frame, size_t width)
{
    size_t filled = frame->total ? width * MIN(frame->done, frame->total) / frame->total : width;
    buf_printf(out, " [%s", progress->colour ? GREEN : "");
    for (size_t i = 0; i < filled; i++)
        buf_add_char(out, '=');
    buf_printf(out, "%s%*s]", progress->colour ? RESET : "", (int)(width - filled), "");
}

static void add_return(struct buf *out, const struct progress *progress)
{
    if (progress->drawn_lines)
        buf_printf(out, "\r\033[%zuA", progress->drawn_lines);
}

static void measure(const struct progress *progress, size_t *ret_columns, size_t *ret_rows)
{
    struct winsize size = { 0 };
    ioctl(progress->fd, TIOCGWINSZ, &size);
    *ret_columns = (size.ws_col ? size.ws_col : 80) - 1U;
    *ret_rows = (size.ws_row ? size.ws_row : 24) - 1U;
}

static void redraw(struct progress *progress, struct buf *body, size_t lines)
{
    AUTO_BUF struct buf out = { 0 };
    if (!progress->drawn_lines || !same(body->data, progress->shown.data)) {
        add_return(&out, progress);
        buf_printf(&out, "%s" ERASE_BELOW, buf_text(body));
        print_progress(progress, &out);
        buf_replace(&progress->shown, body);
    }
    progress->drawn_lines = lines;
}

/* Draws a frame, cut to the terminal's size. If a line wrapped or scrolled away, the next redraw
 * would move the cursor up by the wrong number of lines. */
static void draw(struct progress *progress, const struct progress_frame *frame, struct span label,
                 struct span counts)
{
    AUTO_BUF struct buf body = { 0 };
    size_t columns, rows, lines = 1;
    measure(progress, &columns, &rows);

    counts = text_fit(counts, columns);
    label = text_fit(label, columns - counts.size);
    size_t room = columns - counts.size - text_width(label);
    buf_add_span(&body, label);
    if (room >= BAR_MIN + 3)
        add_bar(&body, progress, frame, MIN(room - 3, BAR_MAX));
    buf_printf(&body, "%.*s" ERASE_LINE_END "\n", SPAN_ARG(counts));
    for (struct span rest = span_of(frame->details), line;
         lines < rows && span_split(&rest, '\n', &line) && rest.data; lines++) {
        line = text_fit(line, columns);
        buf_printf(&body, "%.*s" ERASE_LINE_END "\n", SPAN_ARG(line));
    }
    redraw(progress, &body, frame->last ? 0 : lines);
}

/* Appends a line cut to `columns`, but keeps all its colour codes, so that the final reset is not
 * lost. */
static void add_coloured(struct buf *out, struct span line, size_t columns)
{
    struct span text, code;
    while (span_split(&line, '\033', &text)) {
        text = text_fit(text, columns);
        columns -= text_width(text);
        buf_add_span(out, text);
        if (span_split(&line, 'm', &code))
            buf_printf(out, "\033%.*sm", SPAN_ARG(code));
    }
}

/* Removes from the start of `line` as much as fits in `columns`, and returns that part. The break
 * is at a space where possible. */
static struct span take_row(struct span *line, size_t columns)
{
    struct span row = text_fit(*line, columns);
    const char *space = row.size < line->size ? memrchr(line->data, ' ', row.size + 1) : NULL;
    if (space && (size_t)(space - row.data) > row.size / 2)
        row = span_between(row.data, space);
    *line = span_trim((struct span){ line->data + row.size, line->size - row.size });
    return row;
}

/* Draws text with its uncoloured lines wrapped instead of cut, because a message often ends with
 * the fix. */
static void draw_text(struct progress *progress, const char *text)
{
    AUTO_BUF struct buf body = { 0 };
    size_t columns, rows, lines = 0;
    measure(progress, &columns, &rows);
    for (struct span rest = span_of(text), line;
         lines < rows && span_split(&rest, '\n', &line) && rest.data;) {
        size_t indent = 0;
        do {
            buf_printf(&body, "%*s", (int)indent, "");
            if (span_contains(line, "\033")) {
                add_coloured(&body, line, columns);
                line.size = 0;
            } else if (line.size) {
                buf_add_span(&body, take_row(&line, columns - indent));
            }
            buf_add_text(&body, ERASE_LINE_END "\n");
            indent = MIN(HANGING_INDENT, columns / 2);
        } while (++lines < rows && line.size);
    }
    redraw(progress, &body, lines);
}

void progress_show_text(struct progress *progress, const char *lines, bool urgent)
{
    int64_t now = clock_now();
    if (progress->terminal) {
        draw_text(progress, lines);
    } else if ((urgent || !progress->shown_at || now - progress->shown_at >= PLAIN_INTERVAL) &&
               !same(lines, progress->shown.data)) {
        buf_free(&progress->shown);
        buf_add_text(&progress->shown, lines);
        print_progress(progress, &progress->shown);
        progress->shown_at = now;
    }
}

void progress_show(struct progress *progress, const struct progress_frame *frame)
{
    AUTO_BUF struct buf label = { 0 }, counts = { 0 }, state = { 0 }, out = { 0 };
    int64_t now = clock_now();
    if (!progress->started_at) {
        progress->started_at = progress->shown_at = now;
        progress->done_at_start = frame->done;
    }
    buf_add_printable(&label, frame->label);
    buf_printf(&counts, " %zu/%zu", frame->done, frame->total);
    buf_printf(&state, "%s\n%s", counts.data, or_empty(frame->details));
    add_pace(&counts, progress, frame, now);
    if (progress->terminal) {
        draw(progress, frame, buf_span(&label), buf_span(&counts));
    } else if ((frame->last || now - progress->shown_at >= PLAIN_INTERVAL) &&
               !same(state.data, progress->shown.data)) {
        buf_printf(&out, "%s:%s\n%s", buf_text(&label), counts.data, or_empty(frame->details));
        print_progress(progress, &out);
        buf_replace(&progress->shown, &state);
        progress->shown_at = now;
    }
}

void progress_erase(struct progress *progress)
{
    AUTO_BUF struct buf out = { 0 };
    if (!progress->drawn_lines)
        return;
    add_return(&out, progress);
    buf_add_text(&out, ERASE_BELOW);
    print_progress(progress, &out);
    progress->drawn_lines = 0;
}

void progress_free(struct progress *progress)
{
    buf_free(&progress->shown);
}
