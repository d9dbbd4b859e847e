/* Decides a HostedCluster's next writes and status, and the pulls and dry runs that it needs. The
 * decision is pure. pass.h lists the files that make it. */
#ifndef BATON_HOSTED_PLAN_PLAN_H
#define BATON_HOSTED_PLAN_PLAN_H

#include "hosted/plan/view.h"
#include "runtime/plan.h"

void plan_hosted(const struct pass *input, const struct hosted_view *view, struct hosted_jobs *jobs,
                 struct plan *plan);

#endif
