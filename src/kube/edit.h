/* A change to an object's metadata that keeps every other byte, in JSON or in protobuf. */
#ifndef BATON_KUBE_EDIT_H
#define BATON_KUBE_EDIT_H

#include "base/json.h"

struct pair {
    const char *key;   /* NULL: this slot is unused */
    const char *value; /* NULL: remove the key */
};

#define EDIT_PAIRS 2

struct meta_edit {
    const char *name, *version; /* NULL: keep */
    struct pair labels[EDIT_PAIRS], annotations[EDIT_PAIRS];
};

/* Adds the edited object. A map that the edit leaves empty is left out, as the API server would. */
void buf_add_edited_json(struct buf *out, struct span object, const struct meta_edit *edit);

/* A merge patch of metadata, which it takes over; to be freed. It is on the condition of `version`,
 * unless that is 0. */
char *metadata_patch(json_t *metadata, int64_t version);

#endif
