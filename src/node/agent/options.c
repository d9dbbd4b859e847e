/* Checks the agent's options, and extracts the ones that its provider needs. */
#include "node/agent/agent.h"

struct provider_options agent_provider_options(const struct agent_options *options)
{
    return (struct provider_options){
        .name = options->provider,
        .command_timeout = options->command_timeout,
        .socket = options->socket,
        .sentinel_file = options->sentinel_file,
        .check_command = options->check_command,
        .prepare_command = options->prepare_command,
        .apply_command = options->apply_command,
        .reboot_command = options->reboot_command,
        .verify_command = options->verify_command,
        .reboot_signal = options->reboot_signal,
    };
}

int agent_options_check(const struct agent_options *options, struct error *err)
{
    if (!options->check_interval || !options->command_timeout)
        return fail(err, "--%s must be above 0",
                    options->check_interval ? "command-timeout" : "check-interval");
    struct provider_options provider = agent_provider_options(options);
    return provider_options_check(&provider, err);
}
