/* `baton agent` checks and updates one host, as far as the host's NodeUpdate allows. */
#ifndef BATON_NODE_AGENT_AGENT_H
#define BATON_NODE_AGENT_AGENT_H

#include "base/duration.h"
#include "node/provider/provider.h"
#include "runtime/daemon.h"

#define AGENT_PROVIDERS PROVIDER_NAMES

/* The flags of `baton agent`. NULL or 0 means that a flag was not given. */
struct agent_options {
    const char *node, *provider, *boot_id_file;
    int64_t check_interval, command_timeout;
    const char *socket, *sentinel_file;
    const char *check_command, *prepare_command, *apply_command, *reboot_command, *verify_command;
    int64_t reboot_signal;
    struct daemon_options daemon;
};

#define AGENT_DEFAULTS                                                                    \
    {                                                                                     \
        .boot_id_file = "/proc/sys/kernel/random/boot_id", .check_interval = 10 * MINUTE, \
        .command_timeout = 20 * MINUTE                                                    \
    }

struct provider_options agent_provider_options(const struct agent_options *options);
/* Checks every option except `node`. The caller must have set `provider`. */
int agent_options_check(const struct agent_options *options, struct error *err);
/* Runs the agent until the process receives a signal to stop. */
int agent_run(const struct agent_options *options, struct error *err);

#endif
