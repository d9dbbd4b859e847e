/* Carries out plan_move() for each resource. */
#ifndef BATON_SIDECAR_MOVER_H
#define BATON_SIDECAR_MOVER_H

#include "sidecar/state.h"

struct mover *mover_new(struct sidecar *sidecar);
void mover_free(struct mover *mover); /* accepts NULL */

/* Something that the plan for this resource rests on has changed. */
void mover_review(struct mover *mover, struct resource *resource);
/* The same for a resource that a write, or a closed fence, is waiting on. */
void mover_hurry(struct mover *mover, const struct resource *resource);
void mover_review_all(struct mover *mover);

/* Whether this sidecar is about to label the resource as its own. */
bool mover_expects(const struct mover *mover, const struct resource *resource);
/* The resource whose owner and fence a follower shares; NULL for any other resource. */
struct resource *mover_leader(const struct mover *mover, const struct resource *resource);

#endif
