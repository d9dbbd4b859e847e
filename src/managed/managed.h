/* ManagedOperator: upgrades an operator in waves whenever the user's own tool changes its workload.
 *
 *   model/        the spec, and what a version is; pure
 *   webhook/      adds the sidecar to the operator's pods, and records each version
 *   plan/         decides the controller's writes and the status; pure
 *   controller/   the caches and jobs that the plan is made from
 */
#ifndef BATON_MANAGED_MANAGED_H
#define BATON_MANAGED_MANAGED_H

#include "managed/model/spec.h"
#include "runtime/part.h"

extern const struct part part_operator;

/* Returns the objects that a ManagedOperator needs besides itself, as an array: RBAC for the
 * sidecar and for the controller in the namespace `controller_namespace`, and the admission policy
 * that says who may write it. */
json_t *managed_access_objects(const struct managed_spec *spec, const json_t *workload,
                               const char *controller_namespace, struct error *err);

#endif
