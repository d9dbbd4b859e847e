/* Decides a sidecar's next step for one resource: label, claim, drain or release it. Does no
 * I/O. */
#ifndef BATON_SIDECAR_POLICY_MOVE_H
#define BATON_SIDECAR_POLICY_MOVE_H

#include "sidecar/store/resource.h"

enum move_step {
    MOVE_NONE,
    MOVE_REFRESH, /* GET the resource */
    MOVE_LABEL,   /* label an unowned or dependent resource for `new_owner` */
    MOVE_CLAIM,
    MOVE_WITHDRAW,
    MOVE_DRY_RUN_RELEASE, /* test whether a release would succeed, with the fence open */
    MOVE_RELEASE,
    MOVE_TAKE_OVER, /* take the resource from a dead owner whose Lease this pod holds */
    MOVE_NUDGE,     /* change the resourceVersion, to give the operator a watch event */
    MOVE_WAKE,      /* set the profile's wake annotation */
};

struct move_limits {
    int64_t quiet_period, quiet_timeout, busy_timeout;
    int64_t label_grace; /* how long to wait for another sidecar to write a missing label */
};

struct move_view {
    const char *me;
    bool active;       /* this pod holds its owner's Lease, and has relisted since */
    bool watched;      /* the operator has a watch open that covers the resource */
    bool reconnecting; /* the operator may be about to reopen a watch */
    bool share_unowned;
    bool removing;        /* `baton remove` is removing Baton's keys */
    bool storage_unknown; /* the version at which to patch the resource is being looked up */

    bool living, stale, terminating, busy;
    int64_t version;
    struct ownership_keys marks;
    bool desired_alive, owner_alive, holds_owners_lease;
    bool inherited; /* the owner is gone, and this version succeeds it automatically */

    const char *last_owner; /* NULL if there was no owner, or its id is unknown */
    bool last_owner_alive;
    int64_t unlabelled_at;
    /* The id that an unlabelled or dependent resource should get: its parent's owner, or the
     * default owner. */
    const char *owner_source;
    bool owner_source_alive, owner_source_closed;
    bool dependent;
    bool orphan; /* a dependent whose parent is missing */

    unsigned writes, tunnels;
    int64_t last_write_at, unsettled_until;
    bool withheld;            /* the current version was withheld, and can now be shown */
    bool needs_restart;       /* the operator was shown DELETED for it or for a dependent */
    bool needs_wake;          /* a write was refused, or the resource was just gained */
    enum move_step wake_step; /* MOVE_NUDGE, MOVE_WAKE, or MOVE_NONE for a restart */
    bool blocked;             /* the API server rejected the last release */
    struct move_state state;
};

struct move_plan {
    enum move_step step;
    const char *new_owner; /* borrowed from the view */
    enum move_wait wait;
    bool overdue; /* the fence closes although the resource is busy */
    bool wants_owners_lease, wants_restart;
    struct move_state state;
    int64_t wake_at;
};

struct move_plan plan_move(const struct move_view *view, const struct move_limits *limits,
                           int64_t now);

/* How the server answered the patch for a step. */
struct move_reply {
    enum move_step step;
    int64_t sent_version;
    int64_t new_version; /* 0 unless the API server accepted the patch */
    bool conflict;       /* the status was 409 or 404 */
    int64_t
        may_be_stored_until; /* if the outcome is unknown, how long the patch may still be stored */
};

enum move_outcome { OUTCOME_PROGRESS, OUTCOME_LOOK_AGAIN, OUTCOME_FAILURE };

/* Updates the move's state from the reply to a patch. The caller updates `move->blocked`. */
enum move_outcome move_on_reply(const struct move_reply *reply, struct move_progress *move,
                                int64_t *stale_below);
/* Updates the move's state after MOVE_REFRESH has succeeded. */
void move_on_refresh(struct move_state *state, int64_t now);

#endif
