/* Decides a migration's next writes and its status. Pure: all that it remembers is in the status,
 * and in the marks on the resources. */
#ifndef BATON_MIGRATION_PLAN_H
#define BATON_MIGRATION_PLAN_H

#include "migration/view.h"
#include "runtime/plan.h"

void plan_migration(const struct pass *pass, const struct migration_spec *spec,
                    const struct migration_view *view, struct plan *plan,
                    struct migration_jobs *jobs);

#endif
