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
/* Asks the API server, and runs the loop until it has answered. Returns `kind` itself if it has no
 * CRD, or if the storage version is not served. Returns NULL on failure. */
const struct kind *storage_version_load(struct kube *kube, const struct discovery *discovery,
                                        const struct kind *kind, struct error *err);

#endif
