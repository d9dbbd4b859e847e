/* The three keys of the ownership protocol, under one prefix. */
#ifndef BATON_HANDOFF_KEYS_H
#define BATON_HANDOFF_KEYS_H

#include "base/buf.h"
#include "base/error.h"
#include "kube/object/meta.h"

struct keys {
    char prefix[NAME_SIZE];
    char owner[NAME_SIZE + 32], desired[NAME_SIZE + 32], claim[NAME_SIZE + 32];
};

/* A NULL prefix means the default prefix. */
int keys_init(struct keys *keys, const char *prefix, struct error *err);
/* True if, under this prefix, every version may by default reconcile a resource that has no owner
 * label. */
bool keys_share_unowned(const struct keys *keys);

/* The values of the three keys on one resource. A field is NULL if the resource lacks that key. */
struct ownership_keys {
    char *owner, *desired, *claim;
};

void ownership_keys_read(struct ownership_keys *marks, const struct keys *keys,
                         const struct meta *meta);
void ownership_keys_free(struct ownership_keys *marks);
/* True if the desired owner has claimed the resource. */
bool ownership_keys_claimed(const struct ownership_keys *marks);
/* True if the desired owner differs from the owner. */
bool ownership_keys_moving(const struct ownership_keys *marks);

/* Fails unless `id` is a valid owner id. `what` names where the id came from, such as "--to". */
int owner_id_check(const char *id, const char *what, struct error *err);

/* These return merge patches, which the caller frees. A `version` of 0 means no precondition. */
char *desired_owner_patch(const struct keys *keys, const char *id, int64_t version);
char *clear_patch(const struct keys *keys, int64_t version);

/* Adds the object's JSON text without the three keys, as an operator must see it. */
void buf_add_without_keys(struct buf *out, const struct keys *keys, struct span object);

#endif
