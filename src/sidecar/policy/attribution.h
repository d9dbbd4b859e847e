/* Attribution finds the resources that a write belongs to, which are called its subjects. They are
 * the target itself, or the resources that the target's ownerReferences and ties lead to. The
 * stored object decides. The request's body counts only if the stored object leads to no resource.
 *
 * This file does no I/O. The caller loops: it gets a lookup from attribution_next(), performs it,
 * and passes the reply to attribution_feed(). */
#ifndef BATON_SIDECAR_POLICY_ATTRIBUTION_H
#define BATON_SIDECAR_POLICY_ATTRIBUTION_H

#include "kube/client/client.h"
#include "proxy/body.h"
#include "sidecar/store/resources.h"

/* A deletecollection of more objects than this is treated as if the objects could not be read. */
#define MAX_COLLECTION 2000

struct attribution {
    /* The caller sets the fields in this group, and zeroes the rest. */
    struct store *store;
    const struct route *route;
    const struct body *body;
    struct managed_kind *kind; /* NULL unless the target's kind is handed off */
    bool collection;           /* the request is a deletecollection */
    bool live;                 /* GET even the resources that the store has as this owner's */
    int64_t now;

    /* The fields in this group are the result. */
    struct vec subjects; /* the resources that the write belongs to; referenced */
    bool untied;         /* the target, or one in the collection, belongs to no resource */
    bool co_owned;       /* the subjects are the target's owners, and none is its controller */
    bool missing;        /* the target does not exist, and `target` is the server's reply */
    bool unreadable;     /* the target or an owner could not be read; see `failure` */
    struct buf target;   /* the stored target, if it was read */
    char collection_version[24];
    /* The HTTP status to answer with if a lookup failed, or 0. After a failure, `subjects` holds
     * only the resources found so far, and `failure` says why. */
    int failed_status;
    struct error failure;

    struct attribution_state *search;
};

struct lookup {
    enum {
        LOOKUP_NONE,
        LOOKUP_TARGET,   /* GET `path`: the target, or a deletecollection's objects */
        LOOKUP_OWNER,    /* GET the object that `reference` names, in `namespace` */
        LOOKUP_RESOURCE, /* GET `resource`, and record the reply in the store first */
        LOOKUP_DRY_RUN,  /* send the write as a dry run, to read a protobuf body as JSON */
    } type;
    /* These pointers are valid until the reply is fed. */
    const char *path, *namespace;
    const json_t *reference;
    struct resource *resource;
};

struct lookup attribution_next(struct attribution *attribution);
/* Passes in the reply to the last lookup. For LOOKUP_OWNER, `kind` is the owner's kind. If that
 * kind is not served, pass a 404. */
void attribution_feed(struct attribution *attribution, const struct kube_reply *reply,
                      const struct kind *kind);
/* Ends the attribution with the error in `reply`. */
void attribution_fail(struct attribution *attribution, const struct kube_reply *reply);
/* Replaces the subjects with the resources that these ownerReferences name. Returns false, and
 * changes nothing, if a reference names anything but a resource. */
bool attribution_retie(struct attribution *attribution, const json_t *references);
/* Frees and zeroes the attribution, so that it can be set up again. */
void attribution_reset(struct attribution *attribution);

#endif
