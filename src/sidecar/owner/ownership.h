/* Works out who owns a resource, or is about to, from its labels, its parents and the owners'
 * Leases. */
#ifndef BATON_SIDECAR_OWNER_OWNERSHIP_H
#define BATON_SIDECAR_OWNER_OWNERSHIP_H

#include "sidecar/context.h"
#include "sidecar/policy/write.h"

/* True if the id is a stopped version that ran in this pod's workload. */
bool ownership_is_predecessor(const struct sidecar *sidecar, const char *id);
/* Returns the resource's last owner, or NULL if that id was never seen with a Lease and is not a
 * --native-owner. */
const char *ownership_last_owner(const struct sidecar *sidecar, const struct resource *resource);
/* Returns the object whose owner an unlabelled resource should get: the resource's parent, or the
 * default owner's Lease. */
struct resource *ownership_source(const struct sidecar *sidecar, const struct resource *resource);
/* True for a dependent that has an owner but no parent. An owner whose label was dropped counts. */
bool ownership_is_orphan(const struct sidecar *sidecar, const struct resource *resource);
/* Returns the resource whose owner and fence a dependent shares, or NULL if there is none. */
struct resource *ownership_parent(const struct sidecar *sidecar, const struct resource *resource);

/* True if a resource with this owner label is this version's, or will become so automatically. */
bool ownership_expects(const struct sidecar *sidecar, const struct resource *resource,
                       const char *label);
/* Like ownership_expects(), for a resource that the store does not have yet. */
bool ownership_expects_new(const struct sidecar *sidecar, const char *label);
/* True if the resource's fence is closed: its release has begun, or a sidecar that crashed may have
 * begun it. */
bool ownership_is_closed(const struct sidecar *sidecar, const struct resource *resource);

/* True if the operator process is known to have been shown the resource as its own, and can act on
 * it. */
bool ownership_is_shown(const struct sidecar *sidecar, const struct resource *resource);
/* True if the resource is still withheld from an operator that is watching for it. */
bool ownership_is_undelivered(const struct sidecar *sidecar, const struct resource *resource);
bool ownership_dependent_undelivered(const struct sidecar *sidecar,
                                     const struct resource *resource);
enum misled ownership_misled(const struct resource *resource);

/* Returns the id that may change a shared object under `rule`, or NULL if that is not known yet. */
const char *ownership_writer(const struct sidecar *sidecar, enum shared_rule rule);

/* Examples of gaps in the operator's view: a resource that is hidden now, and one that the process
 * may wrongly believe to be gone. Each is NULL if there is none. */
struct view_gaps {
    const struct resource *hidden, *misled;
};
struct view_gaps ownership_view_gaps(const struct sidecar *sidecar);

#endif
