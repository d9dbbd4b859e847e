#include "yaml/parse.h"

#include <yaml.h>

#include "base/encode.h"
#include "base/text.h"
#include "yaml/scalar.h"

#define NBSP "\xc2\xa0"
#define TAG_PREFIX "tag:yaml.org,2002:"
/* One JSON value takes roughly this much memory, not counting its text. */
#define VALUE_COST 128

struct yaml_reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct span text;
    struct yaml_source *source;
    json_t *anchors;
    struct buf path;
    struct error *err;
};

static size_t current_line(const struct yaml_reader *reader)
{
    return reader->source->line + reader->event.start_mark.line;
}

static PRINTF(2, 3) json_t *refuse(struct yaml_reader *reader, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *cause = vformat_printable(template, arguments);
    va_end(arguments);
    error_set(reader->err, "%s:%zu: %s", reader->source->name, current_line(reader), cause);
    return NULL;
}

/* True if the line has a no-break space where YAML needs a plain space, as often happens in text
 * copied from a web page. */
static bool has_misplaced_nbsp(struct span line)
{
    line = span_trim(line);
    return span_contains(line, ":" NBSP) ||
           span_contains((struct span){ line.data, MIN(line.size, strlen("-" NBSP)) }, NBSP);
}

static void explain_syntax(struct yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line;
    const char *fix = "check the indentation, quotes, commas and brackets there";
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->text.size); i++)
            line += reader->text.data[i] == '\n';
        fix = "save it as UTF-8 text";
    } else {
        struct span rest = reader->text, text = { 0 };
        size_t pasted = 0; /* The parser may report a no-break space only on the line after it. */
        for (size_t i = 0; i <= line && span_split(&rest, '\n', &text); i++)
            if (i + 1 >= line && !pasted && has_misplaced_nbsp(text))
                pasted = i + 1;
        if (text.size && memchr(text.data, '\t', (size_t)(span_trim(text).data - text.data)))
            fix = "indent with spaces, not tabs";
        if (pasted) {
            line = pasted - 1;
            fix = "replace the no-break spaces (U+00A0) there with plain ones";
        }
    }
    error_set(reader->err, "%s:%zu: not valid YAML or JSON: %s%s%s; %s", reader->source->name,
              reader->source->line + line, or_empty(parser->problem), parser->context ? " " : "",
              or_empty(parser->context), fix);
}

static bool advance(struct yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    explain_syntax(reader);
    return false;
}

static json_t *too_deep(struct yaml_reader *reader)
{
    return refuse(reader, "the document is nested more than %d levels deep; use fewer levels",
                  YAML_MAX_DEPTH);
}

/* Adds the size of a copy of the value to the alias expansion total, before the copy is made.
 * Returns false if a limit is exceeded. */
static bool count_expansion(struct yaml_reader *reader, json_t *value, size_t depth)
{
    reader->source->expanded += VALUE_COST + json_string_length(value);
    if (depth > YAML_MAX_DEPTH)
        return too_deep(reader);
    if (reader->source->expanded > YAML_MAX_EXPANSION)
        return refuse(reader, "aliases expand to more than the limit of %zu MiB; use fewer aliases",
                      YAML_MAX_EXPANSION / MIB);
    size_t index;
    const char *key;
    json_t *member;
    json_array_foreach (value, index, member)
        if (!count_expansion(reader, member, depth + 1))
            return false;
    json_object_foreach (value, key, member) {
        reader->source->expanded += strlen(key);
        if (!count_expansion(reader, member, depth + 1))
            return false;
    }
    return true;
}

static json_t *read_alias(struct yaml_reader *reader, size_t depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    json_t *value = json_object_get(reader->anchors, name);
    if (!value)
        return refuse(reader,
                      "*%s refers to no complete anchor; define &%s before it, in the "
                      "same document",
                      name, name);
    return count_expansion(reader, value, depth) ? must(json_deep_copy(value)) : NULL;
}

static json_t *read_binary(struct yaml_reader *reader, struct span text)
{
    AUTO_BUF struct buf bytes = { 0 };
    json_t *value =
        buf_add_from_base64(&bytes, text) ? json_stringn(buf_text(&bytes), bytes.size) : NULL;
    return value ? value : refuse(reader, "!!binary must be base64 of UTF-8 text; remove the tag");
}

static json_t *read_scalar(struct yaml_reader *reader)
{
    struct span text = { (const char *)reader->event.data.scalar.value,
                         reader->event.data.scalar.length };
    const char *tag = (const char *)reader->event.data.scalar.tag;
    const char *type = after_prefix(tag, TAG_PREFIX);
    if (same(type, "binary"))
        return read_binary(reader, text);
    bool typed =
        same(type, "int") || same(type, "float") || same(type, "bool") || same(type, "null");
    if (!typed && (tag || reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE))
        return must(json_stringn_nocheck(text.data, text.size));

    json_t *value = yaml_plain_value(text.data);
    if (!value)
        return refuse(reader, "%s is not a number that JSON can hold; put it in quotes", text.data);
    if (!typed || (same(type, "int") && json_is_integer(value)) ||
        (same(type, "float") && json_is_number(value)) ||
        (same(type, "bool") && json_is_boolean(value)) ||
        (same(type, "null") && json_is_null(value)))
        return value;
    json_decref(value);
    return refuse(reader, "the value does not fit its tag !!%s; remove the tag", type);
}

static json_t *read_node(struct yaml_reader *reader, size_t depth);

/* Reads the node at the current event as the member `name` of its parent, and records its line. */
static json_t *read_member(struct yaml_reader *reader, const char *name, size_t line, size_t depth)
{
    size_t parent = reader->path.size;
    if (reader->source->lines) {
        /* The key is truncated, because otherwise a long key would be stored again for every value
         * below it. */
        buf_printf(&reader->path, ".%.40s", name);
        json_object_set_new_nocheck(reader->source->lines, buf_text(&reader->path),
                                    json_integer((json_int_t)line));
    }
    json_t *value = read_node(reader, depth + 1);
    buf_truncate(&reader->path, parent);
    return value;
}

static json_t *read_sequence(struct yaml_reader *reader, size_t depth)
{
    json_auto_t *array = must(json_array());
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return json_incref(array);
        char index[24];
        snprintf(index, sizeof index, "%zu", json_array_size(array));
        json_t *element = read_member(reader, index, current_line(reader), depth);
        if (!element)
            break;
        json_array_append_new(array, element);
    }
    return NULL;
}

/* Applies a "<<" merge key. As in kubectl, merged keys override the keys written before "<<", and
 * earlier maps in a list override later maps. */
static bool merge(struct yaml_reader *reader, json_t *object, json_t *from)
{
    bool merged = json_is_array(from) || json_object_update(object, from) == 0;
    for (size_t i = json_array_size(from); merged && i > 0; i--)
        merged = json_object_update(object, json_array_get(from, i - 1)) == 0;
    return merged ||
           refuse(reader, "<< takes a map or a list of maps; quote it to use it as a key");
}

static bool read_key(struct yaml_reader *reader, size_t depth, struct buf *ret)
{
    json_auto_t *key = read_node(reader, depth + 1);
    if (!key)
        return false;
    if (json_is_string(key))
        buf_add(ret, json_string_value(key), json_string_length(key));
    else if (json_is_real(key))
        buf_add_real(ret, json_real_value(key));
    else if (json_is_integer(key) || json_is_boolean(key))
        buf_add_json(ret, key);
    else
        return refuse(reader, "a key must be text, not null, a list or a map; put it in quotes");
    return strlen(buf_text(ret)) == ret->size || refuse(reader, "a key holds a NUL; remove it");
}

static json_t *read_mapping(struct yaml_reader *reader, size_t depth)
{
    json_auto_t *object = must(json_object());
    json_auto_t *seen = reader->source->unique_keys ? must(json_object()) : NULL;
    while (advance(reader)) {
        const yaml_event_t *event = &reader->event;
        if (event->type == YAML_MAPPING_END_EVENT)
            return json_incref(object);
        bool may_merge = event->type == YAML_SCALAR_EVENT &&
                         (event->data.scalar.plain_implicit ||
                          same((const char *)event->data.scalar.tag, TAG_PREFIX "merge"));
        size_t line = current_line(reader);
        AUTO_BUF struct buf key = { 0 };
        if (!read_key(reader, depth, &key) ||
            (json_object_get(seen, buf_text(&key)) &&
             !refuse(reader, "this key is repeated; join its values")) ||
            !advance(reader))
            break;
        json_object_set_nocheck(seen, buf_text(&key), json_true());
        json_auto_t *value = read_member(reader, buf_text(&key), line, depth);
        if (!value)
            break;
        if (!may_merge || !same(buf_text(&key), "<<"))
            json_object_set_nocheck(object, buf_text(&key), value);
        else if (!merge(reader, object, value))
            break;
    }
    return NULL;
}

static json_t *read_node(struct yaml_reader *reader, size_t depth)
{
    const yaml_event_t *event = &reader->event;
    if (depth > YAML_MAX_DEPTH)
        return too_deep(reader);
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    bool scalar = event->type == YAML_SCALAR_EVENT, map = event->type == YAML_MAPPING_START_EVENT;
    AUTO_FREE char *anchor = xstrdup((const char *)(scalar ? event->data.scalar.anchor
                                                    : map  ? event->data.mapping_start.anchor
                                                           : event->data.sequence_start.anchor));
    json_t *value = scalar ? read_scalar(reader)
                    : map  ? read_mapping(reader, depth)
                           : read_sequence(reader, depth);
    if (value && anchor)
        json_object_set_nocheck(reader->anchors, anchor, value);
    return value;
}

/* Fails if anything follows the first document. kubectl silently ignores such text, and so can lose
 * whole objects. */
static bool nothing_follows(struct yaml_reader *reader)
{
    const yaml_event_t *event = &reader->event;
    while (advance(reader)) {
        if (event->type == YAML_STREAM_END_EVENT)
            return true;
        if (event->type != YAML_DOCUMENT_START_EVENT && event->type != YAML_DOCUMENT_END_EVENT &&
            (event->type != YAML_SCALAR_EVENT || event->data.scalar.length))
            break;
    }
    size_t line = reader->parser.error ? reader->parser.problem_mark.line : event->start_mark.line;
    error_set(reader->err, "%s:%zu: %s", reader->source->name, reader->source->line + line,
              span_contains(reader->text, "\r---")
                  ? "its lines end with CR alone; save it with LF or CRLF"
                  : "the document has ended before this line; check the indentation, or put a "
                    "\"---\" line between two objects");
    return false;
}

static json_t *read_document(struct yaml_reader *reader)
{
    do {
        if (!advance(reader))
            return NULL;
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return json_null();
    } while (reader->event.type == YAML_STREAM_START_EVENT ||
             reader->event.type == YAML_DOCUMENT_START_EVENT);
    json_auto_t *value = read_node(reader, 0);
    if (!value || !advance(reader) || (reader->source->whole && !nothing_follows(reader)))
        return NULL;
    return json_incref(value);
}

json_t *yaml_parse(struct span text, struct yaml_source *source, struct error *err)
{
    struct yaml_reader reader = {
        .text = text, .source = source, .anchors = must(json_object()), .err = err
    };
    must(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)or_empty(text.data),
                                 text.size);
    json_t *value = read_document(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    buf_free(&reader.path);
    return value;
}
