/* Paths to a field of an object: ".spec.cluster.name", or ".metadata.labels['example.com/key']" for
 * a name that has dots. The first dot may be left out. */
#ifndef BATON_KUBE_OBJECT_FIELD_H
#define BATON_KUBE_OBJECT_FIELD_H

#include "base/scan.h"
#include "kube/object/names.h"

bool is_field_path(struct span text);
/* Removes the first name from *path and copies it to `name`. Returns false at the end of the path,
 * or where the path is malformed. */
bool field_next(struct span *path, char name[NAME_SIZE]);
/* Returns the field's value as JSON text. The result is absent if the object has no such field. */
struct span field_get(struct span object, const char *path);
/* Appends a copy of the object in which the field is set to the JSON text `value`. Missing parents
 * are created. */
void buf_add_with_field(struct buf *out, struct span object, struct span path, struct span value);

#endif
