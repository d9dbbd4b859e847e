/* Describes a change to an object's metadata, and applies it without changing any other byte.
 * protobuf.h applies the same change to protobuf. */
#ifndef BATON_KUBE_OBJECT_EDIT_H
#define BATON_KUBE_OBJECT_EDIT_H

#include "base/json.h"

struct pair {
    const char *key;   /* A NULL key marks an unused slot. */
    const char *value; /* A NULL value removes the key. */
};

#define EDIT_PAIRS 2

struct meta_edit {
    const char *name, *version; /* NULL keeps the current name or resourceVersion. */
    struct pair labels[EDIT_PAIRS], annotations[EDIT_PAIRS];
};

/* Appends the edited object. If the edit empties the labels or annotations, that map is left out,
 * as the API server would do. */
void buf_add_edited_json(struct buf *out, struct span object, const struct meta_edit *edit);

/* Returns the text of a merge patch that sets `metadata`, and takes ownership of `metadata`. Unless
 * `version` is 0, the patch applies only at that resourceVersion. The caller frees the text. */
char *metadata_patch(json_t *metadata, int64_t version);

#endif
