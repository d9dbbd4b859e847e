/* Decides a ManagedOperator's next writes and its status. Pure: all that it remembers is in the
 * cluster. The Lease of the default owner says which version serves, and the workload's pods say
 * which version the user wants. */
#ifndef BATON_MANAGED_PLAN_PLAN_H
#define BATON_MANAGED_PLAN_PLAN_H

#include "managed/plan/view.h"
#include "runtime/plan.h"

/* `invalid` says why the spec could not be read, or is NULL. */
void plan_managed(const struct pass *pass, const struct managed_spec *spec, const char *invalid,
                  const struct managed_view *view, struct plan *plan, struct managed_jobs *jobs);

#endif
