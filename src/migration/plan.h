/* Decides a migration's next writes and its status. Pure: its only memory is the status, and the
 * annotations on the resources. */
#ifndef BATON_MIGRATION_PLAN_H
#define BATON_MIGRATION_PLAN_H

#include "migration/view.h"
#include "runtime/plan.h"

void plan_migration(const struct pass *pass, const struct migration_spec *spec,
                    const struct migration_view *view, struct plan *plan,
                    struct migration_jobs *jobs);
/* Plans for a migration that migration_conflict() rejects: the status is Blocked, and there are no
 * steps. */
void plan_conflict(const struct pass *pass, const struct migration_spec *spec, const char *conflict,
                   struct plan *plan);

#endif
