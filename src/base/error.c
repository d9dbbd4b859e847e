#include "base/error.h"

#include "base/text.h"

void error_set(struct error *err, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(err->message, sizeof err->message, template, arguments);
    va_end(arguments);
    err->status = 0;
}

void error_wrap(struct error *err, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *context = vformat(template, arguments);
    va_end(arguments);
    int status = err->status;
    error_set(err, "%s: %s", context, err->message);
    err->status = status;
}
