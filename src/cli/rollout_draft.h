/* The OperatorRollout that `baton rollout start` sends: from flags and Leases, or from a file. */
#ifndef BATON_CLI_ROLLOUT_DRAFT_H
#define BATON_CLI_ROLLOUT_DRAFT_H

#include "cli/session.h"

/* Numbers are kept as text, so that one which is not given is left to the CRD's default. */
struct draft_options {
    const char *to, *from, *waves, *selector, *soak, *max_in_flight;
    const char *health, *health_timeout, *max_unhealthy, *on_failure;
    struct vec resources, pause_after;
};

extern const struct flag draft_flags[]; /* struct draft_options */

/* Needs no cluster. NULL for wrong usage. */
json_t *draft_from_flags(const char *name, const struct draft_options *options, struct error *err);
/* Fills in what the flags left out. `namespace` is the operator's, or NULL. */
int draft_complete(json_t *draft, const struct session *session, const char *namespace,
                   struct error *err);
/* "-" is standard input. */
json_t *draft_from_file(const char *path, struct error *err);

#endif
