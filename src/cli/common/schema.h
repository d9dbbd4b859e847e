/* Defaults and validates an object against the built-in CRD of a part, as the API server would. The
 * commands use this when the CRD is not installed, and to report the line of an error in a file. */
#ifndef BATON_CLI_COMMON_SCHEMA_H
#define BATON_CLI_COMMON_SCHEMA_H

#include "base/error.h"
#include "base/json.h"

void schema_add_defaults(const char *part, json_t *object);
/* Validates the spec's field names, types, enums and patterns, but no rule that spans fields.
 * Removes the spec's null members. On failure, appends to `path` where the wrong value is, such as
 * ".spec.adopt.0". */
int schema_check(const char *part, const json_t *object, struct buf *path, struct error *err);

#endif
