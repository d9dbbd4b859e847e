#include "base/mem.h"

#include <stdio.h>

static _Thread_local struct {
    void (*handler)(void *arg);
    void *arg;
} oom;

void out_of_memory(void)
{
    if (!oom.handler) {
        fputs("baton: out of memory\n", stderr);
        abort();
    }
    oom.handler(oom.arg);
}

void on_out_of_memory(void (*handler)(void *arg), void *arg)
{
    oom.handler = handler;
    oom.arg = arg;
}

bool handles_out_of_memory(void)
{
    return oom.handler != NULL;
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return must(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    char *copy = must(malloc(length + 1));
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *join_with(const char *first, const char *separator, const char *second)
{
    char *text = must(malloc(strlen(first) + strlen(separator) + strlen(second) + 1));
    stpcpy(stpcpy(stpcpy(text, first), separator), second);
    return text;
}

PRINTF(1, 0) static char *try_vformat(const char *template, va_list arguments)
{
    char *text = NULL;
    va_list unread;
    va_copy(unread, arguments);
    int length = vasprintf(&text, template, unread);
    va_end(unread);
    return length < 0 ? NULL : text;
}

char *vformat(const char *template, va_list arguments)
{
    return must(try_vformat(template, arguments));
}

char *format(const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    char *text = vformat(template, arguments);
    va_end(arguments);
    return text;
}

void set_string(char **slot, const char *value)
{
    char *copy = xstrdup(value);
    free(*slot);
    *slot = copy;
}
