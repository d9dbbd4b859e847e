#include "base/log.h"
#include "cli/command.h"
#include "cli/groups.h"
#include "cli/parts.h"
#include "kube/lock.h"
#include "runtime/controller.h"

#define AT(field) offsetof(struct controller_options, field)

static const struct flag flags[] = {
    { "parts", 0, FLAG_COMMA_LIST, AT(parts), "LIST",
      "The parts to run (default: all whose CRDs exist)" },
    { "release-repository", 0, FLAG_COMMA_LIST, AT(settings.release_repositories), "HOST/PATH",
      "Allow hosted releases from here and below (default: from nowhere)" },
    { "lease-duration", 0, FLAG_DURATION, AT(lease_duration), "DURATION",
      "How long a leader that has died keeps the lead" },
    { "write-timeout", 0, FLAG_DURATION, AT(write_timeout), "DURATION",
      "The most that a write may take, which the next leader waits out" },
    { 0 },
};

static struct controller_options options = CONTROLLER_DEFAULTS;
static struct log_options logging;

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (parts_check(&options.parts, err) < 0 ||
        repositories_check(&options.settings.release_repositories, err) < 0 ||
        gate_options_check(&options.gate, err) < 0 ||
        lock_timings_check(options.lease_duration, options.write_timeout, err) < 0 ||
        log_start(logging.level, logging.format, err) < 0)
        return MISUSE;
    return controller_run(&options, all_parts, err);
}

const struct command command_controller = {
    .name = "controller",
    .summary = "Run the controller that carries out rollouts, migrations and updates",
    .details = "Any number may run: one leads, by the Lease \"" CONTROLLER_LEASE
               "\" in the namespace -n.\n"
               "`baton install` prints the manifests that run it in a cluster.",
    .example = "baton controller -n baton-system --metrics-address :8080",
    .groups = (const struct flag_group[]){ { flags, &options },
                                           { gate_flags, &options.gate },
                                           { daemon_flags, &options.daemon },
                                           { log_flags, &logging },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = run,
};
