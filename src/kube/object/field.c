#include "kube/object/field.h"

#define MAX_DEPTH 32

static bool is_name_character(char c, bool quoted)
{
    return c > ' ' && !strchr("[]{}()*$@\\\"'=!<>~&|,", c) && (quoted || c != '.');
}

bool field_next(struct span *path, char name[NAME_SIZE])
{
    if (!path->size)
        return false;
    const char *at = path->data, *end = span_end(*path);
    bool quoted = end - at > 2 && at[0] == '[' && at[1] == '\'';
    at += quoted ? 2 : *at == '.';
    size_t length = 0;
    while (at < end && length < NAME_SIZE - 1 && is_name_character(*at, quoted))
        name[length++] = *at++;
    name[length] = '\0';
    if (quoted && (end - at < 2 || at[0] != '\'' || at[1] != ']'))
        return false;
    at += quoted ? 2 : 0;
    if (!length || (at < end && *at != '.' && *at != '['))
        return false;
    *path = span_between(at, end);
    return true;
}

bool is_field_path(struct span text)
{
    char name[NAME_SIZE];
    size_t depth = 0;
    while (field_next(&text, name))
        depth++;
    return !text.size && depth && depth <= MAX_DEPTH;
}

struct span field_get(struct span object, const char *path)
{
    char name[NAME_SIZE];
    struct span rest = span_of(path);
    while (field_next(&rest, name))
        object = scan_get(object, name);
    return rest.size ? span_of(NULL) : object;
}

void buf_add_with_field(struct buf *out, struct span object, struct span path, struct span value)
{
    char name[NAME_SIZE];
    if (!field_next(&path, name)) {
        buf_add_span(out, value);
        return;
    }
    AUTO_BUF struct buf member = { 0 };
    buf_add_with_field(&member, scan_get(object, name), path, value);
    buf_add_json_with(out, object, name, buf_span(&member));
}
