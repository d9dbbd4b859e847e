#include <signal.h>

#include "base/text.h"
#include "node/agent.h"

#define MAX_SOCKET_PATH 107 /* of struct sockaddr_un */

static int check_owners(const struct agent_options *options, struct error *err)
{
    const struct {
        const char *flag, *value, *providers;
    } flags[] = {
        { "socket", options->socket, "bottlerocket" },
        { "sentinel-file", options->sentinel_file, "sentinel" },
        { "check-command", options->check_command, "exec" },
        { "prepare-command", options->prepare_command, "exec" },
        { "apply-command", options->apply_command, "exec" },
        { "reboot-command", options->reboot_command, "sentinel or exec" },
        { "reboot-signal", options->reboot_signal ? "given" : NULL, "sentinel or exec" },
    };
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (!flags[i].value)
            continue;
        if (!strstr(flags[i].providers, options->provider))
            return fail(err, "--%s is for the provider %s; leave it out with %s", flags[i].flag,
                        flags[i].providers, options->provider);
        if (!span_trim(span_of(flags[i].value)).size)
            return fail(err, "--%s is empty; give it a value, or leave it out", flags[i].flag);
    }
    return 0;
}

static int check_path(const char *flag, const char *path, struct error *err)
{
    if (path && (*path != '/' || has_suffix(path, "/")))
        return fail(err, "--%s: give the absolute path of a file, not \"%s\"", flag, path);
    return 0;
}

int agent_options_check(const struct agent_options *options, struct error *err)
{
    if (check_owners(options, err) < 0 || check_path("socket", options->socket, err) < 0 ||
        check_path("sentinel-file", options->sentinel_file, err) < 0)
        return -1;
    if (!options->check_interval || !options->command_timeout)
        return fail(err, "--%s must be above 0",
                    options->check_interval ? "command-timeout" : "check-interval");
    if (strlen(or_empty(options->socket)) > MAX_SOCKET_PATH)
        return fail(err, "--socket: a socket's path has at most %d bytes", MAX_SOCKET_PATH);
    if (same(options->provider, "bottlerocket"))
        return 0;
    if (same(options->provider, "exec") && !options->check_command)
        return fail(err, "the provider exec needs --check-command, which exits with 0 if the host "
                         "is current and with 100 if an update is due");
    if (!options->reboot_command == !options->reboot_signal)
        return fail(err, "say how to reboot, with either --reboot-command or --reboot-signal");
    if (options->reboot_signal < 0 || options->reboot_signal >= NSIG)
        return fail(err, "--reboot-signal: give a number from 1 to %d; systemd reboots on 39",
                    NSIG - 1);
    return 0;
}
