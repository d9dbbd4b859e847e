/* Finds the PersistentVolumeClaims on which a release's Deployments and StatefulSets keep their
 * data. This code is pure. */
#ifndef BATON_HOSTED_RELEASE_CLAIMS_H
#define BATON_HOSTED_RELEASE_CLAIMS_H

#include "hosted/release/release.h"

/* Adds to `names` the claims that the release's pods mount. */
void claims_in_use(const struct release *release, struct vec *names);
/* True if the release's pods mount the claim, or would mount it with more replicas. */
bool claim_is_mounted(const struct release *release, const char *claim);
/* Returns the size that the release requests for the claim, in a claim or a claim template. The
 * span is JSON text, and is absent if the release does not define the claim. */
struct span claim_wanted_size(const struct release *release, const char *claim);

#endif
