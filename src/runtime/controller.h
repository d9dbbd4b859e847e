/* `baton controller`: elects a leader, and runs the parts while it is that. */
#ifndef BATON_RUNTIME_CONTROLLER_H
#define BATON_RUNTIME_CONTROLLER_H

#include "base/duration.h"
#include "runtime/daemon.h"
#include "runtime/keeper.h"
#include "runtime/part.h"

#define CONTROLLER_LEASE "baton" /* an operator's Leases all start with "baton-" */

struct controller_options {
    struct daemon_options daemon;
    struct vec parts; /* names; none: all whose CRDs exist */
    int64_t lease_duration, write_timeout;
    struct gate_options gate;
    struct part_settings settings;
};

#define CONTROLLER_DEFAULTS                                                                \
    {                                                                                      \
        .lease_duration = 15 * SECOND, .write_timeout = 10 * SECOND, .gate = GATE_DEFAULTS \
    }

/* `known` ends with NULL. Runs until a signal. */
int controller_run(const struct controller_options *options, const struct part *const *known,
                   struct error *err);

#endif
