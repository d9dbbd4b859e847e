/* Turns a file's bytes into documents. This handles encodings, JSON, "---" separators and Lists. */
#include "yaml/yaml.h"

#include <iconv.h>

#include <yaml.h>

#include "base/text.h"
#include "yaml/parse.h"

static bool starts_with(struct span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static struct span skip(struct span text, size_t size)
{
    return (struct span){ text.data + size, text.size - size };
}

static struct span skip_bom(struct span text)
{
    return starts_with(text, "\xef\xbb\xbf") ? skip(text, 3) : text;
}

static size_t count_lines(struct span text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* Asks libyaml which encoding the text's byte order mark announces. */
static bool is_utf16(struct span text)
{
    yaml_parser_t parser;
    yaml_token_t start;
    must(yaml_parser_initialize(&parser) ? &parser : NULL);
    yaml_parser_set_input_string(&parser, (const unsigned char *)or_empty(text.data),
                                 MIN(text.size, 2));
    bool utf16 =
        yaml_parser_scan(&parser, &start) && start.data.stream_start.encoding != YAML_UTF8_ENCODING;
    yaml_parser_delete(&parser);
    return utf16;
}

/* libyaml can parse UTF-16 itself, but jansson cannot, and `baton inject` copies the input's text
 * to its output. So the whole input is converted first. */
static int to_utf8(struct span text, const char *name, struct buf *out, struct error *err)
{
    if (!is_utf16(text)) {
        buf_add_span(out, skip_bom(text));
        return 0;
    }
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return fail(err, "%s: this system has no converter for UTF-16; save the file as UTF-8 text",
                    name);
    size_t room = text.size * 2;
    AUTO_FREE char *utf8 = xcalloc(room, 1);
    char *from = (char *)text.data, *to = utf8;
    iconv(converter, &from, &text.size, &to, &room);
    iconv_close(converter);
    buf_add_span(out, span_between(utf8, to));
    if (text.size)
        return fail(err, "%s:%zu: not valid UTF-16; save the file as UTF-8 text", name,
                    count_lines(buf_span(out)) + 1);
    return 0;
}

static size_t json_flags(const struct yaml_source *source)
{
    return JSON_ALLOW_NUL | (source->unique_keys ? JSON_REJECT_DUPLICATES : 0);
}

/* Tries jansson first, because libyaml rejects some valid JSON, such as escaped surrogate pairs and
 * leading tabs. */
static json_t *read_one(struct span text, struct yaml_source *source, struct error *err)
{
    text = skip_bom(text);
    json_t *value = starts_with(span_trim(text), "{")
                        ? json_loadb(text.data, text.size, json_flags(source), NULL)
                        : NULL;
    return value ? value : yaml_parse(text, source, err);
}

json_t *yaml_read_with_lines(struct span text, const char *name, json_t *lines, struct error *err)
{
    AUTO_BUF struct buf utf8 = { 0 };
    struct yaml_source source = { .name = name, .line = 1, .lines = lines };
    return to_utf8(text, name, &utf8, err) < 0 ? NULL : read_one(buf_span(&utf8), &source, err);
}

json_t *yaml_read(struct span text, const char *name, struct error *err)
{
    return yaml_read_with_lines(text, name, NULL, err);
}

/* Adds a document, taking ownership of `value`, and advances the source's line number past
 * `text`. */
static void add_document(struct yaml_stream *stream, struct yaml_source *source, json_t *value,
                         struct span text)
{
    if (!json_is_null(value)) {
        struct yaml_document *document = NEW(struct yaml_document);
        *document = (struct yaml_document){ value, source->line, text };
        vec_push(&stream->documents, document);
    }
    source->line += count_lines(text);
}

/* jansson refuses an integer of more than 64 bits, which kubectl reads as a float. It then only
 * finds the object's end, and libyaml reads the object. */
static json_t *read_json_object(struct span text, struct yaml_source *source, json_error_t *end)
{
    size_t flags = json_flags(source) | JSON_DISABLE_EOF_CHECK;
    json_t *value = json_loadb(text.data, text.size, flags, end);
    if (value || json_error_code(end) != json_error_numeric_overflow)
        return value;
    json_auto_t *rounded = json_loadb(text.data, text.size, flags | JSON_DECODE_INT_AS_REAL, end);
    text.size = (size_t)end->position;
    return rounded ? yaml_parse(text, source, &(struct error){ 0 }) : NULL;
}

/* Reads the JSON objects at the start of the stream, and returns the text that follows them. */
static struct span read_json_objects(struct yaml_stream *stream, struct yaml_source *source)
{
    struct span rest = buf_span(&stream->text);
    while (starts_with(span_trim(rest), "{")) {
        struct span text = span_between(span_trim(rest).data, span_end(rest));
        json_error_t end;
        json_t *value = read_json_object(text, source, &end);
        if (!value)
            break;
        source->line += count_lines(span_between(rest.data, text.data));
        add_document(stream, source, value, (struct span){ text.data, (size_t)end.position });
        rest = skip(text, (size_t)end.position);
    }
    return rest;
}

static int read_chunk(struct yaml_stream *stream, struct yaml_source *source, struct span text,
                      struct error *err)
{
    /* kubectl adds a missing final newline, which changes the value of a block scalar on the last
     * line. */
    AUTO_BUF struct buf ended = { 0 };
    buf_add_span(&ended, text);
    if (!has_suffix(buf_text(&ended), "\n"))
        buf_add_char(&ended, '\n');
    json_t *value = span_trim(text).size ? read_one(buf_span(&ended), source, err) : json_null();
    if (!value)
        return -1;
    add_document(stream, source, value, text);
    return 0;
}

static int read_stream(struct span text, struct yaml_source *source, struct yaml_stream *ret,
                       struct error *err)
{
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    if (to_utf8(text, source->name, &stream.text, err) < 0)
        return -1;
    struct span rest = read_json_objects(&stream, source), line;
    const char *start = rest.data, *end = span_end(rest);
    while (span_split(&rest, '\n', &line)) {
        if (!starts_with(line, "---"))
            continue;
        if (read_chunk(&stream, source, span_between(start, line.data), err) < 0)
            return -1;
        struct span after = span_trim(skip(line, 3));
        if (after.size && *after.data != '#')
            return fail(err,
                        "%s:%zu: only a comment may follow \"---\"; move the rest to the "
                        "next line",
                        source->name, source->line);
        source->line++;
        start = rest.data ? rest.data : end;
    }
    if (read_chunk(&stream, source, span_between(start, end), err) < 0)
        return -1;
    *ret = stream;
    stream = (struct yaml_stream){ 0 };
    return 0;
}

int yaml_read_all_sharing(struct span text, const char *name, size_t *expanded,
                          struct yaml_stream *ret, struct error *err)
{
    struct yaml_source source = { .name = name, .line = 1, .expanded = *expanded, .whole = true };
    int result = read_stream(text, &source, ret, err);
    *expanded = source.expanded;
    return result;
}

int yaml_read_all(struct span text, const char *name, struct yaml_stream *ret, struct error *err)
{
    size_t expanded = 0;
    return yaml_read_all_sharing(text, name, &expanded, ret, err);
}

json_t *yaml_read_strict(struct span text, const char *name, struct error *err)
{
    struct yaml_source source = { .name = name, .line = 1, .whole = true, .unique_keys = true };
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    if (read_stream(text, &source, &stream, err) < 0)
        return NULL;
    struct yaml_document **documents = (struct yaml_document **)stream.documents.items;
    if (stream.documents.count < 2)
        return stream.documents.count ? json_incref(documents[0]->value) : json_null();
    error_set(err, "%s:%zu: a second document starts here; join it to the first", name,
              documents[1]->line);
    return NULL;
}

void yaml_stream_free(struct yaml_stream *stream)
{
    VEC_FOREACH (struct yaml_document *, document, &stream->documents)
        json_decref(document->value);
    vec_free_all(&stream->documents);
    buf_free(&stream->text);
}

static bool is_list(const json_t *value)
{
    const json_t *items = json_object_get(value, "items");
    const char *kind = json_text_at(value, "kind");
    return same(kind, "List") || (has_suffix(kind, "List") && items);
}

int yaml_flatten(json_t *document, json_t *objects, struct error *err)
{
    if (!json_is_object(document))
        return fail(err, "a document must be one object; put several in a List, or between "
                         "\"---\" lines");
    if (!is_list(document))
        return json_array_append(objects, document);

    json_t *items = json_object_get(document, "items"), *item;
    size_t index;
    if (items && !json_is_null(items) && !json_is_array(items))
        return fail(err, "the items of a List must be a list of objects");
    json_array_foreach (items, index, item) {
        if (!json_is_object(item))
            return fail(err, "item %zu of the List is not an object; remove it", index + 1);
        if (is_list(item))
            return fail(err, "item %zu of the List is itself a List; move its items up", index + 1);
    }
    const char *kind = json_string_at(document, "kind");
    size_t length = strlen(kind) - strlen("List");
    json_array_foreach (items, index, item) {
        if (length && !json_object_get(item, "kind") && !json_object_get(item, "apiVersion")) {
            json_object_set(item, "apiVersion", json_object_get(document, "apiVersion"));
            json_object_set_new(item, "kind", json_stringn(kind, length));
        }
        json_array_append(objects, item);
    }
    return 0;
}
