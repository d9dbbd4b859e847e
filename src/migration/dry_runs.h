/* Sends the writes of a preflight as server-side dry runs. */
#ifndef BATON_MIGRATION_DRY_RUNS_H
#define BATON_MIGRATION_DRY_RUNS_H

#include "kube/client/client.h"
#include "runtime/plan.h"

/* Records a step in the holder's dryRuns[], so that it can be sent once the view is no longer
 * needed. */
void dry_runs_add(json_t *holder, const struct step *step);
/* Sends the holder's dryRuns[], which runs the loop, and removes that key. A refusal goes to the
 * holder's obstacles[]. A write that this user has no permission for goes to `warnings`, once for
 * each kind of step. `outages` starts as an empty object and remembers webhooks that are down, so
 * that each is waited for only once. */
void dry_runs_send(struct kube *kube, json_t *holder, const char *object, json_t *outages,
                   json_t *warnings);

#endif
