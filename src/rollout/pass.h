/* The state of one call to plan_rollout(), and the helpers that its files share. Pure.
 *
 *   plan.c                the phases, and the requests that change them
 *   waves.c               the stages of a wave, and when the new version has failed
 *   wave_progress.c       where each resource is in the current wave
 *   settle.c              when a moved resource counts as healthy
 *   unhealthy_periods.c   how long a resource that has settled may be unhealthy
 *   obstacle.c            what a promotion has to accept
 *   finish.c              what follows the last wave
 *   rollback.c            returning the resources to the old version
 */
#ifndef BATON_ROLLOUT_PASS_H
#define BATON_ROLLOUT_PASS_H

#include "rollout/status.h"

/* A move normally takes moments. After this long, the status says what a wait is for. */
#define EXPLAIN_AFTER (3 * SECOND)

struct wave_counts {
    size_t size; /* how many of the selected resources the wave is to move */
    size_t selected, moved, leaving;
    uint64_t kinds; /* the kind_bit() of each selected resource that is healthy, moving or moved */
};

struct member_counts {
    size_t total, pinned, other;
    struct {
        size_t resources, healthy;
    } old, new;
    size_t leaving, returning; /* moves under way to the new version, and back to the old one */
    struct wave_counts waves[MAX_WAVES];
};

struct rollout_pass {
    const struct pass *input;
    int64_t wall; /* the same as input->wall */
    const struct rollout_spec *spec;
    const struct rollout_view *view;
    struct plan *plan;
    struct rollout_status *status;
    struct member_counts counts;
    struct map was_in_flight; /* status.inFlight as the pass found it, by resource */
    bool promoted;            /* a request to promote is waiting to be used in this pass */

    /* The text of the Progressing condition. */
    const char *reason;
    char *message;
    /* The text of the Degraded condition, which is True if the reason is set. */
    const char *degraded_reason;
    char *degraded_message;
};

/* Fills in the pass's `counts` and `was_in_flight`, and the counts in the status. */
void rollout_count_members(struct rollout_pass *pass);
/* True if the health of a resource of the new version counts for the rollout. It does not count if
 * no wave chose the resource and the resource has never been healthy. */
bool member_is_evaluated(const struct rollout_pass *pass, const struct member *member);

/* Sets the text of the Progressing condition. An argument may be the previous message. */
void rollout_set_message(struct rollout_pass *pass, const char *reason, const char *template, ...)
    PRINTF(3, 4);
void rollout_set_degraded(struct rollout_pass *pass, const char *reason, const char *message);
/* Records when the current wait ends, and asks for a pass at that time. 0 means no wait. */
void rollout_set_deadline(struct rollout_pass *pass, int64_t wall);
/* Sets the phase of the rollout and of its current run. */
void rollout_set_phase(struct rollout_pass *pass, enum rollout_phase phase);
/* Asks for another pass at that time, unless the time has come. */
void rollout_wake_at(struct rollout_pass *pass, int64_t wall);
/* Returns the entry of status.history for the run that is under way. */
struct rollout_run *current_run(const struct rollout_pass *pass);

/* Plans a patch that makes `id` the desired owner of a resource, unless `id` is that already. */
void plan_desired_owner(struct rollout_pass *pass, const struct member *member, const char *id);
/* Like plan_desired_owner(), for the default owner's Lease. */
void plan_default_owner(struct rollout_pass *pass, const char *id);
/* Says why the move of a resource has not ended. Returns true if the cause is that the controller's
 * patch failed; otherwise the explanation is that of diagnose(). */
bool explain_move(const struct rollout_pass *pass, const struct member *member,
                  struct diagnosis *ret);
/* Like explain_move(), for the default owner's Lease. */
bool explain_default_move(const struct rollout_pass *pass, struct diagnosis *ret);

/* Appends an entry to status.inFlight. `old` is the resource's previous entry, or NULL. If the
 * state is unchanged, the new entry keeps the previous entry's `since`. */
struct in_flight *in_flight_add(struct rollout_pass *pass, const struct in_flight *old,
                                const struct member *member, enum in_flight_state state,
                                const char *message);
/* Takes back the entry that in_flight_add() has just appended. */
void in_flight_remove_last(struct rollout_pass *pass);
bool in_flight_is(const struct in_flight *entry, enum in_flight_state state); /* accepts NULL */
/* Empties status.inFlight and calls `visit` once for each member, so that `visit` can list again
 * the members that are still in flight. The members that were listed come first, each with its old
 * entry. For the other members, `old` is NULL. */
void in_flight_rebuild(struct rollout_pass *pass,
                       void (*visit)(struct member *member, const struct in_flight *old, void *arg),
                       void *arg);

/* Plans the current wave. Returns false if the new version has failed, and the pass's reason and
 * message then say how. */
bool plan_waves(struct rollout_pass *pass);
void plan_rollback(struct rollout_pass *pass);
/* Cancels the moves to the new version that have not happened yet. True once none is left. */
bool cancel_pending_moves(struct rollout_pass *pass);

#endif
