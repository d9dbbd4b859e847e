#include "node/provider/driver.h"

#include "base/loop.h"
#include "base/text.h"

void provider_succeed(struct provider *provider)
{
    timer_after(provider->ended, 0);
}

void provider_fail(struct provider *provider, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat_printable(template, arguments);
    va_end(arguments);
    text_copy(provider->result.failure, sizeof provider->result.failure, message);
    timer_after(provider->ended, 0);
}

int provider_check_path(const char *flag, const char *path, struct error *err)
{
    if (path && (*path != '/' || has_suffix(path, "/")))
        return fail(err, "--%s: give the absolute path of a file, not \"%s\"", flag, path);
    return 0;
}
