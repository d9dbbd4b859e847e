/* What a pod's spec, or a workload's template, shows of the sidecar. Pure. */
#ifndef BATON_HANDOFF_PODS_H
#define BATON_HANDOFF_PODS_H

#include "base/scan.h"
#include "base/vec.h"

/* This label is on a managed operator's pods and on all that Baton makes for it. Its value is the
 * ManagedOperator's name. */
#define MANAGED_LABEL "baton.dev/managed-operator"

#define SIDECAR_CONTAINER "baton-sidecar"
/* On the pods of a preview. Its value is the preview's name, with "-proxy" added on the proxy's
 * pod. */
#define PREVIEW_LABEL "baton.dev/preview"

/* Returns the sidecar's container in a pod's spec, or an absent span. */
struct span sidecar_container(struct span pod_spec);
/* Adds to a vec of strings each value that the container gives to a flag, such as "--operator". */
void container_flag_values(struct span container, const char *flag, struct vec *values);
/* Returns the last value of a flag, which the caller frees. Returns NULL if there is none, or if
 * the kubelet expands a variable in it. */
char *container_flag(struct span container, const char *flag);
/* Adds the "NAMESPACE/NAME" of each election Lease that the sidecar's flags name, with its suffix.
 */
void sidecar_election_leases(struct span sidecar, const char *namespace, struct vec *keys);

/* True if the pod has not ended and is not being deleted. */
bool pod_is_live(struct span pod);
/* True if the pod has a sidecar that enforces ownership. A sidecar with --observe does not. */
bool pod_is_fenced(struct span pod);
/* True if `other` runs any version of the same operator as `fenced`, without a sidecar that
 * enforces ownership. */
bool pod_lacks_sidecar(struct span fenced, struct span other);

#endif
