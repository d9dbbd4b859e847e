#include "base/buf.h"

void buf_add(struct buf *buf, const void *data, size_t size)
{
    size_t needed = buf->size + size + 1;
    if (!buf->data || needed > buf->capacity) {
        buf->capacity = MAX(needed, MAX(buf->capacity + buf->capacity / 2, (size_t)64));
        buf->data = xrealloc(buf->data, buf->capacity);
    }
    if (size)
        memcpy(buf->data + buf->size, data, size);
    buf->size += size;
    buf->data[buf->size] = '\0';
}

bool buf_add_within(struct buf *buf, const void *data, size_t size, size_t limit)
{
    if (size > limit || buf->size > limit - size)
        return false;
    buf_add(buf, data, size);
    return true;
}

void buf_add_span(struct buf *buf, struct span span)
{
    buf_add(buf, span.data, span.size);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_printf(struct buf *buf, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *text = vformat(template, arguments);
    va_end(arguments);
    buf_add_text(buf, text);
}

void buf_separate(struct buf *buf, const char *separator)
{
    if (buf->size)
        buf_add_text(buf, separator);
}

void buf_truncate(struct buf *buf, size_t size)
{
    if (size < buf->size) {
        buf->size = size;
        buf->data[size] = '\0';
    }
}

void buf_drop_front(struct buf *buf, size_t size)
{
    if (!size)
        return;
    memmove(buf->data, buf->data + size, buf->size - size + 1);
    buf->size -= size;
}

void buf_replace(struct buf *buf, struct buf *other)
{
    free(buf->data);
    *buf = *other;
    *other = (struct buf){ 0 };
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){ 0 };
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

struct span buf_span(const struct buf *buf)
{
    return (struct span){ buf_text(buf), buf->size };
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){ 0 };
    return text;
}
