/* Finds what refers to the old kind inside an object's fields. Pure. */
#ifndef BATON_MIGRATION_REFERENCES_H
#define BATON_MIGRATION_REFERENCES_H

#include "kube/object/kind.h"

/* Returns the path of the first field whose value is the group or a name in it, or NULL. The caller
 * frees the path. */
char *field_naming_group(struct span object, const char *group);
/* Returns the ownerReferences to this kind that are inside the object's fields, as a JSON array, or
 * NULL. The caller frees the text. */
char *owners_in_templates(struct span object, const struct kind *kind);

#endif
