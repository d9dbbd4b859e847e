/* The body of a create, update or patch, in any encoding that the sidecar can read. Pure. */
#ifndef BATON_SIDECAR_BODY_H
#define BATON_SIDECAR_BODY_H

#include "base/error.h"
#include "kube/edit.h"
#include "kube/meta.h"
#include "kube/route.h"

/* The API server's own limit. */
#define MAX_BODY (3 * MIB)

enum body_form {
    BODY_OPAQUE, /* not read: delete options, an eviction, a scale */
    BODY_JSON,
    BODY_PROTOBUF,
    BODY_APPLY,
    BODY_MERGE_PATCH, /* strategic too */
    BODY_JSON_PATCH,
};

struct body {
    enum body_form form;
    struct buf bytes; /* as sent, but YAML has become JSON */
    struct buf extract;
    struct meta meta; /* what it says, or would set, of the object's metadata */
};

/* On failure *ret_status is the HTTP status to answer with. */
int body_read(const char *content_type, struct span bytes, struct body *ret, int *ret_status,
              struct error *err);
/* Adds the body with its metadata edited. Not for a JSON patch. */
void buf_add_edited_body(struct buf *out, const struct body *body, const struct meta_edit *edit);
/* Adds the options that a delete has in its query, as a JSON body. */
void buf_add_delete_options(struct buf *out, const struct route *route);
void body_free(struct body *body);

#endif
