/* The defaults in a CRD's schema. A preview does not install the new CRDs, so it fills in their
 * defaults itself. Pure. */
#ifndef BATON_PREVIEW_MODEL_DEFAULTS_H
#define BATON_PREVIEW_MODEL_DEFAULTS_H

#include "base/json.h"

/* Returns the schema of one version of a CRD (borrowed), or NULL if it has no such version. */
json_t *crd_schema(const json_t *crd, const char *version);
/* Returns a schema with only the defaults and the fields that lead to them, or NULL if there are no
 * defaults. */
json_t *schema_defaults(const json_t *schema);
/* Sets each missing field of `value` that has a default, as the API server does on a read. */
void apply_defaults(const json_t *schema, json_t *value);

#endif
