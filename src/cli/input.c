#include "cli/input.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE MIB

const char *input_name(const char *path)
{
    return same(path, "-") ? "standard input" : path;
}

int input_read(const char *path, struct yaml_stream *ret, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    int result = same(path, "-")
                     ? file_read_fd(STDIN_FILENO, input_name(path), MAX_FILE, &text, err)
                     : file_read(path, MAX_FILE, &text, err);
    return result < 0 ? -1 : yaml_read_all(buf_span(&text), input_name(path), ret, err);
}

size_t input_line(const struct yaml_document *document, const char *path)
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
