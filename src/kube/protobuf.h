/* The metadata of an object in Kubernetes' protobuf encoding, in which Go clients send built-in
 * kinds. Nothing else of the object is decoded. */
#ifndef BATON_KUBE_PROTOBUF_H
#define BATON_KUBE_PROTOBUF_H

#include "kube/edit.h"

#define TYPE_PROTOBUF "application/vnd.kubernetes.protobuf"

/* Both return false, having added nothing, if the body is malformed. */

/* Adds {"metadata":{...}} with the names, resourceVersion, labels and ownerReferences. */
bool buf_add_protobuf_metadata(struct buf *json, struct span body);
bool buf_add_edited_protobuf(struct buf *out, struct span body, const struct meta_edit *edit);

#endif
