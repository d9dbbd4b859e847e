#include "cli/common/input.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kube/object/names.h"

#define MAX_FILE MIB

const char *input_name(const char *path)
{
    return same(path, "-") ? "standard input" : path;
}

int input_read_text(const char *path, size_t limit, struct buf *text, struct error *err)
{
    return same(path, "-") ? file_read_fd(STDIN_FILENO, input_name(path), limit, text, err)
                           : file_read(path, limit, text, err);
}

static int input_read(const char *path, struct yaml_stream *ret, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (input_read_text(path, MAX_FILE, &text, err) < 0)
        return -1;
    return yaml_read_all(buf_span(&text), input_name(path), ret, err);
}

/* Returns the line in the file of the value at `path`, such as ".spec.adopt.0". For a value that is
 * missing, it returns the line of the nearest parent. */
static size_t input_line(const struct yaml_document *document, const char *path)
{
    struct error ignored;
    json_auto_t *lines = json_object();
    json_decref(yaml_read_with_lines(document->text, "", lines, &ignored));
    AUTO_FREE char *key = xstrdup(path);
    for (char *dot; !json_object_get(lines, key) && (dot = strrchr(key, '.'));)
        *dot = '\0';
    json_int_t line = json_integer_value(json_object_get(lines, key));
    return document->line + (size_t)MAX(line, 1) - 1;
}

static int check_identity(const json_t *object, const struct kind *kind, struct buf *path,
                          struct error *err)
{
    AUTO_FREE char *api_version = kind_api_version(kind);
    if (!same(json_string_at(object, "kind"), kind->kind))
        return fail(err, "this object's kind is not %s (%s), and the file may hold nothing else",
                    kind->kind, api_version);
    if (!same(json_string_at(object, "apiVersion"), api_version)) {
        buf_add_text(path, ".apiVersion");
        return fail(err, "the value must be %s", api_version);
    }
    if (is_dns_subdomain(json_string_at(object, "metadata.name")))
        return 0;
    if (!json_at(object, "metadata.name"))
        return fail(err, "the object has no metadata.name; " DNS_LABEL_RULE);
    buf_add_text(path, ".metadata.name");
    return fail(err, "the name is not valid; " DNS_LABEL_RULE);
}

static int add_document(const char *file, const struct yaml_document *document,
                        const struct kind *kind, input_check *check, json_t *all, struct error *err)
{
    json_auto_t *objects = json_array();
    struct error cause;
    json_t *object;
    size_t index;
    if (yaml_flatten(document->value, objects, &cause) < 0)
        return fail(err, "%s:%zu: %s", file, input_line(document, ""), cause.message);
    json_array_foreach (objects, index, object) {
        AUTO_BUF struct buf path = { 0 };
        if (object != document->value)
            buf_printf(&path, ".items.%zu", index);
        if (check_identity(object, kind, &path, &cause) < 0 ||
            check(object, all, &path, &cause) < 0)
            return fail(err, "%s:%zu: %s%s%s", file, input_line(document, buf_text(&path)),
                        path.size ? path.data + 1 : "", path.size ? ": " : "", cause.message);
        json_array_append(all, object);
    }
    return 0;
}

json_t *input_objects(const char *path, const struct kind *kind, input_check *check,
                      struct error *err)
{
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    json_auto_t *all = json_array();
    if (input_read(path, &stream, err) < 0)
        return NULL;
    VEC_FOREACH (const struct yaml_document *, document, &stream.documents)
        if (add_document(input_name(path), document, kind, check, all, err) < 0)
            return NULL;
    if (json_array_size(all))
        return take(&all);
    error_set(err, "%s holds no %s", input_name(path), kind->kind);
    return NULL;
}
