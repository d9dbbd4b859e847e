#include "cli/ui/output.h"

#include <errno.h>
#include <stdio.h>

#include "base/scan.h"
#include "base/text.h"
#include "yaml/yaml.h"

static int write_error;

void print_buf(const struct buf *text)
{
    if (fputs(buf_text(text), stdout) == EOF || fflush(stdout) == EOF)
        write_error = errno;
}

static PRINTF(2, 0) void add_line(struct buf *out, const char *template, va_list arguments)
{
    AUTO_FREE char *text = vformat(template, arguments);
    buf_add_printable(out, text);
    buf_add_char(out, '\n');
}

void print_line(const char *template, ...)
{
    AUTO_BUF struct buf line = { 0 };
    va_list arguments;
    va_start(arguments, template);
    add_line(&line, template, arguments);
    va_end(arguments);
    print_buf(&line);
}

void print_document(const json_t *document, const char *style)
{
    AUTO_BUF struct buf out = { 0 };
    if (same(style, "yaml")) {
        buf_add_yaml(&out, document);
    } else {
        AUTO_FREE char *text = must(json_dumps(document, JSON_INDENT(4)));
        buf_printf(&out, "%s\n", text);
    }
    print_buf(&out);
}

void tell(const char *label, const char *template, ...)
{
    AUTO_BUF struct buf line = { 0 };
    va_list arguments;
    buf_printf(&line, "%s: ", label);
    va_start(arguments, template);
    add_line(&line, template, arguments);
    va_end(arguments);
    fputs(buf_text(&line), stderr);
}

int output_finish(struct error *err)
{
    if (write_error && write_error != EPIPE)
        return fail(err, "cannot write to standard output: %s", strerror(write_error));
    return 0;
}

const char *text_or_none(const json_t *object, const char *path)
{
    const char *text = json_string_at(object, path);
    return text ? text : "<none>";
}

json_t *json_optional(const char *text)
{
    return is_empty(text) ? json_null() : json_printable(text);
}

json_t *json_member_text(struct span object, const char *name)
{
    AUTO_FREE char *text = scan_dup(scan_get(object, name));
    return json_optional(text);
}

json_t *json_printable_copy(const json_t *value)
{
    if (json_is_string(value))
        return json_printable(json_string_value(value));
    if (!json_is_object(value) && !json_is_array(value))
        return json_deep_copy(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object(), *member;
    const char *name;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, json_printable_copy(json_array_get(value, i)));
    json_object_foreach ((json_t *)value, name, member) {
        json_auto_t *key = json_printable(name);
        json_object_set_new(copy, json_string_value(key), json_printable_copy(member));
    }
    return copy;
}

void print_object(const json_t *object, const char *style)
{
    json_auto_t *document = json_printable_copy(object);
    print_document(document, style);
}

void print_objects(const json_t *objects, const char *output)
{
    AUTO_BUF struct buf out = { 0 };
    size_t index;
    json_t *object;
    if (same(output, "json")) {
        json_auto_t *list =
            json_build("{s:s,s:s,s:O}", "apiVersion", "v1", "kind", "List", "items", objects);
        print_object(list, output);
        return;
    }
    json_array_foreach (objects, index, object) {
        buf_separate(&out, "---\n");
        buf_add_yaml(&out, object);
    }
    print_buf(&out);
}
