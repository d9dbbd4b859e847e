#include "node/provider/provider.h"

#include <assert.h>

#include "base/buf.h"
#include "base/loop.h"
#include "base/text.h"
#include "node/provider/driver.h"

#define TABLE_ROW(name) { #name, &driver_##name },
static const struct {
    const char *name;
    const struct provider_driver *driver;
} providers[] = { PROVIDER_TABLE(TABLE_ROW, ) };

static const struct provider_driver *find_driver(const char *name)
{
    size_t i = 0;
    while (i + 1 < COUNT(providers) && !same(providers[i].name, name))
        i++;
    assert(same(providers[i].name, name)); /* The flag parser accepts only PROVIDER_NAMES. */
    return providers[i].driver;
}

static bool accepts_flag(const struct provider_driver *driver, const char *flag)
{
    for (const char *const *accepted = driver->flags; *accepted; accepted++)
        if (same(*accepted, flag))
            return true;
    return false;
}

static int reject_flag(const char *flag, const char *provider, struct error *err)
{
    AUTO_BUF struct buf names = { 0 };
    for (size_t i = 0; i < COUNT(providers); i++) {
        if (!accepts_flag(providers[i].driver, flag))
            continue;
        buf_add_text(&names, names.size ? " or " : "");
        buf_add_text(&names, providers[i].name);
    }
    return fail(err, "--%s is for the provider %s; leave it out with %s", flag, buf_text(&names),
                provider);
}

static int check_flags(const struct provider_options *options, struct error *err)
{
    const struct {
        const char *flag, *value;
    } flags[] = {
        { "socket", options->socket },
        { "sentinel-file", options->sentinel_file },
        { "check-command", options->check_command },
        { "prepare-command", options->prepare_command },
        { "apply-command", options->apply_command },
        { "reboot-command", options->reboot_command },
        { "verify-command", options->verify_command },
        { "reboot-signal", options->reboot_signal ? "given" : NULL },
    };
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (!flags[i].value)
            continue;
        if (!accepts_flag(find_driver(options->name), flags[i].flag))
            return reject_flag(flags[i].flag, options->name, err);
        if (!span_trim(span_of(flags[i].value)).size)
            return fail(err, "--%s is empty; give it a value, or leave it out", flags[i].flag);
    }
    return 0;
}

int provider_options_check(const struct provider_options *options, struct error *err)
{
    if (check_flags(options, err) < 0)
        return -1;
    return find_driver(options->name)->check_options(options, err);
}

static void on_ended(void *arg)
{
    const struct provider *provider = arg;
    provider->done(&provider->result, provider->arg);
}

struct provider *provider_new(struct event_base *loop, const struct provider_options *options,
                              void (*done)(const struct host_result *result, void *arg), void *arg)
{
    struct provider *provider = NEW(struct provider);
    *provider = (struct provider){
        .loop = loop,
        .options = options,
        .driver = find_driver(options->name),
        .ended = timer_new(loop, on_ended, provider),
        .done = done,
        .arg = arg,
    };
    provider->state = provider->driver->open(provider);
    return provider;
}

void provider_start(struct provider *provider, enum host_job job,
                    const struct update_target *target)
{
    provider->result = (struct host_result){ 0 };
    set_string(&provider->target_version, or_empty(target->version));
    if (provider->driver->takes_target || (is_empty(target->version) && !target->no_reboot))
        provider->driver->start(provider->state, job);
    else
        provider_fail(provider,
                      "the provider %s cannot heed the NodeRollout's %s; remove that, "
                      "or use the provider exec",
                      provider->options->name,
                      target->no_reboot ? "`reboot: Never`" : "targetVersion");
}

void provider_interrupt(struct provider *provider)
{
    provider->driver->interrupt(provider->state);
}

void provider_free(struct provider *provider)
{
    provider->driver->close(provider->state);
    timer_free(provider->ended);
    free(provider->target_version);
    free(provider);
}
