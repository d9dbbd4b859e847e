/* Builds the draft: the OperatorRollout that `baton rollout start` sends. It comes from the flags
 * and the operator's Leases, or from a file. */
#ifndef BATON_CLI_CMD_ROLLOUT_DRAFT_H
#define BATON_CLI_CMD_ROLLOUT_DRAFT_H

#include "cli/common/check_flags.h"
#include "cli/common/session.h"

/* Numbers are kept as text, so that a flag that is not given stays NULL and the CRD's default
 * applies. */
struct draft_options {
    const char *to, *from, *waves, *selector, *soak, *max_in_flight;
    const char *health_timeout, *settle, *tolerance, *max_unhealthy, *on_failure, *window;
    const char *preview;
    struct vec resources, pause_after, healthy, failed;
    struct check_options checks;
};

extern const struct flag draft_flags[]; /* fills a struct draft_options */

/* Returns the part of a spec that says how to roll out: waves, health, checks and so on. */
json_t *draft_settings(const struct draft_options *options, struct error *err);
/* Builds a draft from the flags alone, without a cluster. Returns NULL if the flags are wrong. */
json_t *draft_from_flags(const char *name, const struct draft_options *options, struct error *err);
/* Fills in the namespace, `from` and `resources` from the operator's Leases, where the flags left
 * them out. `namespace` is the operator's namespace, or NULL if it was not given. */
int draft_complete(json_t *draft, const struct session *session, const char *namespace,
                   struct error *err);
/* Reads a draft from a file. The path "-" means standard input. */
json_t *draft_from_file(const char *path, struct error *err);

#endif
