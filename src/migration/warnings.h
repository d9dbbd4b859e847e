/* The warnings of a preflight: things that a migration does not change, and that a person has to
 * fix. */
#ifndef BATON_MIGRATION_WARNINGS_H
#define BATON_MIGRATION_WARNINGS_H

#include "kube/client/client.h"
#include "migration/spec.h"

/* Lists the old resources and their CRD, which runs the loop, and adds a sentence to the array for
 * each warning. */
void warnings_gather(struct kube *kube, const struct migration_spec *spec,
                     const struct kind *old_kind, json_t *warnings);

#endif
