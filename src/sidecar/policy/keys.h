/* Hides Baton's keys (the owner and desired labels, and the claim annotation) from the operator's
 * reads, and protects them from its writes. Does no I/O. */
#ifndef BATON_SIDECAR_POLICY_KEYS_H
#define BATON_SIDECAR_POLICY_KEYS_H

#include "handoff/handoff.h"
#include "proxy/body.h"

/* True if a patch could change Baton's keys, as by replacing a whole map, so that guarding it needs
 * the live object. */
bool patch_endangers_keys(const struct keys *keys, const struct body *patch);

/* The next two functions append the body to send in place of the operator's. The keys that they
 * restore are correct at only one resourceVersion. So if the operator gave no precondition, they
 * add one and return true, and the sidecar must then retry a conflict itself. */

/* `version` is the resourceVersion at which `marks` was read. 0 adds no precondition. */
bool buf_add_guarded_update(struct buf *out, const struct keys *keys, const struct body *update,
                            const struct ownership_keys *marks, int64_t version);
/* `live` may be empty unless patch_endangers_keys(). */
bool buf_add_guarded_patch(struct buf *out, const struct keys *keys, const struct body *patch,
                           const struct meta *live);

#endif
