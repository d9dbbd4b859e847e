/* `baton agent`. The flags that it shares with `baton install` are in cli/common/agent_flags.c. */
#include "base/log.h"
#include "cli/common/flag_groups.h"
#include "cli/framework/command.h"
#include "kube/object/names.h"
#include "node/node.h"

#define AT(field) offsetof(struct agent_options, field)

static const struct flag flags[] = {
    { "node", 0, FLAG_STRING, AT(node), "NAME", "The name of this host's Node" },
    { "provider", 0, FLAG_CHOICE, AT(provider), AGENT_PROVIDERS,
      "How to check for updates and apply them" },
    { 0 },
};

static struct agent_options options = AGENT_DEFAULTS;
static struct log_options logging;

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (!options.node)
        return misuse(err, "name this host's Node with --node");
    if (!is_dns_subdomain(options.node))
        return misuse(err, "--node: \"%s\" is not a valid Node name; see `kubectl get nodes`",
                      options.node);
    if (!options.provider)
        return misuse(err, "choose a provider with --provider " AGENT_PROVIDERS);
    if (agent_options_check(&options, err) < 0 || log_start(logging.level, logging.format, err) < 0)
        return MISUSE;
    return agent_run(&options, err);
}

const struct command command_agent = {
    .name = "agent",
    .summary = "Run the node agent, which updates its host when the controller allows",
    .details =
        "The agent runs commands with /bin/sh, and repeats a command if it was stopped during that "
        "command.\n"
        "`baton install --agent PROVIDER` prints the manifests that run the agent on each node.",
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
