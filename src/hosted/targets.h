/* A release's manifests as they are applied to one plane. Pure. */
#ifndef BATON_HOSTED_TARGETS_H
#define BATON_HOSTED_TARGETS_H

#include "hosted/view.h"

/* Fills `ret` with a struct target_state for each component, which borrows from the release. */
void targets_make(const struct release *release, const char *cluster_uid,
                  const struct stamp *secrets, struct vec *ret);
void targets_free(struct vec *targets);

#endif
