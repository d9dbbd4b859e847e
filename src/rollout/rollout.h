/* OperatorRollout: moves an operator's resources in waves, and back if they do not stay healthy. */
#ifndef BATON_ROLLOUT_ROLLOUT_H
#define BATON_ROLLOUT_ROLLOUT_H

#include "kube/discovery/discovery.h"
#include "runtime/part.h"

#define ROLLOUT_MAX_UNCHANGED 20000 /* the CRD's limit on spec.unchanged */

extern const struct kind kind_rollout;
extern const struct part part_rollout;

/* True if a rollout in this status.phase moves nothing without a retry or a new spec. */
bool rollout_phase_is_final(const char *phase);
/* True if the rollout has anything left to do. */
bool rollout_is_open(const json_t *object);

/* What a rollout would do if it began now, running the loop. `object` must have the server's
 * defaults, as the reply to a dry run does.
 *
 *   total, pinned, other   counts, as in the status
 *   sickBefore             {count, names}
 *   waves                  [{size, adds, first: [names], soak, pause}]
 *   obstacles              sentences: an unknown kind, an owner that is not running, and so on
 */
json_t *rollout_dry_run(struct kube *kube, struct discovery *discovery, const json_t *object);

#endif
