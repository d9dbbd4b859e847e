/* Returns the resources to the old version. A rollback needs nothing from the new version, because
 * the old version takes over from an owner that is dead. */
#include "base/duration.h"
#include "base/text.h"
#include "rollout/settle.h"

/* How many resources that fail to recover are listed by name. Any more are only counted. */
#define MAX_OVERDUE 100

struct rollback {
    struct rollout_pass *pass;
    /* The next resources to return. A disrupted resource is down, or about to be. Disrupted
     * resources go first, since returning them adds no outage. */
    struct vec disrupted, undisrupted;
    size_t slots_taken; /* of spec.maxInFlight */
    size_t returned;    /* how many returns this pass has found completed */
    size_t recovering, overdue, unchecked;
    const struct in_flight *blocked, *oldest, *awaited, *first_overdue;
};

/* True for a resource that the new version is deleting during a rollback. The rollback does not
 * wait for such a resource, which stays with a living owner. The resource still needs a desired
 * owner, because a dead owner would never remove its finalizer. */
static bool is_terminating_under_new(const struct rollout_pass *pass, const struct member *member)
{
    return pass->status->phase == PHASE_ROLLING_BACK && member->terminating && !member->pinned &&
           same(member->ownership.owner, pass->spec->to);
}

static bool has_pending_move(const struct rollout_spec *spec,
                             const struct ownership_keys *ownership)
{
    return same(ownership->desired, spec->to) &&
           (is_empty(ownership->owner) || same(ownership->owner, spec->from));
}

/* Among the plan's steps from `first` on, prefers one that has failed, and then goes by name. */
static const struct step *step_to_report(const struct rollout_pass *pass, size_t first)
{
    const struct step *best = pass->plan->steps.items[first];
    for (size_t i = first + 1; i < pass->plan->steps.count; i++) {
        const struct step *step = pass->plan->steps.items[i];
        bool failed = pass_failure(pass->input, step->name),
             best_failed = pass_failure(pass->input, best->name);
        if (failed != best_failed ? failed : strcmp(step->name, best->name) < 0)
            best = step;
    }
    return best;
}

bool cancel_pending_moves(struct rollout_pass *pass)
{
    const struct rollout_spec *spec = pass->spec;
    const struct ownership_keys *lease = &pass->view->operator_view->default_ownership;
    size_t before = pass->plan->steps.count;
    MAP_FOREACH (const struct member *, member, &pass->view->members)
        if (has_pending_move(spec, &member->ownership) || is_terminating_under_new(pass, member))
            plan_desired_owner(pass, member, spec->from);
    if (same(lease->desired, spec->to) && !same(lease->owner, spec->to))
        plan_default_owner(pass, spec->from);
    if (pass->plan->steps.count == before)
        return true;

    const struct step *step = step_to_report(pass, before);
    const struct failure *failure = pass_failure(pass->input, step->name);
    rollout_set_message(pass, failure ? "RollbackBlocked" : "CallingOff",
                        "calling off the move of %s%s%s", step->name,
                        failure ? ", and retrying: " : "", failure ? failure->message : "");
    return false;
}

static void track_return(struct rollback *rollback, const struct member *member,
                         const struct in_flight *old)
{
    struct rollout_pass *pass = rollback->pass;
    struct diagnosis why;
    bool refused = explain_move(pass, member, &why);
    bool asked = same(member->ownership.desired, pass->spec->from);
    plan_desired_owner(pass, member, pass->spec->from);
    const struct in_flight *entry = in_flight_add(pass, old, member, IN_FLIGHT_RETURNING,
                                                  asked || refused ? why.message : NULL);
    rollout_wake_at(pass, entry->since + EXPLAIN_AFTER);
    rollback->slots_taken++;
    if (refused && !rollback->blocked)
        rollback->blocked = entry;
    if (!rollback->oldest)
        rollback->oldest = entry;
}

static void track_recovery(struct rollback *rollback, const struct member *member,
                           const struct in_flight *old)
{
    struct rollout_pass *pass = rollback->pass;
    struct settling settling = settle_track(pass, old, member, IN_FLIGHT_RECOVERING);
    if (!settling.entry)
        return;
    if ((settling.entry->again && settling.healthy) ||
        (settling.overdue && rollback->overdue == MAX_OVERDUE)) {
        rollback->unchecked += settling.overdue;
        in_flight_remove_last(pass);
        return;
    }
    rollback->recovering++;
    rollback->overdue += settling.overdue;
    rollback->slots_taken += settling_takes_slot(&settling);
    if (settling.overdue && !rollback->first_overdue)
        rollback->first_overdue = settling.entry;
    if (!settling.overdue && !rollback->awaited) {
        rollback->awaited = settling.entry;
        rollout_set_deadline(pass, settling.entry->since + pass->spec->timeout);
    }
}

/* True for a returned resource that had recovered and is unhealthy again. Once some resources are
 * only counted as unchecked, this is always false, because an unchecked resource looks the same. */
static bool is_unhealthy_again(const struct rollback *rollback, const struct member *member)
{
    const struct rollback_counts *stored = &rollback->pass->status->rollback;
    return member->returned && member->health == HEALTH_UNHEALTHY && !rollback->unchecked &&
           !stored->unchecked && stored->returned > (int64_t)rollback->recovering &&
           rollback->recovering < MAX_OVERDUE;
}

static bool is_disrupted(const struct member *member, const struct in_flight *entry)
{
    return member->health || (entry && !entry->again);
}

static void visit(struct member *member, const struct in_flight *old, void *arg)
{
    struct rollback *rollback = arg;
    const struct rollout_spec *spec = rollback->pass->spec;
    enum side side = member_side(member, spec, rollback->pass->view);
    bool was_returning = in_flight_is(old, IN_FLIGHT_RETURNING);
    bool recovers = was_returning || in_flight_is(old, IN_FLIGHT_RECOVERING) ||
                    in_flight_is(old, IN_FLIGHT_AWAITING_RESTART);
    /* Returns are counted as they complete, so that a resource which is deleted or pinned before
     * its return drops out of the total. */
    rollback->returned += was_returning && same(member->ownership.owner, spec->from);
    if (side == SIDE_NEW && (was_returning || same(member->ownership.desired, spec->from)))
        track_return(rollback, member, old);
    else if (side == SIDE_NEW)
        keep_first_members(is_disrupted(member, old) ? &rollback->disrupted
                                                     : &rollback->undisrupted,
                           spec->max_in_flight, member);
    else if (side != SIDE_NONE && !member->follower && recovers)
        track_recovery(rollback, member, old);
    else if (side != SIDE_NONE && is_unhealthy_again(rollback, member))
        track_recovery(rollback, member, NULL);
    else if (side == SIDE_LEAVING && old)
        /* The move may complete before it is called off. The resource then counts as disrupted. */
        in_flight_add(rollback->pass, old, member, IN_FLIGHT_MOVING, NULL);
}

/* Frees `candidates`. */
static void start_returns(struct rollback *rollback, struct vec *candidates)
{
    struct rollout_pass *pass = rollback->pass;
    VEC_FOREACH (const struct member *, member, candidates)
        if (rollback->slots_taken + pass->counts.leaving < pass->spec->max_in_flight)
            track_return(rollback, member, NULL);
    vec_free(candidates);
}

/* Updates status.rollback, and returns a summary of it that the caller frees. */
static char *record_counts(const struct rollback *rollback)
{
    const struct rollout_pass *pass = rollback->pass;
    struct rollback_counts *stored = &pass->status->rollback;
    size_t returned = (size_t)stored->returned + rollback->returned;
    size_t total = returned + pass->counts.new.resources;
    size_t unchecked = (size_t)stored->unchecked + rollback->unchecked;
    size_t healthy = returned - MIN(returned, rollback->recovering + unchecked);
    *stored = (struct rollback_counts){ .present = true,
                                        .total = (int64_t)total,
                                        .returned = (int64_t)returned,
                                        .healthy_again = (int64_t)healthy,
                                        .unchecked = (int64_t)unchecked };
    return format("%zu of %zu returned to %s, %zu healthy again", returned, total, pass->spec->from,
                  healthy);
}

static void report_wait(struct rollout_pass *pass, const char *reason, const char *summary,
                        const struct in_flight *entry)
{
    rollout_set_message(pass, reason, "%s; waiting for %s: %s", summary, entry->resource,
                        or_empty(entry->message));
}

void plan_rollback(struct rollout_pass *pass)
{
    const struct rollout_spec *spec = pass->spec;
    bool cancelled = cancel_pending_moves(pass);
    struct rollback rollback = { .pass = pass };
    in_flight_rebuild(pass, visit, &rollback);
    start_returns(&rollback, &rollback.disrupted);
    start_returns(&rollback, &rollback.undisrupted);
    AUTO_FREE char *summary = record_counts(&rollback);

    bool default_is_back = !same(pass->view->operator_view->default_ownership.owner, spec->to);
    if (!default_is_back)
        plan_default_owner(pass, spec->from);
    struct diagnosis why;
    if (rollback.blocked) {
        report_wait(pass, "RollbackBlocked", summary, rollback.blocked);
    } else if (!cancelled) {
        return;
    } else if (rollback.oldest && rollback.oldest->message &&
               pass->wall >= rollback.oldest->since + EXPLAIN_AFTER) {
        report_wait(pass, "AwaitingReturn", summary, rollback.oldest);
    } else if (rollback.awaited && rollback.awaited->message) {
        report_wait(pass, "AwaitingRecovery", summary, rollback.awaited);
    } else if (pass->counts.new.resources || rollback.awaited) {
        rollout_set_message(pass, "Returning", "%s", summary);
    } else if (!default_is_back) {
        bool refused = explain_default_move(pass, &why);
        rollout_set_message(pass, refused ? "RollbackBlocked" : "Returning",
                            "%s; waiting for the default owner: %s", summary, why.message);
    } else {
        rollout_set_phase(pass, PHASE_ROLLED_BACK);
        rollout_set_message(pass, "RolledBack", "%s", summary);
        if (rollback.first_overdue)
            rollout_set_message(pass, "RolledBack", "%s; %s: %s", summary,
                                rollback.first_overdue->resource,
                                or_empty(rollback.first_overdue->message));
    }
}
