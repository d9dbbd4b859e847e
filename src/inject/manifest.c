/* Reads, edits and writes a stream of YAML documents. Documents that are not edited keep their
 * text. */
#include "base/text.h"
#include "inject/injection.h"

static int add_document(struct manifest *manifest, const struct yaml_document *document,
                        struct error *err)
{
    json_auto_t *objects = json_array();
    json_t *object;
    size_t index;
    if (yaml_flatten(document->value, objects, err) < 0)
        return -1;
    json_array_foreach (objects, index, object)
        if (is_empty(json_string_at(object, "apiVersion")) ||
            is_empty(json_string_at(object, "kind")))
            return fail(err, "an object needs an apiVersion and a kind; is this a manifest?");
    /* The deep copy also separates values that share a YAML alias, so that an edit changes only
     * one. */
    json_t *copy = must(json_deep_copy(document->value));
    json_array_append_new(manifest->edited, copy);
    return yaml_flatten(copy, manifest->objects, err);
}

int manifest_read(struct manifest *manifest, struct span text, const char *name, struct error *err)
{
    manifest->edited = json_array();
    manifest->objects = json_array();
    manifest->added = json_array();
    if (yaml_read_all(text, name, &manifest->stream, err) < 0)
        return -1;
    /* With CR line endings, kubectl would silently read only the first document. */
    if (span_contains(buf_span(&manifest->stream.text), "\r---"))
        return fail(err, "%s: its lines end with CR alone; save it with LF or CRLF", name);
    VEC_FOREACH (const struct yaml_document *, document, &manifest->stream.documents)
        if (add_document(manifest, document, err) < 0)
            return fail_in(err, "%s:%zu", name, document->line);
    return 0;
}

void manifest_free(struct manifest *manifest)
{
    yaml_stream_free(&manifest->stream);
    json_decref(manifest->edited);
    json_decref(manifest->objects);
    json_decref(manifest->added);
}

bool object_is(const json_t *object, const char *group, const char *kind)
{
    const char *version = after_prefix(json_string_at(object, "apiVersion"), group);
    return version && (*group ? *version == '/' : !strchr(version, '/')) &&
           same(json_string_at(object, "kind"), kind);
}

const char *object_name(const json_t *object)
{
    return json_text_at(object, "metadata.name");
}

const char *object_namespace(const json_t *object, const char *fallback)
{
    const char *namespace = json_string_at(object, "metadata.namespace");
    return is_empty(namespace) ? fallback : namespace;
}

bool object_has_key(const json_t *object, const char *key)
{
    return json_object_get(json_object_get(object, "data"), key) ||
           json_object_get(json_object_get(object, "stringData"), key);
}

json_t *manifest_find(const struct manifest *manifest, const char *kind, const char *namespace,
                      const char *name)
{
    size_t index;
    json_t *object;
    json_array_foreach (manifest->objects, index, object)
        if (object_is(object, "", kind) && same(object_name(object), name) &&
            same(object_namespace(object, namespace), namespace))
            return object;
    return NULL;
}

json_t *entry_named(const json_t *list, const char *name)
{
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (same(json_string_at(entry, "name"), name))
            return entry;
    return NULL;
}

void set_in_map(json_t *parent, const char *map, const char *key, const char *value)
{
    json_t *entries = json_ensure_object(parent, map);
    if (value)
        json_object_set_new(entries, key, json_string(value));
    else
        json_object_del(entries, key);
    if (!json_object_size(entries))
        json_object_del(parent, map);
}

/* Returns the item's index, or the array's size if the item is not in it. */
static size_t index_of(const json_t *array, const json_t *item)
{
    size_t index = 0;
    while (index < json_array_size(array) && json_array_get(array, index) != item)
        index++;
    return index;
}

static size_t document_of(const struct manifest *manifest, const json_t *object)
{
    size_t index;
    json_t *document;
    json_array_foreach (manifest->edited, index, document) {
        const json_t *items = json_object_get(document, "items");
        if (document == object || index_of(items, object) < json_array_size(items))
            break;
    }
    return index;
}

size_t manifest_line(const struct manifest *manifest, const json_t *object)
{
    const struct yaml_document *document =
        manifest->stream.documents.items[document_of(manifest, object)];
    return document->line;
}

void manifest_remove(struct manifest *manifest, const json_t *object)
{
    size_t index = document_of(manifest, object);
    json_t *document = json_array_get(manifest->edited, index);
    json_t *items = json_object_get(document, "items");
    if (document == object)
        json_array_set_new(manifest->edited, index, json_null());
    else
        json_array_remove(items, index_of(items, object));
}

static bool is_json(struct span text)
{
    json_auto_t *value =
        json_loadb(text.data, text.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    return value != NULL;
}

/* True if the input is JSON objects without "---" between them. kubectl accepts no "---" in such a
 * stream. */
static bool is_json_stream(const struct yaml_stream *stream)
{
    const char *at = buf_text(&stream->text);
    VEC_FOREACH (const struct yaml_document *, document, &stream->documents) {
        if (span_trim(span_between(at, document->text.data)).size || !is_json(document->text))
            return false;
        at = span_end(document->text);
    }
    return !span_trim(span_between(at, span_end(buf_span(&stream->text)))).size;
}

static void add_value(struct buf *out, const json_t *value, bool as_json, const char *newline)
{
    AUTO_BUF struct buf text = { 0 };
    if (as_json) {
        AUTO_FREE char *json = must(json_dumps(value, JSON_INDENT(4)));
        buf_printf(&text, "%s\n", json);
    } else {
        buf_add_yaml(&text, value);
    }
    buf_truncate(&text, text.size - 1);
    for (struct span rest = buf_span(&text), line; span_split(&rest, '\n', &line);)
        buf_printf(out, "%.*s%s", SPAN_ARG(line), newline);
}

/* Returns the comments at the start of a document, such as a license header or Helm's "#
 * Source:". */
static struct span leading_comments(struct span text)
{
    for (struct span rest = text, line; span_split(&rest, '\n', &line);)
        if (span_trim(line).size && *span_trim(line).data != '#')
            return span_between(text.data, line.data);
    return text;
}

void manifest_write(const struct manifest *manifest, struct buf *out)
{
    struct span text = buf_span(&manifest->stream.text);
    const char *at = buf_text(&manifest->stream.text);
    const char *newline = span_contains(text, "\r\n") ? "\r\n" : "\n";
    size_t index = 0;
    VEC_FOREACH (const struct yaml_document *, document, &manifest->stream.documents) {
        const json_t *value = json_array_get(manifest->edited, index++);
        struct span before = span_between(at, document->text.data);
        at = document->text.data + document->text.size;
        if (!json_is_null(value) || !span_is(span_trim(before), "---"))
            buf_add_span(out, before);
        if (json_equal(value, document->value)) {
            buf_add_span(out, document->text);
        } else if (!json_is_null(value)) {
            buf_add_span(out, leading_comments(document->text));
            add_value(out, value, is_json(document->text), newline);
        }
    }
    buf_add_span(out, span_between(at, span_end(text)));

    bool as_json = is_json_stream(&manifest->stream);
    json_t *object;
    json_array_foreach (manifest->added, index, object) {
        if (out->size && out->data[out->size - 1] != '\n')
            buf_add_text(out, newline);
        if (!as_json)
            buf_printf(out, "---%s", newline);
        add_value(out, object, as_json, newline);
    }
}
