#include "base/log.h"
#include "cli/command.h"
#include "cli/groups.h"
#include "kube/names.h"
#include "node/agent.h"

#define AT(field) offsetof(struct agent_options, field)

static const struct flag flags[] = {
    { "node", 0, FLAG_STRING, AT(node), "NAME", "The Node that this host is" },
    { "provider", 0, FLAG_CHOICE, AT(provider), AGENT_PROVIDERS, "How to check and update it" },
    { 0 },
};

const struct flag agent_flags[] = {
    { "check-interval", 0, FLAG_DURATION, AT(check_interval), "DURATION",
      "How often the agent checks for an update" },
    { "command-timeout", 0, FLAG_DURATION, AT(command_timeout), "DURATION",
      "The most that one check, prepare, apply or reboot command may take" },
    { "boot-id-file", 0, FLAG_STRING, AT(boot_id_file), "FILE",
      "A file whose content is new with each boot" },
    { "socket", 0, FLAG_STRING, AT(socket), "FILE",
      "bottlerocket: the API's socket (default " DEFAULT_HOST_SOCKET ")" },
    { "sentinel-file", 0, FLAG_STRING, AT(sentinel_file), "FILE",
      "sentinel: exists while a reboot is due (default " DEFAULT_SENTINEL_FILE ")" },
    { "check-command", 0, FLAG_STRING, AT(check_command), "COMMAND",
      "exec: exits with 0 if the host is current and with 100 if an update is due" },
    { "prepare-command", 0, FLAG_STRING, AT(prepare_command), "COMMAND",
      "exec: runs before the drain, so it must not disturb pods" },
    { "apply-command", 0, FLAG_STRING, AT(apply_command), "COMMAND",
      "exec: installs the update, after the drain" },
    { "reboot-command", 0, FLAG_STRING, AT(reboot_command), "COMMAND",
      "sentinel, exec: reboots the host" },
    { "reboot-signal", 0, FLAG_INTEGER, AT(reboot_signal), "NUMBER",
      "sentinel, exec: reboot by sending this to PID 1 instead; systemd's is 39" },
    { 0 },
};

static struct agent_options options = AGENT_DEFAULTS;
static struct log_options logging;

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (!options.node)
        return misuse(err, "name this host's Node with --node");
    if (!is_dns_subdomain(options.node))
        return misuse(err, "--node: \"%s\" is no Node's name; see `kubectl get nodes`",
                      options.node);
    if (!options.provider)
        return misuse(err, "choose a provider with --provider " AGENT_PROVIDERS);
    if (agent_options_check(&options, err) < 0 || log_start(logging.level, logging.format, err) < 0)
        return MISUSE;
    return agent_run(&options, err);
}

const struct command command_agent = {
    .name = "agent",
    .summary = "Run on a node, and update it when the controller allows",
    .details = "Commands are run by /bin/sh, and again if the agent was stopped during one.\n"
               "`baton install --agent PROVIDER` prints the manifests that run it on each node.",
    .example =
        "baton agent --node worker-1 --provider sentinel --reboot-command 'systemctl reboot'",
    .groups = (const struct flag_group[]){ { flags, &options },
                                           { agent_flags, &options },
                                           { daemon_flags, &options.daemon },
                                           { log_flags, &logging },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = run,
};
