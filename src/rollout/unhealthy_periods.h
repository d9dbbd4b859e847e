/* Keeps status.unhealthyPeriods: the periods of the current wave in which a resource that had
 * settled was unhealthy, or a check failed. Decides when those periods fail the rollout. Pure.
 *
 * A `name` is the key of a resource or the name of a check. */
#ifndef BATON_ROLLOUT_UNHEALTHY_PERIODS_H
#define BATON_ROLLOUT_UNHEALTHY_PERIODS_H

#include "rollout/pass.h"

struct period_decision {
    bool lasting;     /* the current period is longer than brief_period_limit() */
    bool holds_soak;  /* the soak may not end yet */
    char failure[96]; /* the limit that was exceeded, such as "for more than 30s"; or "" */
};

/* Records the health of a resource or check. `why` says what is wrong, and is NULL while the
 * resource or check is healthy. `wave` is the current wave. */
struct period_decision unhealthy_periods_track(struct rollout_pass *pass, const struct wave *wave,
                                               const char *name, const char *why);
/* Returns when the current unhealthy period began, or 0 if there is none. */
int64_t unhealthy_period_since(const struct rollout_pass *pass, const char *name);
/* Returns what was wrong in the latest unhealthy period, or "". */
const char *unhealthy_period_message(const struct rollout_pass *pass, const char *name);
bool unhealthy_periods_are_of_check(const struct unhealthy_periods *periods);

void unhealthy_periods_forget(struct rollout_pass *pass, const char *name);
/* Forgets the periods of the resources that the new version does not own. */
void unhealthy_periods_prune_resources(struct rollout_pass *pass);
/* Forgets the periods of the checks that are not in the spec. */
void unhealthy_periods_prune_checks(struct rollout_pass *pass);

#endif
