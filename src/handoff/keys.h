/* The three keys of the ownership protocol, under one prefix. */
#ifndef BATON_HANDOFF_KEYS_H
#define BATON_HANDOFF_KEYS_H

#include "base/error.h"
#include "kube/meta.h"

struct keys {
    char prefix[NAME_SIZE];
    char owner[NAME_SIZE + 32], desired[NAME_SIZE + 32], claim[NAME_SIZE + 32];
};

/* NULL is the default prefix. */
int keys_init(struct keys *keys, const char *prefix, struct error *err);
/* Whether a resource with no owner label is, by default, every instance's. */
bool keys_share_unowned(const struct keys *keys);

/* Their values on one resource. NULL where it lacks the key. */
struct marks {
    char *owner, *desired, *claim;
};

void marks_read(struct marks *marks, const struct keys *keys, const struct meta *meta);
void marks_free(struct marks *marks);
/* Whether the desired owner has claimed it. */
bool marks_claimed(const struct marks *marks);
/* Whether someone other than its owner should have it. */
bool marks_moving(const struct marks *marks);

/* `what` names where the id came from, such as "--to". */
int owner_id_check(const char *id, const char *what, struct error *err);

/* Merge patches, to be freed. A `version` of 0 makes them unconditional. */
char *desire_patch(const struct keys *keys, const char *id, int64_t version);
char *clear_patch(const struct keys *keys, int64_t version);

#endif
