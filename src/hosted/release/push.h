/* Builds a release from a folder and uploads it to an OCI registry. This code blocks, so only the
 * CLI may use it. */
#ifndef BATON_HOSTED_RELEASE_PUSH_H
#define BATON_HOSTED_RELEASE_PUSH_H

#include "hosted/release/release.h"
#include "oci/reference.h"

/* Validates the folder's release, and uploads it only if it is valid. `reference` must have a tag.
 * `docker_config` is the text of a .dockerconfigjson, or NULL. Returns the release with its digest,
 * or NULL on failure. */
struct release *push_folder(const char *folder, const char *version,
                            const struct reference *reference, const char *docker_config,
                            struct refusal *refusal);

#endif
