/* `pause` and `resume` for migrations, hosted clusters and node rollouts. An operator's rollout has
 * its own, in rollout/control.c, because some of its phases cannot be paused. */
#include "cli/cmd/hosted/clusters.h"
#include "cli/cmd/migrate/migrations.h"
#include "cli/cmd/node/nodes.h"
#include "cli/common/installation.h"
#include "cli/ui/output.h"

static struct kube_options kube_options;
static const struct flag_group groups[] = { { kube_flags, &kube_options }, { 0 } };

static int run(const struct baton_kind *baton_kind, bool paused, const struct arguments *arguments,
               struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (baton_kind_parse_name(baton_kind, arguments, false, &name, err) < 0)
        return MISUSE;
    if (baton_kind_open(baton_kind, &session, &kube_options, err) < 0 ||
        baton_kind_set_paused(baton_kind, &session, name, paused, err) < 0)
        return -1;
    print_line("%s %s %s", baton_kind->noun, name, paused ? "paused" : "resumed");
    if (controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    return 0;
}

#define PAUSE_COMMAND(family, word, paused, baton_kind, text)                                  \
    static int run_##family##_##word(const struct arguments *arguments, struct error *err)     \
    {                                                                                          \
        return run(&(baton_kind), (paused), arguments, err);                                   \
    }                                                                                          \
    const struct command command_##family##_##word = { .name = #family " " #word,              \
                                                       .summary = (text),                      \
                                                       .usage = "NAME",                        \
                                                       .example =                              \
                                                           "baton " #family " " #word " main", \
                                                       .groups = groups,                       \
                                                       .run = run_##family##_##word }

PAUSE_COMMAND(migrate, pause, true, baton_kind_migration,
              "Pause a migration, so that it starts no new step");
PAUSE_COMMAND(migrate, resume, false, baton_kind_migration, "Resume a paused migration");
PAUSE_COMMAND(hosted, pause, true, baton_kind_hosted_cluster,
              "Pause a hosted cluster's upgrades, repairs and renewals");
PAUSE_COMMAND(hosted, resume, false, baton_kind_hosted_cluster, "Resume a paused hosted cluster");
PAUSE_COMMAND(node, pause, true, baton_kind_node_rollout,
              "Pause a node rollout, so that it starts no further node");
PAUSE_COMMAND(node, resume, false, baton_kind_node_rollout, "Resume a paused node rollout");
