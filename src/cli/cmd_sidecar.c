#include "base/log.h"
#include "baton/ownership.h"
#include "cli/command.h"
#include "cli/groups.h"
#include "sidecar/sidecar.h"

#define AT(field) offsetof(struct sidecar_options, field)

const struct flag sidecar_flags[] = {
    { "operator", 0, FLAG_STRING, AT(operator), "NAME",
      "A name that all versions of the operator share" },
    { "owner-id", 0, FLAG_STRING, AT(owner_id), "ID",
      "A name for this version, such as blue or 1.15.0 (default: OPERATOR_OWNER_ID)" },
    { "resource", 0, FLAG_COMMA_LIST, AT(resources), "RESOURCE",
      "A kind that the operator reconciles, to be handed off" },
    { "follower", 0, FLAG_LIST, AT(followers), "RESOURCE=FIELD",
      "A kind that moves along with the resource that its FIELD names" },
    { "child-label", 0, FLAG_COMMA_LIST, AT(child_labels), "KEY",
      "A label whose value names the resource that an object belongs to" },
    { "election-lease", 0, FLAG_COMMA_LIST, AT(election_leases), "NAME",
      "A Lease of the operator's leader election, so that each version has a leader" },
    { "busy-when", 0, FLAG_LIST, AT(busy_when), "CONDITION",
      "Hold a move while the resource is in this state, such as Progressing=True" },
    { "watch-namespace", 0, FLAG_COMMA_LIST, AT(watch_namespaces), "NAME",
      "Hand off resources in this namespace only" },
    { "key-prefix", 0, FLAG_STRING, AT(key_prefix), "PREFIX",
      "The prefix of the ownership keys (default " BATON_KEY_PREFIX ")" },
    { "unowned", 0, FLAG_CHOICE, AT(unowned), "adopt|shared",
      "A resource with no owner goes to the default owner, or is every version's (default adopt; "
      "shared with the prefix clickhouse.com)" },
    { "listen", 0, FLAG_STRING, AT(listen), "127.0.0.1:PORT", "Serve the operator on this port" },
    { "write-kubeconfig", 0, FLAG_STRING, AT(write_kubeconfig), "FILE",
      "Write the operator's kubeconfig here" },
    { "write-service-account", 0, FLAG_STRING, AT(write_service_account), "DIR",
      "Also write the files that in-cluster clients read to this folder" },
    { "lease-duration", 0, FLAG_DURATION, AT(lease_duration), "DURATION",
      "How long an owner counts as alive without renewing its Lease" },
    { "write-timeout", 0, FLAG_DURATION, AT(write_timeout), "DURATION",
      "The most that a write may take, which a takeover waits out" },
    { "quiet-period", 0, FLAG_DURATION, AT(quiet_period), "DURATION",
      "Release a resource once it has had no write for this long" },
    { "quiet-timeout", 0, FLAG_DURATION, AT(quiet_timeout), "DURATION",
      "The most that a move waits for a quiet period" },
    { "busy-timeout", 0, FLAG_DURATION, AT(busy_timeout), "DURATION",
      "The most that a move waits for a busy resource" },
    { "observe", 0, FLAG_BOOL, AT(observe), NULL,
      "Change and refuse nothing, and report the flags that this operator needs" },
    { 0 },
};

static struct sidecar_options options = SIDECAR_DEFAULTS;
static struct log_options logging;

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (!options.owner_id)
        options.owner_id = baton_owner_id(NULL);
    if (sidecar_check(&options, err) < 0 || log_start(logging.level, logging.format, err) < 0)
        return MISUSE;
    return sidecar_run(&options, err);
}

const struct command command_sidecar = {
    .name = "sidecar",
    .summary = "Run the proxy that lets an unmodified operator hand off its resources",
    .details = "The operator uses the kubeconfig that the sidecar writes. It then sees, and may "
               "write for, only\nthe resources that this version owns. The sidecar keeps its "
               "Leases in the namespace -n.",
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
