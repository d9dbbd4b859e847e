/* Keeps Baton's keys out of what the operator reads, and safe from what it writes. Pure. */
#ifndef BATON_SIDECAR_HIDDEN_H
#define BATON_SIDECAR_HIDDEN_H

#include "handoff/handoff.h"
#include "sidecar/body.h"

void buf_add_without_keys(struct buf *out, const struct keys *keys, struct span object);

/* Whether a patch touches a whole map that holds a key, and so needs the live object. */
bool patch_endangers_keys(const struct keys *keys, const struct body *patch);

/* Both add the body to send in the operator's place. What they restore is only right at one
 * resourceVersion, so they add that as a precondition if the operator gave none, and return true:
 * a conflict is then the sidecar's to retry. */

/* `version` is the one that `marks` are from; 0 adds no precondition. */
bool buf_add_guarded_update(struct buf *out, const struct keys *keys, const struct body *update,
                            const struct marks *marks, int64_t version);
/* `live` may be empty unless patch_endangers_keys(). */
bool buf_add_guarded_patch(struct buf *out, const struct keys *keys, const struct body *patch,
                           const struct meta *live);

#endif
