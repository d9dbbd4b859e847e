#include "base/scan.h"

#include <endian.h>

#include "base/text.h"

static const struct span absent;

static struct span skip_space(struct span text)
{
    while (text.size &&
           (*text.data == ' ' || *text.data == '\n' || *text.data == '\r' || *text.data == '\t'))
        text.data++, text.size--;
    return text;
}

/* Returns the position of the next quote or backslash, or `end`. Most bytes of an object are inside
 * strings, so this function tests eight bytes at a time. */
static const char *skip_plain(const char *at, const char *end)
{
    const uint64_t ones = 0x0101010101010101U;
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        uint64_t quotes = le64toh(word) ^ (ones * '"'), escapes = le64toh(word) ^ (ones * '\\');
        /* The lowest set bit of `hits` lies in the first byte that is zero in `quotes` or in
         * `escapes`. */
        uint64_t hits = (((quotes - ones) & ~quotes) | ((escapes - ones) & ~escapes)) & (ones << 7);
        if (hits)
            return at + __builtin_ctzll(hits) / 8;
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* Returns the position after the closing quote, or NULL. */
static const char *finish_string(bool *escaped, const char *at, const char *end)
{
    while (at < end) {
        if (*escaped)
            *escaped = false, at++;
        else if ((at = skip_plain(at, end)) < end && !(*escaped = *at++ == '\\'))
            return at;
    }
    return NULL;
}

const char *scan_resume(struct scan_state *state, struct span piece)
{
    /* The compiler can keep a local copy of the state in registers. */
    struct scan_state now = *state;
    const char *at = piece.data, *end = span_end(piece);
    bool ended = false;
    while (at < end && !ended) {
        if (now.in_string) {
            if (!(at = finish_string(&now.escaped, at, end)))
                break;
            now.in_string = false;
            ended = !now.depth;
            continue;
        }
        char c = *at++;
        if (c == '"') {
            now.in_string = true;
        } else if (c == '{' || c == '[') {
            now.depth++;
        } else if ((c == '}' || c == ']') && now.depth) {
            ended = !--now.depth;
        }
    }
    *state = now;
    return ended ? at : NULL;
}

size_t scan_count_values(struct span text)
{
    size_t count = 1;
    for (const char *at = text.data, *end = span_end(text); at && at < end;) {
        char c = *at++;
        if (c == '"')
            at = finish_string(&(bool){ false }, at, end);
        count += c == ',' || c == '{' || c == '[';
    }
    return count;
}

struct span scan_value(struct span text)
{
    text = skip_space(text);
    if (!text.size)
        return absent;
    if (*text.data == '{' || *text.data == '[' || *text.data == '"') {
        const char *end = scan_resume(&(struct scan_state){ 0 }, text);
        return end ? span_between(text.data, end) : absent;
    }
    size_t size = 0;
    while (size < text.size && !strchr(",:]} \t\r\n", text.data[size]))
        size++;
    return size ? (struct span){ text.data, size } : absent;
}

/* Skips the character `mark` if it comes next, and returns whether it did. */
static bool accept(struct span *rest, char mark)
{
    *rest = skip_space(*rest);
    if (!rest->size || *rest->data != mark)
        return false;
    rest->data++, rest->size--;
    return true;
}

static bool read_value(struct span *rest, struct span *ret)
{
    *ret = scan_value(*rest);
    *rest = ret->data ? span_between(span_end(*ret), span_end(*rest)) : absent;
    return ret->data != NULL;
}

struct scan scan_object(struct span object)
{
    bool opened = accept(&object, '{');
    return (struct scan){ .rest = opened ? object : absent, .keyed = true };
}

struct scan scan_array(struct span array)
{
    bool opened = accept(&array, '[');
    return (struct scan){ .rest = opened ? array : absent };
}

bool scan_next(struct scan *it)
{
    if (it->value.data && !accept(&it->rest, ','))
        return false;
    if (it->keyed && (!read_value(&it->rest, &it->key) || !accept(&it->rest, ':')))
        return false;
    return read_value(&it->rest, &it->value);
}

bool scan_is_object(struct span value)
{
    return accept(&value, '{');
}

bool scan_is_string(struct span value)
{
    return value.size >= 2 && value.data[0] == '"' && value.data[value.size - 1] == '"';
}

static int32_t read_hex4(const char *at, const char *end)
{
    int32_t code = 0;
    if (end - at < 4)
        return -1;
    for (int i = 0; i < 4; i++) {
        if (hex_digit(at[i]) < 0)
            return -1;
        code = code * 16 + hex_digit(at[i]);
    }
    return code;
}

/* Reads the digits of a "\u" escape, which start at *at. NUL and invalid code points become
 * U+FFFD. */
static int32_t read_code_point(const char **at, const char *end)
{
    int32_t code = read_hex4(*at, end);
    if (code < 0)
        return 0xfffd;
    *at += 4;
    if (code >= 0xd800 && code < 0xdc00 && end - *at >= 6 && memcmp(*at, "\\u", 2) == 0) {
        int32_t low = read_hex4(*at + 2, end);
        if (low >= 0xdc00 && low < 0xe000) {
            *at += 6;
            return 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        }
    }
    return !code || (code >= 0xd800 && code < 0xe000) ? 0xfffd : code;
}

/* Decodes one byte or one escape into `out`, and returns the number of bytes written. */
static size_t decode_next(const char **at, const char *end, char out[4])
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    out[0] = *(*at)++;
    if (out[0] != '\\' || *at == end)
        return 1;
    out[0] = *(*at)++;
    if (out[0] != 'u') {
        const char *letter = out[0] ? strchr(letters, out[0]) : NULL;
        if (letter)
            out[0] = meanings[letter - letters];
        return 1;
    }
    int32_t code = read_code_point(at, end);
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(size == 1 ? code : (0xf00 >> size & 0xf0) | code);
    return size;
}

static bool is_plain(struct span string)
{
    return !memchr(string.data, '\\', string.size);
}

static bool decodes_to(struct span value, struct span text)
{
    if (!scan_is_string(value) || value.size - 2 < text.size)
        return false;
    if (is_plain(value))
        return value.size - 2 == text.size && memcmp(value.data + 1, text.data, text.size) == 0;
    size_t matched = 0;
    for (const char *at = value.data + 1, *end = span_end(value) - 1; at < end;) {
        char bytes[4];
        size_t size = decode_next(&at, end, bytes);
        if (size > text.size - matched || memcmp(bytes, text.data + matched, size) != 0)
            return false;
        matched += size;
    }
    return matched == text.size;
}

bool scan_equals(struct span value, const char *text)
{
    return text && decodes_to(value, span_of(text));
}

static struct span member(struct span object, struct span name)
{
    for (struct scan it = scan_object(object); scan_next(&it);)
        if (decodes_to(it.key, name))
            return it.value;
    return absent;
}

struct span scan_get(struct span object, const char *name)
{
    return member(object, span_of(name));
}

struct span scan_path(struct span object, const char *path)
{
    struct span rest = span_of(path + (*path == '.')), name;
    while (span_split(&rest, '.', &name))
        object = member(object, name);
    return object;
}

bool scan_copy(struct span value, char *out, size_t size)
{
    size_t used = 0;
    *out = '\0';
    if (!scan_is_string(value))
        return false;
    if (is_plain(value) && value.size - 2 < size) {
        *(char *)mempcpy(out, value.data + 1, value.size - 2) = '\0';
        return true;
    }
    for (const char *at = value.data + 1, *end = span_end(value) - 1; at < end;) {
        char bytes[4];
        size_t count = decode_next(&at, end, bytes);
        if (used + count >= size) {
            *out = '\0';
            return false;
        }
        memcpy(out + used, bytes, count);
        used += count;
    }
    out[used] = '\0';
    return true;
}

char *scan_dup(struct span value)
{
    if (!scan_is_string(value))
        return NULL;
    /* Decoding can make a string longer only through a "\u" without digits, which becomes three
     * bytes. */
    size_t size = is_plain(value) ? value.size : value.size * 2;
    char *text = xcalloc(size, 1);
    scan_copy(value, text, size);
    return text;
}

int64_t scan_integer(struct span value, int64_t fallback)
{
    int64_t number;
    return parse_integer(value, &number) ? number : fallback;
}

void buf_add_json_string(struct buf *buf, struct span text)
{
    buf_add_char(buf, '"');
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c == '"' || c == '\\')
            buf_add_char(buf, '\\');
        if (c < 0x20)
            buf_printf(buf, "\\u%04x", c);
        else
            buf_add_char(buf, (char)c);
    }
    buf_add_char(buf, '"');
}

void buf_add_json_with(struct buf *buf, struct span object, const char *name, struct span value)
{
    const char *separator = "";
    buf_add_char(buf, '{');
    for (struct scan it = scan_object(object); scan_next(&it);) {
        bool chosen = scan_equals(it.key, name);
        if (chosen && !value.data)
            continue;
        buf_add_text(buf, separator);
        buf_add_span(buf, span_between(it.key.data, it.value.data));
        buf_add_span(buf, chosen ? value : it.value);
        separator = ",";
        if (chosen)
            value = absent;
    }
    if (value.data) {
        buf_add_text(buf, separator);
        buf_add_json_string(buf, span_of(name));
        buf_add_char(buf, ':');
        buf_add_span(buf, value);
    }
    buf_add_char(buf, '}');
}
