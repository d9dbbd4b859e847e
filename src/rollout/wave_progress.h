/* Works out, in one pass, where each resource is on its way to the new version. Pure.
 *
 * A wave chooses only healthy resources. So a chosen resource that is unhealthy under the new
 * version counts against the new version. */
#ifndef BATON_ROLLOUT_WAVE_PROGRESS_H
#define BATON_ROLLOUT_WAVE_PROGRESS_H

#include "profile/profile.h"
#include "rollout/pass.h"

/* The caller sets `pass` and `wave`, and zeroes the other fields. */
struct wave_progress {
    struct rollout_pass *pass;
    const struct wave *wave; /* NULL after the last wave */

    /* Each of these three lists has only the first few members, in the order of their keys. */
    struct vec candidates;       /* resources that the wave could move now */
    struct vec outside_window;   /* resources that the wave could move if their window were open */
    struct vec unhealthy_before; /* resources that were unhealthy before any move */
    size_t unhealthy_before_count;
    struct member *first_of_kind[PROFILE_MAX_KINDS]; /* the first candidate of each kind */
    uint64_t kinds_tried;   /* the kind_bit() of each resource that is moving or has moved */
    size_t chosen_for_wave; /* resources of this wave that have no desired owner yet */

    size_t slots_taken;             /* of spec.maxInFlight */
    size_t arriving;                /* slots of resources that have not settled since their move */
    size_t lastingly_unhealthy;     /* slots of resources unhealthy beyond brief_period_limit() */
    size_t unhealthy_in_flight;     /* settling resources that are not healthy now */
    bool soak_held;                 /* the soak may not end yet */
    const struct in_flight *oldest; /* the entry that has had its slot for longest */
    const struct in_flight *unclaimed; /* a move that the new version has not claimed in time */
    const struct in_flight *stuck;     /* a move that is refused, or is claimed and overdue */

    size_t failed; /* how many resources have failed under the new version */
    char *failure; /* the message for the failed resource with the lowest key */
};

/* Looks at every resource, and updates inFlight, unhealthyPeriods and sickBefore in the status. */
void wave_progress_update(struct wave_progress *progress);
void wave_progress_free(struct wave_progress *progress);
/* Starts moves while spec.maxInFlight has free slots: one for each kind in `kinds` that has not
 * been tried yet, and then more, up to `wanted` moves in all. */
void wave_progress_start_moves(struct wave_progress *progress, size_t wanted, uint64_t kinds);
/* Sets the pass's message to the summary, and adds what the wave waits for if the wait is long. */
void wave_progress_report(struct wave_progress *progress, const char *reason, const char *summary);
/* Sets the pass's message to the summary, and adds that nothing can move until a window opens. */
void wave_progress_report_window(struct wave_progress *progress, const char *summary);

/* Moves the resources that are left after the last wave, and completes the rollout. */
void plan_finish(struct wave_progress *progress);

#endif
