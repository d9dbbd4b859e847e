/* What a sidecar does next about one resource: label, claim, drain or release it. Pure. */
#ifndef BATON_SIDECAR_PLAN_H
#define BATON_SIDECAR_PLAN_H

#include "handoff/handoff.h"

enum move_step {
    MOVE_NONE,
    MOVE_REFRESH, /* read it live */
    MOVE_LABEL,   /* give it to `heir`: it has no owner, or follows another resource */
    MOVE_CLAIM,
    MOVE_WITHDRAW,
    MOVE_REHEARSE, /* a dry run of the release, with the fence open */
    MOVE_RELEASE,
    MOVE_TAKE_OVER, /* from a dead owner, whose Lease this sidecar holds */
    MOVE_NUDGE,     /* change it, so that an operator whose write was refused looks again */
};

enum move_wait {
    WAIT_NONE,
    WAIT_BUSY,
    WAIT_TUNNEL,
    WAIT_QUIET,
    WAIT_WRITES,
    WAIT_UNKNOWN_WRITE,
    WAIT_TERMINATING,
    WAIT_BLOCKED,
    WAIT_TAKEOVER,
};

/* What one pass leaves for the next. */
struct move_state {
    int64_t began, quiet_began;
    bool closed; /* the fence */
    /* A patch that moves the label was sent at this version, and may land until this time. */
    int64_t doubt_version, doubt_until;
};

struct move_limits {
    int64_t quiet_period, quiet_timeout, busy_timeout;
    int64_t patience; /* how long to leave a missing label to whoever should write it */
};

struct move_view {
    const char *me;
    bool active;       /* this pod holds its owner's Lease and has listed since it took it */
    bool watched;      /* its operator has a watch open that would match the resource */
    bool reconnecting; /* or may be about to open one again */
    bool share_unowned;

    bool living, stale, terminating, busy;
    int64_t version;
    struct marks marks;
    bool desired_alive, owner_alive, holds_owners_lease;

    const char *last_owner; /* NULL if it never had one, or that id is no longer known */
    bool last_owner_alive;
    int64_t unlabelled_at;
    /* Whose it is by relation: its leader's owner, its parent's, or the default owner. */
    const char *guardian;
    bool guardian_alive, guardian_closed;
    bool follower;
    bool orphan; /* a follower with no leader, whose last writes nobody has waited for */

    unsigned writes, tunnels;
    int64_t last_write_at, unsettled_until;
    bool missed;  /* a write for it was refused although it is this owner's */
    bool blocked; /* the server did not take the last release */
    struct move_state state;
};

struct move_plan {
    enum move_step step;
    const char *heir; /* borrowed from the view */
    enum move_wait wait;
    bool overdue; /* the fence closes although the resource is busy */
    bool wants_owners_lease;
    struct move_state state;
    int64_t wake_at;
};

struct move_plan plan_move(const struct move_view *view, const struct move_limits *limits,
                           int64_t now);

#endif
