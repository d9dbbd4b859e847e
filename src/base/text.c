#include "base/text.h"

const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static bool is_continuation(char c)
{
    return ((unsigned char)c & 0xc0) == 0x80;
}

void text_copy(char *out, size_t size, const char *text)
{
    text = or_empty(text);
    size_t length = strnlen(text, size - 1);
    while (length && is_continuation(text[length]))
        length--;
    memmove(out, text, length);
    out[length] = '\0';
}

void text_vformat(char *out, size_t size, const char *template, va_list arguments)
{
    AUTO_FREE char *text = vformat(template, arguments);
    text_copy(out, size, text);
}

bool parse_integer(struct span text, int64_t *ret)
{
    bool negative = text.size && text.data[0] == '-';
    int64_t value = 0;
    if (text.size == (size_t)negative)
        return false;
    for (size_t i = negative; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || value > (INT64_MAX - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *ret = negative ? -value : value;
    return true;
}

int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

/* Returns the length in bytes of the first character, or 0 if that character is unprintable or not
 * valid UTF-8. */
static size_t printable_length(const char *text)
{
    static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80)
        return lead >= 0x20 && lead != 0x7f;
    if (lead < 0xc0 || lead > 0xf4)
        return 0;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    uint32_t code = lead & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return 0;
        code = code << 6 | ((unsigned char)text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void buf_add_printable(struct buf *buf, const char *text)
{
    while (*text) {
        size_t length = printable_length(text);
        if (length)
            buf_add(buf, text, length);
        else
            buf_printf(buf, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

char *vformat_printable(const char *template, va_list arguments)
{
    AUTO_FREE char *text = vformat(template, arguments);
    struct buf printable = { 0 };
    buf_add_printable(&printable, text);
    return buf_take(&printable);
}
