/* Turns a release's components into targets: the manifests, with Baton's labels and annotations,
 * that are applied to one plane. This code is pure. */
#ifndef BATON_HOSTED_PLAN_TARGETS_H
#define BATON_HOSTED_PLAN_TARGETS_H

#include "hosted/plan/view.h"

/* Adds a struct target_state to `ret` for each component. The targets borrow from the release. */
void targets_make(const struct release *release, const char *cluster_uid,
                  const struct secrets *secrets, struct vec *ret);
void targets_free(struct vec *targets);

#endif
