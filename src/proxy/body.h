/* Parses and edits the body of a create, update or patch, in every encoding that the sidecar
 * supports. Does no I/O. */
#ifndef BATON_PROXY_BODY_H
#define BATON_PROXY_BODY_H

#include "base/error.h"
#include "kube/object/edit.h"
#include "kube/object/meta.h"
#include "kube/object/route.h"

/* The API server has the same limit on a request's body. */
#define MAX_BODY (3 * MIB)

enum body_form {
    BODY_OPAQUE, /* not read: delete options, an eviction, an empty body */
    BODY_JSON,
    BODY_PROTOBUF,
    BODY_APPLY,
    BODY_MERGE_PATCH, /* includes strategic merge patches */
    BODY_JSON_PATCH,
};

struct body {
    enum body_form form;
    struct buf bytes; /* the body as it was sent, except that YAML is converted to JSON */
    /* For protobuf and JSON patches, the metadata as a JSON object. `meta` then points into it. */
    struct buf extract;
    struct meta meta; /* the metadata that the body contains or would set */
};

/* Parses a request's body. On failure, *ret_status is the HTTP status to answer with. */
int body_read(const char *content_type, struct span bytes, struct body *ret, int *ret_status,
              struct error *err);
/* Appends the body with its metadata edited. The body must not be a JSON patch. */
void buf_add_edited_body(struct buf *out, const struct body *body, const struct meta_edit *edit);
/* Makes a copy of the body that has `version` as a resourceVersion precondition. */
void body_with_version(const struct body *body, int64_t version, struct body *ret);
/* True if the body sets spec.replicas to 0, or could. The object may have 0 already. */
bool body_may_scale_to_zero(const struct body *body, const struct route *route);
/* True if the update could remove its target's ownerReference that has this UID. */
bool body_may_remove_owner(const struct body *body, const struct route *route, const char *uid);
/* True if the body gives the sidecar's own address, 127.0.0.1 with this port, as the API
 * server's. */
bool body_has_loopback_address(const struct body *body, int port);
/* Appends a JSON DeleteOptions body with the options that a delete has in its query string. */
void buf_add_delete_options(struct buf *out, const struct route *route);
void body_free(struct body *body);

#endif
