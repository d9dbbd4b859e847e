/* Decides when to restart an operator process that needs a restart. Does no I/O. */
#ifndef BATON_SIDECAR_POLICY_RESTART_H
#define BATON_SIDECAR_POLICY_RESTART_H

#include <stdbool.h>
#include <stdint.h>

struct restart_limits {
    int64_t interval, quiet_period, quiet_timeout, busy_timeout;
};

struct restart_view {
    int64_t wanted_since;
    int64_t last_restart_at;  /* 0 if there has been no restart */
    bool busy;                /* one of the operator's resources is busy, or has a tunnel open */
    unsigned writes;          /* the operator's writes in flight */
    int64_t last_activity_at; /* when the operator last wrote, or gained or lost a resource */
    int64_t quiet_began;      /* copied from the previous plan */
};

enum restart_wait { RESTART_NOW, RESTART_RATE_LIMITED, RESTART_BUSY, RESTART_NOT_QUIET };

struct restart_plan {
    enum restart_wait wait;
    int64_t wake_at, quiet_began;
    bool overdue; /* the operator is restarted although it is still busy */
};

struct restart_plan plan_restart(const struct restart_view *view,
                                 const struct restart_limits *limits, int64_t now);

#endif
