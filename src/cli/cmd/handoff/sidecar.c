/* `baton sidecar`. Its flags are in cli/common/sidecar_flags.c. */
#include "sidecar/sidecar.h"
#include "base/log.h"
#include "baton/ownership.h"
#include "cli/common/flag_groups.h"
#include "cli/framework/command.h"

static struct sidecar_options options = SIDECAR_DEFAULTS;
static struct log_options logging;

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (!options.owner_id)
        options.owner_id = baton_owner_id(NULL);
    options.pod_name = getenv("BATON_POD_NAME");
    options.pod_uid = getenv("BATON_POD_UID");
    if (!options.rules.resources.count && !options.rules.profile)
        return misuse(err, "--resource is required: the kind that the operator reconciles; or name "
                           "its profile with --profile");
    if (sidecar_check(&options, err) < 0 || log_start(logging.level, logging.format, err) < 0)
        return MISUSE;
    return sidecar_run(&options, err);
}

const struct command command_sidecar = {
    .name = "sidecar",
    .summary = "Run the proxy that lets an unmodified operator hand off its resources",
    .details = "The operator uses the kubeconfig that the sidecar writes. The operator then sees "
               "only the\n"
               "resources that this version owns, and may write only for those. The sidecar keeps "
               "its Leases in\n"
               "the namespace given by -n.",
    .example = "# Serve the version \"blue\" of a PostgreSQL operator\n"
               "baton sidecar --operator pg --owner-id blue --resource postgresqls \\\n"
               "    --write-kubeconfig /run/baton/kubeconfig",
    .groups = (const struct flag_group[]){ { sidecar_flags, &options },
                                           { daemon_flags, &options.daemon },
                                           { log_flags, &logging },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = run,
};
