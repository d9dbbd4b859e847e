/* The fence decides whether one of the operator's writes may go to the API server. Does no I/O. */
#ifndef BATON_SIDECAR_POLICY_WRITE_H
#define BATON_SIDECAR_POLICY_WRITE_H

#include "profile/profile.h"
#include "proxy/action.h"
#include "sidecar/policy/effect.h"

/* The state of this pod's hold on its owner's Lease. */
enum lease_state {
    LEASE_PENDING, /* this pod is taking the Lease, relisting, or failing to renew */
    LEASE_STANDBY, /* another pod holds the Lease */
    LEASE_ACTIVE,
};

/* What the operator process may wrongly believe of a resource that exists. */
enum misled {
    NOT_MISLED,
    MISLED_BY_LIST,    /* the resource was left out of a list or a watch */
    MISLED_BY_DELETED, /* the resource disappeared from the operator's view */
};

/* A resource that the write belongs to. */
struct subject_view {
    bool is_parent;   /* this is the parent of the previous subject */
    bool gone;        /* the resource has really been deleted */
    bool mine;        /* this owner has the resource, or was its last owner */
    bool arriving;    /* this sidecar is about to label the resource as its own */
    bool closed;      /* the resource is being released */
    bool undelivered; /* the write is based on a hidden or pause-marked copy */
    enum misled misled;
};

/* The state that the rules for shared objects need. It is filled in only for a write that may be to
 * a shared object. */
struct shared_view {
    enum shared_rule rule;
    bool is_writer;      /* this version is the one that may change the object */
    bool writer_unknown; /* which version may change the object is not known yet */
    bool hidden;         /* some resource is hidden from the operator now */
    enum misled misled;  /* the worst case among all existing resources */
    bool unreadable;     /* the object could not be read, so it may belong to a resource */
    bool no_dry_run;     /* the object's API may ignore dryRun and store the write */
};

struct write_view {
    enum action action;
    enum lease_state lease;
    bool can_restart;
    const struct subject_view *subjects;
    size_t subject_count;
    bool untied;   /* the object, or one in a collection, belongs to no resource */
    bool co_owned; /* the subjects own the object, but none is its controller */
    bool pod, created_by_operator;
    bool may_scale_to_zero;
    bool may_remove_owner; /* after a dry run, this is true only if an ownerReference is removed */
    /* With EFFECT_OWNERS_*, the subjects are the resources whose references change. */
    enum effect effect;
    struct shared_view shared;
};

/* The results are ordered from the least strict to the strictest. */
enum write_result { WRITE_PASS, WRITE_PROBE, WRITE_HOLD, WRITE_DRY_RUN, WRITE_REFUSE };

enum refusal_cause {
    CAUSE_NONE,
    CAUSE_NOT_OWNER,
    CAUSE_MOVING,
    CAUSE_UNDELIVERED,
    CAUSE_FALSE_ABSENCE,
    CAUSE_NO_LEASE,
    CAUSE_SHARED,
    CAUSE_OWN_ADDRESS,
};

struct write_decision {
    enum write_result result; /* WRITE_PROBE: find the effect by a dry run, then decide again */
    enum refusal_cause cause;
    const struct subject_view *blocker; /* the subject that blocks the write, or NULL */
    bool shared;                        /* the rules for shared objects applied */
    bool conditional; /* the write passes only at the resourceVersion that was probed */
};

struct write_decision decide_write(const struct write_view *write);

#endif
