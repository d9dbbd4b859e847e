/* The settings that every user of the upgrade gate has: the commands, the controller and libbaton.
 */
#ifndef BATON_GATE_OPTIONS_H
#define BATON_GATE_OPTIONS_H

#include "base/duration.h"
#include "base/error.h"

struct gate_options {
    const char *condition; /* if NULL, $OPERATOR_CONDITION_NAME is used */
    int64_t echo_timeout, quiet_period, expiry;
    const char *holder; /* the name of a process whose keys to take over; if NULL, a new name */
};

#define GATE_DEFAULTS                                                            \
    {                                                                            \
        .echo_timeout = 2 * MINUTE, .quiet_period = 2 * SECOND, .expiry = MINUTE \
    }

/* Returns the OperatorCondition's name, or NULL if none is configured. */
const char *gate_condition(const struct gate_options *options);
int gate_options_check(const struct gate_options *options, struct error *err);

#endif
