/* Finds the resources that a write belongs to: its target, or what the target's ownerReferences or
 * labels lead to. The stored object decides; the body counts only where that leads nowhere. */
#ifndef BATON_SIDECAR_ATTRIBUTION_H
#define BATON_SIDECAR_ATTRIBUTION_H

#include "kube/route.h"
#include "sidecar/body.h"
#include "sidecar/state.h"

/* A deletecollection of more objects than this counts as a shared object's. */
#define MAX_COLLECTION 2000

struct attribution {
    /* Set these, and zero the rest. */
    struct sidecar *sidecar;
    const struct route *route;
    const struct body *body;
    struct source *source; /* if the target is of a kind that is handed off */
    bool collection;       /* a deletecollection */
    bool live;             /* read even those resources live that the ledger has as this owner's */
    void (*done)(void *arg);
    void *arg;

    /* The result. */
    struct vec subjects; /* pinned */
    bool shared;         /* the target, or one in the collection, belongs to no resource */
    bool missing;        /* the target does not exist, and `target` is the server's word on that */
    bool blind;          /* the target may not be read; see `failure` */
    struct buf target;   /* if it was read */
    char collection_version[24];
    int failed_status; /* if not 0, the rest is of no use; see `failure` */
    struct error failure;

    struct trace *trace;
};

/* `done` may run before this returns. */
void attribution_start(struct attribution *attribution);
/* Stops it and clears the result, so that it can start again. */
void attribution_reset(struct attribution *attribution);

#endif
