/* Finds what an update would do to an object, by comparing a dry run's result with the stored
 * object. Does no I/O. */
#ifndef BATON_SIDECAR_POLICY_EFFECT_H
#define BATON_SIDECAR_POLICY_EFFECT_H

#include "base/json.h"

enum effect {
    EFFECT_UNKNOWN, /* there has been no dry run */
    EFFECT_NONE,
    EFFECT_OWNERS_ADDED,   /* the update only adds ownerReferences */
    EFFECT_OWNERS_REMOVED, /* the update only changes ownerReferences, and removes some */
    EFFECT_CHANGE,
    EFFECT_SCALE_TO_ZERO,
};

/* Parses an object, and drops the fields that the API server changes on every write. Returns NULL
 * if the text is not JSON. */
json_t *effect_content(struct span object);
/* Returns the update's effect, and appends the ownerReferences that it adds, removes or changes to
 * the array `references`. */
enum effect effect_of(struct span stored, struct span dry_run, json_t *references);

/* True if the dry run's result lacks an owner that the stored object has. */
bool effect_removes_owner(struct span stored, struct span dry_run);

#endif
