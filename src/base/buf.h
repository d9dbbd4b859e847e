/* A growable byte buffer whose content is always followed by a NUL. A zeroed buffer is empty. */
#ifndef BATON_BASE_BUF_H
#define BATON_BASE_BUF_H

#include "base/mem.h"
#include "base/span.h"

struct buf {
    char *data;
    size_t size, capacity;
};

#define AUTO_BUF AUTO(buf_free)

void buf_add(struct buf *buf, const void *data, size_t size);
/* Appends bytes that came from a peer. Returns false and appends nothing if the buffer would grow
 * beyond `limit`. */
bool buf_add_within(struct buf *buf, const void *data, size_t size, size_t limit);
void buf_add_span(struct buf *buf, struct span span);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *template, ...) PRINTF(2, 3);
/* Adds the separator unless the buffer is empty. */
void buf_separate(struct buf *buf, const char *separator);

void buf_truncate(struct buf *buf, size_t size);
void buf_drop_front(struct buf *buf, size_t size);
/* Frees *buf and moves *other into it. */
void buf_replace(struct buf *buf, struct buf *other);
void buf_free(struct buf *buf);

const char *buf_text(const struct buf *buf); /* The result is never NULL. */
struct span buf_span(const struct buf *buf);
/* Empties the buffer and returns its text, which is never NULL. The caller frees the text. */
char *buf_take(struct buf *buf);

#endif
