/* The changes that the sidecar makes to a write's body. */
#ifndef BATON_SIDECAR_FILTERS_REWRITE_H
#define BATON_SIDECAR_FILTERS_REWRITE_H

#include "sidecar/filters/lookup.h"
#include "sidecar/policy/alias.h"

/* True if rewrite_body() needs the target from a fresh GET, and not from the store. */
bool rewrite_needs_live_target(const struct write_lookups *lookups);

/* Appends the body to send in place of the operator's, or nothing if no change is needed. With
 * `as_probed`, the write is made conditional on the resourceVersion that the dry run saw. Returns
 * true if a precondition was added, in which case the sidecar must retry a conflict itself. */
bool rewrite_body(const struct write_lookups *lookups, const struct alias *alias, bool as_probed,
                  struct buf *out);

#endif
