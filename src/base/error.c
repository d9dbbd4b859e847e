#include "base/error.h"

#include "base/text.h"

void error_set(struct error *err, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    /* Formatted apart, as an argument may be the old message. */
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    text_copy(err->message, sizeof err->message, message);
}

void error_wrap(struct error *err, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *context = vformat(template, arguments);
    va_end(arguments);
    error_set(err, "%s: %s", context, err->message);
}
