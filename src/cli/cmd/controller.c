/* `baton controller`. */
#include "runtime/controller.h"
#include "base/log.h"
#include "cli/common/flag_groups.h"
#include "cli/common/parts.h"
#include "cli/framework/command.h"
#include "gate/gate.h"
#include "kube/lease/lock.h"

#define AT(field) offsetof(struct controller_options, field)

static const struct flag flags[] = {
    { "parts", 0, FLAG_COMMA_LIST, AT(parts), "LIST",
      "The parts to run (default: all whose CRDs exist)" },
    { "release-repository", 0, FLAG_COMMA_LIST, AT(settings.release_repositories), "HOST/PATH",
      "Allow hosted releases from this repository and those below it (default: allow none)" },
    { "image", 0, FLAG_STRING, AT(settings.image), "IMAGE",
      "Baton's image, for managed operators' sidecars and hosted planes' Jobs; the part operator "
      "runs only with it" },
    { "webhook-address", 0, FLAG_STRING, AT(settings.webhook_address), "HOST:PORT",
      "Outside a pod: where to listen for the API server's calls to the admission webhook" },
    { "lease-duration", 0, FLAG_DURATION, AT(lease_duration), "DURATION",
      "How long the leader's Lease stays valid without being renewed" },
    { "write-timeout", 0, FLAG_DURATION, AT(write_timeout), "DURATION",
      "The time limit for a write; a new leader waits this long for the old leader's writes" },
    { 0 },
};

static struct controller_options options = CONTROLLER_DEFAULTS;
static struct gate_options gate_options = GATE_DEFAULTS;
static struct log_options logging;

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (parts_check(&options.parts, err) < 0 ||
        repositories_check(&options.settings.release_repositories, err) < 0 ||
        gate_options_check(&gate_options, err) < 0 ||
        lock_timings_check(options.lease_duration, options.write_timeout, err) < 0 ||
        log_start(logging.level, logging.format, err) < 0)
        return MISUSE;
    options.settings.kube = &options.daemon.kube;
    AUTO_FREE struct upgrade_gate *gate = gate_for_controller(&gate_options);
    return controller_run(&options, all_parts, gate, err);
}

const struct command command_controller = {
    .name = "controller",
    .summary = "Run the controller that carries out rollouts, migrations and updates",
    .details = "Several controllers may run. The leader holds the Lease \"" CONTROLLER_LEASE
               "\" in the namespace given by -n.\n"
               "`baton install` prints the manifests that run the controller in a cluster.",
    .example = "baton controller -n baton-system --metrics-address :8080",
    .groups = (const struct flag_group[]){ { flags, &options },
                                           { gate_flags, &gate_options },
                                           { daemon_flags, &options.daemon },
                                           { log_flags, &logging },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = run,
};
