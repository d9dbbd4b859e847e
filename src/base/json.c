#include "base/json.h"

#include <pthread.h>

#include "base/duration.h"
#include "base/text.h"

static json_malloc_t unguarded_malloc;

static void *guarded_malloc(size_t size)
{
    return handles_out_of_memory() ? must(unguarded_malloc(size)) : unguarded_malloc(size);
}

static void install_guard(void)
{
    json_free_t release;
    json_get_alloc_funcs(&unguarded_malloc, &release);
    json_set_alloc_funcs(guarded_malloc, release);
}

void json_guard_allocations(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_guard);
}

json_t *json_parse(struct span text)
{
    return text.data ? json_loadb(text.data, text.size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL)
                     : NULL;
}

char *json_text(const json_t *value)
{
    return must(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));
}

void buf_add_json(struct buf *buf, const json_t *value)
{
    AUTO_FREE char *text = json_text(value);
    buf_add_text(buf, text);
}

json_t *json_build(const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    json_t *value = json_vpack_ex(NULL, 0, template, arguments);
    va_end(arguments);
    return must(value);
}

json_t *json_printable(const char *text)
{
    AUTO_BUF struct buf printable = { 0 };
    buf_add_printable(&printable, or_empty(text));
    return must(json_string(buf_text(&printable)));
}

const char *label_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(json_at(object, "metadata.labels"), key));
}

const char *annotation_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(json_at(object, "metadata.annotations"), key));
}

bool is_terminating(const json_t *object)
{
    return json_string_at(object, "metadata.deletionTimestamp") != NULL;
}

json_t *json_at(const json_t *value, const char *path)
{
    struct span rest = span_of(path + (*path == '.')), name;
    while (span_split(&rest, '.', &name))
        value = json_object_getn(value, name.data, name.size);
    return (json_t *)value;
}

const char *json_string_at(const json_t *value, const char *path)
{
    return json_string_value(json_at(value, path));
}

const char *json_text_at(const json_t *value, const char *path)
{
    return or_empty(json_string_at(value, path));
}

int64_t json_integer_at(const json_t *value, const char *path)
{
    return json_integer_value(json_at(value, path));
}

int64_t json_duration_at(const json_t *value, const char *path)
{
    int64_t ms = 0;
    parse_duration(json_string_at(value, path), &ms);
    return ms;
}

bool json_array_has(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (same(json_string_value(json_array_get(array, i)), text))
            return true;
    return false;
}

void json_array_add_texts(const json_t *array, struct vec *texts)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            vec_push(texts, (void *)json_string_value(json_array_get(array, i)));
}

json_t *json_ensure_object(json_t *parent, const char *name)
{
    if (!json_is_object(json_object_get(parent, name)))
        json_object_set_new(parent, name, json_object());
    return json_object_get(parent, name);
}

json_t *json_ensure_array(json_t *parent, const char *name)
{
    if (!json_is_array(json_object_get(parent, name)))
        json_object_set_new(parent, name, json_array());
    return json_object_get(parent, name);
}
