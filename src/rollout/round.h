/* One pass of plan_rollout(), as its files share it: plan.c has the phases, waves.c the way forward
 * and rollback.c the way back. */
#ifndef BATON_ROLLOUT_ROUND_H
#define BATON_ROLLOUT_ROUND_H

#include "rollout/view.h"

/* A move takes moments. One that has taken this long has its blocker named. */
#define PATIENCE (3 * SECOND)

struct tally {
    size_t total, pinned, other;
    struct {
        size_t resources, healthy;
    } old, new;
    size_t leaving, returning;
    struct {
        size_t selected, moved, leaving;
    } waves[MAX_WAVES];
};

struct round {
    const struct pass *pass;
    const struct rollout_spec *spec;
    const struct rollout_view *view;
    struct plan *plan;
    json_t *status;
    struct tally tally;
    bool promoted; /* by a request, in this pass */

    /* What the conditions will say. */
    const char *reason, *trouble; /* the second, if set, makes it Degraded */
    char *message, *trouble_message;
};

void round_count(struct round *round);
void round_say(struct round *round, const char *reason, const char *template, ...) PRINTF(3, 4);
void round_trouble(struct round *round, const char *reason, const char *message);
/* The present wait ends then. */
void round_deadline(struct round *round, int64_t wall);

bool phase_is(const struct round *round, const char *phase);
void set_phase(struct round *round, const char *phase);
/* The history's entry for this run. */
json_t *this_run(const struct round *round);

/* Plans to set a resource's desired owner, or the default owner's, unless it is that already. */
void desire(struct round *round, const struct member *member, const char *id);
void desire_default(struct round *round, const char *id);
/* Why a move has not ended: a write that fails, or what diagnose() says. True for the first. */
bool explain_move(const struct round *round, const struct member *member, struct diagnosis *ret);
bool explain_default_move(const struct round *round, struct diagnosis *ret);

/* status.inFlight: the resources that are being waited for, each with a state and since when. A
 * resource is listed before it is touched, so the list also counts the slots of maxInFlight. */
json_t *flight_add(struct round *round, json_t *flights, const json_t *old,
                   const struct member *member, const char *state, const char *message);
/* Calls `visit` for each member once: first those in flight, with their entries, then the rest. */
void visit_members(struct round *round,
                   void (*visit)(struct member *member, const json_t *flight, void *arg),
                   void *arg);

/* False if the new version has failed; the reason is then the round's. */
bool plan_waves(struct round *round);
void plan_rollback(struct round *round);
/* Calls off the moves that have not happened. True once there is none. */
bool call_off_moves(struct round *round);

#endif
