/* Finds the API version at which a custom resource is stored. Baton patches users' resources there.
 * A patch at another version is converted, which may drop fields. It also leaves that version in
 * managedFields, and if the CRD then loses the version, every server-side apply fails. */
#ifndef BATON_KUBE_DISCOVERY_STORAGE_VERSION_H
#define BATON_KUBE_DISCOVERY_STORAGE_VERSION_H

#include "kube/discovery/discovery.h"

/* True if the kind is not built in, and is served at several versions. */
bool storage_version_may_differ(const struct discovery *discovery, const struct kind *kind);
/* Returns NULL if `crd` is no CRD, or does not serve its storage version. The caller frees the
 * result. */
char *storage_version_name(struct span crd);

struct storage_lookup;
/* `version` is NULL after a failure, if the kind has no CRD, or if its storage version is not
 * served. If discovery is out of date, it may be a version that discovery lacks, or "". */
typedef void storage_version_done(const char *version, const struct error *failure, void *arg);
/* Reads the kind's CRD, or else the hash of the storage version that discovery shows every user. */
struct storage_lookup *storage_version_fetch(struct kube *kube, const struct discovery *discovery,
                                             const struct kind *kind, storage_version_done *done,
                                             void *arg);
/* Cancels a lookup whose `done` has not run yet. Accepts NULL. */
void storage_version_cancel(struct storage_lookup *lookup);
/* Like storage_version_fetch(), but runs the loop until the lookup has ended. Returns the kind at
 * its storage version, or `kind` itself if no such version is served. Returns NULL on failure. */
const struct kind *storage_version_load(struct kube *kube, const struct discovery *discovery,
                                        const struct kind *kind, struct error *err);

#endif
