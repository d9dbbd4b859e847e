/* Reads metadata.managedFields, and carries it over to a copy. Pure. */
#ifndef BATON_MIGRATION_MANAGERS_H
#define BATON_MIGRATION_MANAGERS_H

#include "base/scan.h"
#include "migration/spec.h"

/* All functions in this file take an object's metadata. */

bool baton_wrote_status(struct span metadata);
/* Returns when a manager other than Baton last wrote the status, or 0. The time is in milliseconds
 * since 1970, rounded down to a second. */
int64_t others_wrote_status_at(struct span metadata);
bool others_set_annotation(struct span metadata, const char *key);

/* Returns the copy's managedFields: each field keeps the manager that it had in the old resource,
 * and the status has no manager. */
json_t *managers_carried(const struct migration_spec *spec, struct span metadata);

#endif
