/* Reads whole resources, a few at a time. A check either builds the copy and dry-runs its create,
 * or compares the resource with the one that already exists in the new group. It changes
 * nothing. */
#ifndef BATON_MIGRATION_COPY_CHECKS_H
#define BATON_MIGRATION_COPY_CHECKS_H

#include "migration/view.h"

struct copy_checks;

/* `spec` is borrowed. */
struct copy_checks *copy_checks_new(struct kube *kube, const struct migration_spec *spec,
                                    void (*changed)(void *arg), void *arg);
void copy_checks_free(struct copy_checks *copy_checks); /* accepts NULL */

const struct map *copy_checks_results(const struct copy_checks *copy_checks);
/* Starts the checks that `jobs` asks for, and drops the checks that it does not mention. */
void copy_checks_update(struct copy_checks *copy_checks, const struct migration_view *view,
                        const struct migration_jobs *jobs);

#endif
