/* Runs plan_move() for each resource that changes, and sends the requests that the plan asks
 * for. */
#ifndef BATON_SIDECAR_HANDOFF_RECONCILER_H
#define BATON_SIDECAR_HANDOFF_RECONCILER_H

#include "sidecar/context.h"

/* `fence_changed` is called when the decision on a held write or an open tunnel may have
 * changed. */
struct reconciler *reconciler_new(struct sidecar *sidecar, void (*fence_changed)(struct sidecar *));
void reconciler_free(struct reconciler *reconciler); /* accepts NULL */

/* Queues the resource, its ancestors and the resources that refer to it. */
void reconciler_review(struct reconciler *reconciler, const struct resource *resource);
/* Puts one resource at the front of the queue, because a write or a closed fence is waiting for
 * it. */
void reconciler_review_first(struct reconciler *reconciler, const struct resource *resource);
void reconciler_review_all(struct reconciler *reconciler);

#endif
