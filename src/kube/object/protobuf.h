/* Reads and edits an object's metadata in Kubernetes' protobuf encoding, which Go clients use for
 * built-in kinds. The rest of the object is not decoded, except for spec.replicas. */
#ifndef BATON_KUBE_OBJECT_PROTOBUF_H
#define BATON_KUBE_OBJECT_PROTOBUF_H

#include "kube/object/edit.h"

#define TYPE_PROTOBUF "application/vnd.kubernetes.protobuf"

/* The two buf_add functions return false and append nothing if the body is malformed. */

/* Appends {"metadata":{...}} as JSON, with the name, namespace, resourceVersion, labels,
 * annotations and ownerReferences. */
bool buf_add_protobuf_metadata(struct buf *json, struct span body);
bool buf_add_edited_protobuf(struct buf *out, struct span body, const struct meta_edit *edit);
/* Returns field 1 of the spec, which is `replicas` in the kinds that have replicas. Returns -1 if
 * the field is absent. */
int64_t protobuf_spec_replicas(struct span body);

#endif
