/* Has the API server check values against a schema that is not installed. The API server validates
 * a CRD's defaults, CEL rules included, so the values are sent as defaults in the dry run of a
 * made-up CRD. */
#ifndef BATON_PREVIEW_CRD_VALIDATION_H
#define BATON_PREVIEW_CRD_VALIDATION_H

#include "base/json.h"
#include "kube/client/client.h"

/* Returns the part of a field's schema that its own rules depend on. A whole schema can be too
 * large to send once for each value. */
json_t *schema_reduce(const json_t *schema, bool is_root);
/* Returns the value without the fields that a reduced schema lacks. */
json_t *value_reduce(const json_t *reduced, json_t *value);
/* Returns an array with an entry for each of `values`: why it is invalid, or null. This runs the
 * loop. */
json_t *values_validate(struct kube *kube, const json_t *reduced, const json_t *values,
                        struct error *err);

#endif
