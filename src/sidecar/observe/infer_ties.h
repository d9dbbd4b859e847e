/* Infers how an object without an ownerReference names its resource. Does no I/O. */
#ifndef BATON_SIDECAR_OBSERVE_INFER_TIES_H
#define BATON_SIDECAR_OBSERVE_INFER_TIES_H

#include "sidecar/observe/findings.h"

/* Adds a tie for the object to the profile, or a problem if the object could belong to two kinds.
 * Returns false if it added neither. Call infer_kinds() first. */
bool infer_tie(const struct evidence *evidence, const struct seen_object *object,
               struct findings *findings);

#endif
