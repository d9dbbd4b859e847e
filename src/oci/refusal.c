#include "oci/refusal.h"

#include "base/text.h"

void refusal_set(struct refusal *refusal, const char *reason, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat_printable(template, arguments);
    va_end(arguments);
    *refusal = (struct refusal){ .reason = reason };
    error_set(&refusal->error, "%s", message);
}
