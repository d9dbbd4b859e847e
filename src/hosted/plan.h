/* What to do next for a HostedCluster. Pure. */
#ifndef BATON_HOSTED_PLAN_H
#define BATON_HOSTED_PLAN_H

#include "hosted/view.h"
#include "runtime/plan.h"

void plan_hosted(const struct pass *pass, const struct hosted_view *view, struct hosted_jobs *jobs,
                 struct plan *plan);

#endif
