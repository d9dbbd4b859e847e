/* Applies spec.fields to an old resource. Everything after that treats the result as the old
 * resource, so a copy is compared with what it is meant to be. Pure. */
#ifndef BATON_MIGRATION_FIELDS_H
#define BATON_MIGRATION_FIELDS_H

#include "migration/spec.h"

#define REASON_FIELDS_CLASH "FieldsClash"

/* Returns the object's text with the rules applied. Values keep their exact bytes. If a rule cannot
 * be applied, *ret_problem says why, unless it is set already. The caller frees both. `ret_problem`
 * may be NULL. */
char *fields_convert(const struct migration_spec *spec, struct span object, char **ret_problem);
/* Does the same to a managedFields entry's `fieldsV1`, and returns the new set. */
json_t *fields_convert_set(const struct migration_spec *spec, const json_t *set);
/* True if `path` names the field `outer`, or something inside it. */
bool path_is_within(const char *path, const char *outer);

#endif
