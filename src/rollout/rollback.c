/* The way back. It needs nothing of the new version: the old one takes over from a dead owner. */
#include "base/duration.h"
#include "base/text.h"
#include "rollout/round.h"

#define MAX_RECOVERING 100 /* followed by name */

struct retreat {
    struct round *round;
    json_t *flights;
    struct vec candidates;
    size_t returning, recovering, overdue, unchecked;
    const json_t *blocked, *oldest, *first_unwell;
};

/* Nothing waits for a resource that is being deleted. It stays with a living owner, but a dead one
 * would never remove its finalizer. */
static bool is_stranded(const struct round *round, const struct member *member)
{
    return phase_is(round, "RollingBack") && member->terminating && !member->pinned &&
           same(member->marks.owner, round->spec->to);
}

static bool is_yet_to_move(const struct rollout_spec *spec, const struct marks *marks)
{
    return same(marks->desired, spec->to) &&
           (is_empty(marks->owner) || same(marks->owner, spec->from));
}

bool call_off_moves(struct round *round)
{
    const struct rollout_spec *spec = round->spec;
    const struct marks *lease = &round->view->operator->default_marks;
    size_t before = round->plan->steps.count;
    MAP_FOREACH (const struct member *, member, &round->view->members)
        if (is_yet_to_move(spec, &member->marks) || is_stranded(round, member))
            desire(round, member, spec->from);
    if (same(lease->desired, spec->to) && !same(lease->owner, spec->to))
        desire_default(round, spec->from);
    if (round->plan->steps.count == before)
        return true;

    const struct step *step = round->plan->steps.items[before];
    const struct failure *failure = pass_failure(round->pass, step->name);
    round_say(round, failure ? "RollbackBlocked" : "CallingOff", "calling off the move of %s%s%s",
              step->name, failure ? ", and trying on: " : "", failure ? failure->message : "");
    return false;
}

static void follow_return(struct retreat *retreat, const struct member *member, const json_t *old)
{
    struct round *round = retreat->round;
    struct diagnosis why;
    bool refused = explain_move(round, member, &why);
    bool asked = same(member->marks.desired, round->spec->from);
    desire(round, member, round->spec->from);
    const json_t *flight = flight_add(round, retreat->flights, old, member, "Returning",
                                      asked || refused ? why.message : NULL);
    plan_wake_at(round->plan, round->pass, status_time(flight, "since") + PATIENCE);
    retreat->returning++;
    if (refused && !retreat->blocked)
        retreat->blocked = flight;
    if (!retreat->oldest)
        retreat->oldest = flight;
}

static void follow_recovery(struct retreat *retreat, const struct member *member, const json_t *old)
{
    struct round *round = retreat->round;
    if (member->health == HEALTH_WELL && member->shown)
        return;
    if (retreat->recovering >= MAX_RECOVERING &&
        !same(json_string_at(old, "state"), "Recovering")) {
        retreat->unchecked += member->health != HEALTH_WELL;
        return;
    }
    const json_t *flight =
        flight_add(round, retreat->flights, old, member, "Recovering",
                   member->why ? member->why : "its operator has not been shown it");
    int64_t deadline = status_time(flight, "since") + round->spec->timeout;
    retreat->recovering++;
    retreat->overdue += round->pass->wall >= deadline;
    if (round->pass->wall < deadline)
        round_deadline(round, deadline);
    if (!retreat->first_unwell)
        retreat->first_unwell = flight;
}

static void visit(struct member *member, const json_t *old, void *arg)
{
    struct retreat *retreat = arg;
    struct round *round = retreat->round;
    enum side side = member_side(member, round->spec, round->view);
    const char *state = json_string_at(old, "state");
    bool on_its_way = same(state, "Returning") || same(state, "Recovering");
    if (side == SIDE_NEW && (on_its_way || same(member->marks.desired, round->spec->from)))
        follow_return(retreat, member, old);
    else if (side == SIDE_NEW)
        offer_member(&retreat->candidates, round->spec->max_in_flight, member);
    else if (side != SIDE_NONE && on_its_way)
        follow_recovery(retreat, member, old);
}

/* Returns the summary, to be freed. */
static char *record_counts(const struct retreat *retreat)
{
    const struct round *round = retreat->round;
    json_t *old = json_object_get(round->status, "rollback");
    size_t left = round->tally.new.resources, returned = (size_t)json_integer_at(old, "returned");
    /* Counted from the list, so that one which is deleted or pinned meanwhile leaves the total. */
    json_t *flight;
    size_t index;
    json_array_foreach (json_object_get(round->status, "inFlight"), index, flight) {
        const struct member *member =
            map_get(&round->view->members, json_text_at(flight, "resource"));
        returned += member && same(json_string_at(flight, "state"), "Returning") &&
                    same(member->marks.owner, round->spec->from);
    }
    size_t unchecked = (size_t)json_integer_at(old, "unchecked") + retreat->unchecked;
    size_t healthy = returned - MIN(returned, retreat->recovering + unchecked);
    json_object_set_new(round->status, "rollback",
                        json_build("{s:I,s:I,s:I,s:I}", "total",
                                   (json_int_t)returned + (json_int_t)left, "returned",
                                   (json_int_t)returned, "healthyAgain", (json_int_t)healthy,
                                   "unchecked", (json_int_t)unchecked));
    return format("%zu of %zu returned to %s, %zu healthy again", returned, returned + left,
                  round->spec->from, healthy);
}

static void say_waiting(struct round *round, const char *reason, const char *summary,
                        const json_t *flight)
{
    round_say(round, reason, "%s; waiting for %s: %s", summary, json_string_at(flight, "resource"),
              json_text_at(flight, "message"));
}

void plan_rollback(struct round *round)
{
    const struct rollout_spec *spec = round->spec;
    bool called_off = call_off_moves(round);
    struct retreat retreat = { .round = round, .flights = json_array() };
    visit_members(round, visit, &retreat);
    VEC_FOREACH (const struct member *, member, &retreat.candidates)
        if (retreat.returning + round->tally.leaving < spec->max_in_flight)
            follow_return(&retreat, member, NULL);
    vec_free(&retreat.candidates);
    AUTO_FREE char *summary = record_counts(&retreat);
    json_object_set_new(round->status, "inFlight", retreat.flights);

    bool default_is_back = !same(round->view->operator->default_marks.owner, spec->to);
    if (!default_is_back)
        desire_default(round, spec->from);
    struct diagnosis why;
    if (retreat.blocked) {
        say_waiting(round, "RollbackBlocked", summary, retreat.blocked);
    } else if (!called_off) {
        return;
    } else if (json_string_at(retreat.oldest, "message") &&
               round->pass->wall >= status_time(retreat.oldest, "since") + PATIENCE) {
        say_waiting(round, "AwaitingReturn", summary, retreat.oldest);
    } else if (round->tally.new.resources) {
        round_say(round, "Returning", "%s", summary);
    } else if (!default_is_back) {
        bool refused = explain_default_move(round, &why);
        round_say(round, refused ? "RollbackBlocked" : "Returning",
                  "%s; waiting for the default owner: %s", summary, why.message);
    } else if (retreat.recovering > retreat.overdue) {
        say_waiting(round, "AwaitingRecovery", summary, retreat.first_unwell);
    } else {
        set_phase(round, "RolledBack");
        round_say(round, "RolledBack", "%s", summary);
        if (retreat.first_unwell)
            round_say(round, "RolledBack", "%s; %s: %s", summary,
                      json_string_at(retreat.first_unwell, "resource"),
                      json_string_at(retreat.first_unwell, "message"));
    }
}
