/* Applies patches to objects that only the overlay has, so that the API server cannot. Pure. */
#ifndef BATON_PREVIEW_MODEL_PATCH_H
#define BATON_PREVIEW_MODEL_PATCH_H

#include "base/json.h"

/* Each returns a new reference, and changes neither argument. */

/* Applies a JSON merge patch (RFC 7386). */
json_t *patch_merge(const json_t *target, const json_t *patch);
/* Applies a strategic merge patch or an apply configuration. There is no schema here, so a list is
 * merged if all its entries have one of the usual merge keys, and is replaced otherwise. */
json_t *patch_strategic(const json_t *target, const json_t *patch);
/* Applies a JSON patch (RFC 6902). Returns NULL if an operation fails. */
json_t *patch_operations(const json_t *target, const json_t *operations);
/* Returns the JSON merge patch that turns the object `from` into the object `to`. */
json_t *patch_between(const json_t *from, const json_t *to);

/* Returns the member that identifies the entries of both lists, such as "name", or NULL. */
const char *list_merge_key(const json_t *first, const json_t *second);
/* Returns the index of the list's entry that has the same `key` as `entry`, or the list's size. */
size_t list_find(const json_t *list, const char *key, const json_t *entry);

#endif
