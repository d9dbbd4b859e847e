/* `baton controller`: takes part in a leader election, and runs the parts while it is the
 * leader. */
#ifndef BATON_RUNTIME_CONTROLLER_H
#define BATON_RUNTIME_CONTROLLER_H

#include "base/duration.h"
#include "runtime/daemon.h"
#include "runtime/part.h"
#include "runtime/upgrade_gate.h"

/* Cannot clash with an operator's Leases, which start with "baton-". */
#define CONTROLLER_LEASE "baton"

struct controller_options {
    struct daemon_options daemon;
    struct vec parts; /* the names of the parts to run; if empty, all whose CRDs exist */
    int64_t lease_duration, write_timeout;
    struct part_settings settings;
};

#define CONTROLLER_DEFAULTS                                         \
    {                                                               \
        .lease_duration = 15 * SECOND, .write_timeout = 10 * SECOND \
    }

/* Runs until a signal. `known` lists every part that exists, and ends with NULL. */
int controller_run(const struct controller_options *options, const struct part *const *known,
                   struct upgrade_gate *gate, struct error *err);

#endif
