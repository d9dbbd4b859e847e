/* Whether a write may go to the API server. Pure. */
#ifndef BATON_SIDECAR_FENCE_H
#define BATON_SIDECAR_FENCE_H

#include "kube/route.h"

enum action {
    ACTION_READ,
    ACTION_CREATE,
    ACTION_UPDATE,
    ACTION_DELETE,  /* eviction too */
    ACTION_CONNECT, /* exec, attach, port-forward, and writes through a proxy */
};

/* Where this pod stands with its owner's Lease. */
enum standing {
    STANDING_PENDING, /* taking it, listing afresh, or unable to renew it */
    STANDING_STANDBY, /* someone else holds it */
    STANDING_ACTIVE,
};

enum ruling { RULING_PASS, RULING_HOLD, RULING_DRY_RUN, RULING_REFUSE }; /* ever stricter */

enum cause {
    CAUSE_NONE,
    CAUSE_NOT_OWNER,
    CAUSE_MOVING,
    CAUSE_FALSE_ABSENCE,
    CAUSE_NO_LEASE,
    CAUSE_SHARED,
};

struct verdict {
    enum ruling ruling;
    enum cause cause;
};

/* A resource that the write belongs to. */
struct subject_view {
    bool gone;     /* really deleted */
    bool mine;     /* or, if it is gone, was last */
    bool arriving; /* this sidecar is about to label it as its own */
    bool closed;
    bool false_absence; /* the operator may believe that it is gone */
};

struct shared_view {
    bool hidden;        /* some resource is hidden from this instance */
    bool false_absence; /* or the operator may believe that one is gone */
    bool unsure;        /* it is too soon to say, or to say who the writer is */
    bool outranked; /* a CRD, and a newer version is running, whose fields an update could prune */
    bool writer;    /* this is the one owner whose updates of the object land */
    bool blind;     /* the object could not be read, so it may be some resource's after all */
};

enum action action_of(const char *method, const struct route *route, bool upgrade);

struct verdict fence_subject(const struct subject_view *subject, enum action action);
struct verdict fence_shared(const struct shared_view *shared, enum action action);
struct verdict fence_standing(enum standing standing, enum action action, bool shared);
/* The stricter of two; the first if they are as strict. */
struct verdict stricter(struct verdict a, struct verdict b);

#endif
