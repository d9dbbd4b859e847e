/* The fields in which two versions of an object differ. Pure. */
#ifndef BATON_PREVIEW_MODEL_DIFF_H
#define BATON_PREVIEW_MODEL_DIFF_H

#include "base/json.h"

#define HIDDEN_VALUE "(hidden)"

/* Returns an array of {"path", "before", "after"}. A value is left out where the field is absent.
 * The status, and the metadata that the API server sets, are ignored. With `secret`, every value
 * other than a label is replaced by HIDDEN_VALUE. */
json_t *diff_objects(const json_t *before, const json_t *after, bool secret);
/* Returns true if diff_objects() would find nothing. */
bool diff_is_empty(const json_t *before, const json_t *after);

#endif
