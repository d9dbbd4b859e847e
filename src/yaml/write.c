/* Writes JSON values as block-style YAML. This file chooses the style of each string, and libyaml's
 * emitter does the layout and the escaping. */
#include "yaml/yaml.h"

#include <ctype.h>

#include <yaml.h>

#include "base/text.h"
#include "yaml/scalar.h"

/* True if the text has a NUL, or a line break other than "\n". Only escapes preserve these. */
static bool needs_escapes(struct span text)
{
    return strlen(text.data) < text.size || span_contains(text, "\r") ||
           span_contains(text, "\xc2\x85") || span_contains(text, "\u2028") ||
           span_contains(text, "\u2029");
}

/* True if every YAML reader takes the text for the same string when it has no quotes. */
static bool can_be_plain(const char *s)
{
    if (!*s || strchr(" :", s[strlen(s) - 1]) || strchr(" ?:,[]{}#&*!|>'\"%@`", *s) ||
        strchr(s, '\n') || strstr(s, ": ") || strstr(s, " #"))
        return false;
    if (same(s, "-") || same(s, "<<") || same(s, "=") || after_prefix(s, "- ") ||
        after_prefix(s, "---") || after_prefix(s, "..."))
        return false;
    /* Some readers take "2001-12-14" for a date, and "1:30" for a number in base 60. */
    const char *digits = s + (*s == '-' || *s == '+');
    if (isdigit((unsigned char)*digits) && strpbrk(digits, ":-") &&
        !digits[strspn(digits, "0123456789:-+._TtZ ")])
        return false;
    json_auto_t *value = yaml_plain_value(s);
    return json_is_string(value);
}

/* True if the text has several lines and fits a "|" or "|-" block without further indicators. */
static bool can_be_literal(const char *text)
{
    return strchr(text, '\n') && !strchr(" \n", *text) && !has_suffix(text, "\n\n");
}

/* The emitter overrides this choice with double quotes if the text has an unprintable character. */
static yaml_scalar_style_t string_style(struct span text)
{
    if (needs_escapes(text))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (can_be_literal(text.data))
        return YAML_LITERAL_SCALAR_STYLE;
    return can_be_plain(text.data) ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

/* Emits an event. `initialized` is the result of the libyaml call that filled it in. The events
 * come in a valid order and jansson's strings are valid UTF-8, so only memory can be lacking. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int initialized)
{
    if (!initialized || !yaml_emitter_emit(emitter, event))
        abort();
}

static void emit_scalar(yaml_emitter_t *emitter, struct span text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text.data, (int)text.size,
                                      true, true, style));
}

static void emit_value(yaml_emitter_t *emitter, const json_t *value)
{
    yaml_event_t event;
    json_t *member;
    if (json_is_object(value)) {
        const char *key;
        emit(emitter, &event,
             yaml_mapping_start_event_initialize(&event, NULL, NULL, true,
                                                 YAML_BLOCK_MAPPING_STYLE));
        json_object_foreach ((json_t *)value, key, member) {
            emit_scalar(emitter, span_of(key), string_style(span_of(key)));
            emit_value(emitter, member);
        }
        emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
    } else if (json_is_array(value)) {
        size_t index;
        emit(emitter, &event,
             yaml_sequence_start_event_initialize(&event, NULL, NULL, true,
                                                  YAML_BLOCK_SEQUENCE_STYLE));
        json_array_foreach (value, index, member)
            emit_value(emitter, member);
        emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
    } else if (json_is_string(value)) {
        struct span text = { json_string_value(value), json_string_length(value) };
        emit_scalar(emitter, text, string_style(text));
    } else {
        AUTO_BUF struct buf text = { 0 };
        if (json_is_real(value))
            buf_add_real(&text, json_real_value(value));
        else
            buf_add_json(&text, value);
        emit_scalar(emitter, buf_span(&text), YAML_PLAIN_SCALAR_STYLE);
    }
}

static int on_output(void *buf, unsigned char *bytes, size_t size)
{
    buf_add(buf, bytes, size);
    return 1;
}

void buf_add_yaml(struct buf *buf, const json_t *value)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    must(yaml_emitter_initialize(&emitter) ? &emitter : NULL);
    yaml_emitter_set_output(&emitter, on_output, buf);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1); /* Long lines are never folded. */
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    emit_value(&emitter, value);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, true));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);
}
