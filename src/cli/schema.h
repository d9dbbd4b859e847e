/* What the API server would make of an object, by the built-in CRD of a part. For when that CRD is
 * not installed, and to tell where in a file a fault is. */
#ifndef BATON_CLI_SCHEMA_H
#define BATON_CLI_SCHEMA_H

#include "base/error.h"
#include "base/json.h"

void schema_add_defaults(const char *part, json_t *object);
/* Checks the spec's fields, types, choices and patterns, but no rule that spans fields, and drops
 * its nulls. On failure `path` has been extended to the value at fault: ".spec.adopt.0". */
int schema_check(const char *part, const json_t *object, struct buf *path, struct error *err);

#endif
