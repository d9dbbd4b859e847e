#include "base/loop.h"
#include "base/text.h"
#include "node/provider_driver.h"

static void on_ended(void *arg)
{
    const struct provider *provider = arg;
    provider->done(&provider->result, provider->arg);
}

struct provider *provider_new(struct event_base *loop, const struct agent_options *options,
                              void (*done)(const struct host_result *result, void *arg), void *arg)
{
    struct provider *provider = NEW(struct provider);
    *provider = (struct provider){
        .loop = loop,
        .options = options,
        .driver = same(options->provider, "bottlerocket") ? &driver_bottlerocket : &driver_shell,
        .ended = timer_new(loop, on_ended, provider),
        .done = done,
        .arg = arg,
    };
    provider->state = provider->driver->open(provider);
    return provider;
}

void provider_start(struct provider *provider, enum host_job job)
{
    provider->result = (struct host_result){ 0 };
    provider->driver->start(provider->state, job);
}

void provider_interrupt(struct provider *provider)
{
    provider->driver->interrupt(provider->state);
}

void provider_free(struct provider *provider)
{
    provider->driver->close(provider->state);
    timer_free(provider->ended);
    free(provider);
}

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
