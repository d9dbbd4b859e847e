/* JSON values as block-style YAML. */
#include "kube/yaml.h"

#include <ctype.h>

#include "base/text.h"
#include "kube/yaml_scalar.h"

/* A longer key needs the explicit "? " form. */
#define MAX_SIMPLE_KEY 1000

/* Decodes the character at *at. jansson's strings are valid UTF-8. */
static uint32_t next_character(const char **at, const char *end)
{
    uint32_t code = (unsigned char)*(*at)++;
    int more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0;
    if (more)
        code &= 0x3fU >> more;
    for (; more && *at < end; more--)
        code = code << 6 | ((unsigned char)*(*at)++ & 0x3f);
    return code;
}

/* Controls, and what YAML takes for a line break or a byte order mark. */
static bool needs_escape(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
           code == 0xfeff || code == 0xfffe || code == 0xffff;
}

static bool is_printable(struct span text, bool with_newlines)
{
    for (const char *at = text.data; at < span_end(text);) {
        uint32_t code = next_character(&at, span_end(text));
        if (needs_escape(code) && !(with_newlines && code == '\n'))
            return false;
    }
    return true;
}

static bool can_be_plain(struct span text)
{
    const char *s = text.data;
    if (!text.size || !is_printable(text, false) || strchr(" :", s[text.size - 1]) ||
        strchr(" ?:,[]{}#&*!|>'\"%@`", *s) || strstr(s, ": ") || strstr(s, " #"))
        return false;
    if (same(s, "-") || same(s, "<<") || same(s, "=") || after_prefix(s, "- ") ||
        after_prefix(s, "---") || after_prefix(s, "..."))
        return false;
    /* Other readers take these for dates and for numbers in base 60. */
    const char *digits = s + (*s == '-' || *s == '+');
    if (isdigit((unsigned char)*digits) && strpbrk(digits, ":-") &&
        !digits[strspn(digits, "0123456789:-+._TtZ ")])
        return false;
    json_auto_t *value = yaml_plain_value(s);
    return json_is_string(value);
}

static void add_inline_string(struct buf *buf, struct span text)
{
    if (can_be_plain(text)) {
        buf_add_span(buf, text);
        return;
    }
    buf_add_char(buf, '"');
    for (const char *at = text.data; at < span_end(text);) {
        const char *start = at;
        uint32_t code = next_character(&at, span_end(text));
        if (code == '"' || code == '\\')
            buf_printf(buf, "\\%c", *start);
        else if (code == '\n' || code == '\t')
            buf_add_text(buf, code == '\n' ? "\\n" : "\\t");
        else if (needs_escape(code))
            buf_printf(buf, "\\u%04x", (unsigned)code);
        else
            buf_add_span(buf, span_between(start, at));
    }
    buf_add_char(buf, '"');
}

static bool can_be_literal(struct span text)
{
    return span_contains(text, "\n") && is_printable(text, true) && !strchr(" \n", *text.data) &&
           !span_contains(text, " \n") && !has_suffix(text.data, " ") &&
           !has_suffix(text.data, "\n\n");
}

static void add_literal(struct buf *buf, struct span text, int indent)
{
    bool ended = has_suffix(text.data, "\n");
    text.size -= ended;
    buf_add_text(buf, ended ? "|" : "|-");
    for (struct span line; span_split(&text, '\n', &line);)
        buf_printf(buf, "\n%*s%.*s", line.size ? indent : 0, "", SPAN_ARG(line));
}

static void add_scalar(struct buf *buf, const json_t *value, int indent)
{
    struct span text = { json_string_value(value), json_string_length(value) };
    if (text.data && can_be_literal(text))
        add_literal(buf, text, MAX(indent, 2));
    else if (text.data)
        add_inline_string(buf, text);
    else if (json_is_real(value))
        buf_add_real(buf, json_real_value(value));
    else
        buf_add_json(buf, value);
    buf_add_char(buf, '\n');
}

static void add_value(struct buf *buf, const json_t *value, int indent);

static void add_member(struct buf *buf, const char *name, const json_t *value, int indent)
{
    AUTO_BUF struct buf key = { 0 };
    add_inline_string(&key, span_of(name));
    if (key.size > MAX_SIMPLE_KEY)
        buf_printf(buf, "? %s\n%*s:", buf_text(&key), indent, "");
    else
        buf_printf(buf, "%s:", buf_text(&key));
    /* As in kubectl's output, a list is not indented under its key. */
    int inner = json_array_size(value) ? indent : indent + 2;
    if (json_array_size(value) || json_object_size(value))
        buf_printf(buf, "\n%*s", inner, "");
    else
        buf_add_char(buf, ' ');
    add_value(buf, value, inner);
}

/* The first line is already indented. */
static void add_value(struct buf *buf, const json_t *value, int indent)
{
    size_t count = 0, index;
    const char *name;
    json_t *member;
    json_object_foreach ((json_t *)value, name, member) {
        buf_printf(buf, "%*s", count++ ? indent : 0, "");
        add_member(buf, name, member, indent);
    }
    json_array_foreach (value, index, member) {
        buf_printf(buf, "%*s- ", count++ ? indent : 0, "");
        add_value(buf, member, indent + 2);
    }
    if (!count)
        add_scalar(buf, value, indent);
}

void buf_add_yaml(struct buf *buf, const json_t *value)
{
    add_value(buf, value, 0);
}
