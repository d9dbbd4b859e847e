/* `baton agent`: checks and updates one host, as far as its NodeUpdate allows. */
#ifndef BATON_NODE_AGENT_H
#define BATON_NODE_AGENT_H

#include "base/duration.h"
#include "runtime/daemon.h"

#define AGENT_PROVIDERS "bottlerocket|sentinel|exec"
#define DEFAULT_HOST_SOCKET "/run/api.sock"
#define DEFAULT_SENTINEL_FILE "/run/reboot-required"

/* NULL and 0: not given. */
struct agent_options {
    const char *node, *provider, *boot_id_file;
    int64_t check_interval, command_timeout;
    const char *socket, *sentinel_file;
    const char *check_command, *prepare_command, *apply_command, *reboot_command;
    int64_t reboot_signal;
    struct daemon_options daemon;
};

#define AGENT_DEFAULTS                                                                    \
    {                                                                                     \
        .boot_id_file = "/proc/sys/kernel/random/boot_id", .check_interval = 10 * MINUTE, \
        .command_timeout = 20 * MINUTE                                                    \
    }

/* Checks all but `node`. `provider` must be set. */
int agent_options_check(const struct agent_options *options, struct error *err);
/* Runs until a signal. */
int agent_run(const struct agent_options *options, struct error *err);

#endif
