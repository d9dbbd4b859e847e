#include "rollout/wave_progress.h"

#include "base/duration.h"
#include "base/text.h"
#include "rollout/settle.h"
#include "rollout/unhealthy_periods.h"

/* Once status.inFlight is this long, a resource that is healthy after a change is not listed. */
#define MAX_IN_FLIGHT_ENTRIES 250

void wave_progress_free(struct wave_progress *progress)
{
    vec_free(&progress->candidates);
    vec_free(&progress->outside_window);
    vec_free(&progress->unhealthy_before);
    free(progress->failure);
}

static int64_t deadline_of(const struct rollout_pass *pass, const struct in_flight *entry)
{
    return entry->since + pass->spec->timeout;
}

static void take_slot(struct wave_progress *progress, const struct in_flight *entry)
{
    struct rollout_pass *pass = progress->pass;
    progress->slots_taken++;
    progress->arriving += !entry->again;
    if (!progress->oldest || entry->since < progress->oldest->since)
        progress->oldest = entry;
    rollout_wake_at(pass, entry->since + EXPLAIN_AFTER);
    rollout_wake_at(pass, deadline_of(pass, entry));
}

/* The resources of a busy cluster are never all healthy at once. So a soak waits only for entries
 * that began before its planned end. */
static void hold_soak(struct wave_progress *progress, const struct in_flight *entry)
{
    int64_t began = progress->pass->status->soak_started_at;
    progress->soak_held |=
        !began || !progress->wave || entry->since <= soak_end(progress->pass, progress->wave);
}

static void note_failure(struct wave_progress *progress, const struct member *member,
                         const char *what, const char *why)
{
    char *message = format("%s %s: %s", member->key, what, why);
    progress->failed++;
    if (progress->failure && strcmp(progress->failure, message) < 0) {
        free(message);
        return;
    }
    free(progress->failure);
    progress->failure = message;
}

static void track_move(struct wave_progress *progress, struct member *member,
                       const struct in_flight *old, enum side side)
{
    struct rollout_pass *pass = progress->pass;
    bool withdrawn = progress->wave && member->health == HEALTH_UNHEALTHY;
    struct diagnosis why;
    bool refused = explain_move(pass, member, &why);
    plan_desired_owner(pass, member, withdrawn ? pass->spec->from : pass->spec->to);
    struct in_flight *entry =
        in_flight_add(pass, old, member, side == SIDE_OLD ? IN_FLIGHT_CHOSEN : IN_FLIGHT_MOVING,
                      side == SIDE_OLD && !refused ? NULL : why.message);
    entry->unhealthy_at_move = !progress->wave && member->health != HEALTH_HEALTHY;
    progress->chosen_for_wave +=
        side == SIDE_OLD && progress->wave && wave_selects(progress->wave, member);
    progress->kinds_tried |= kind_bit(member);
    take_slot(progress, entry);
    hold_soak(progress, entry);
    /* Only a delay between setting the desired owner and the claim is the new version's fault. */
    bool overdue = pass->wall >= deadline_of(pass, entry);
    if (overdue && side == SIDE_LEAVING && !ownership_keys_claimed(&member->ownership))
        progress->unclaimed = entry;
    else if (refused || (overdue && side == SIDE_LEAVING))
        progress->stuck = entry;
}

static void track_settling(struct wave_progress *progress, const struct member *member,
                           const struct in_flight *old)
{
    struct rollout_pass *pass = progress->pass;
    const struct rollout_spec *spec = pass->spec;
    /* The status already lists enough unhealthy resources for a failure to be noticed. Leaving out
     * the others keeps the status small. */
    if (!old && progress->unhealthy_in_flight > spec->max_in_flight + spec->max_unhealthy) {
        progress->slots_taken++;
        progress->soak_held = true;
        return;
    }
    struct settling settling = settle_track(pass, old, member, IN_FLIGHT_CHECKING);
    if (!settling.entry)
        return;
    if (settling.entry->again && settling.healthy &&
        pass->status->in_flight.count > MAX_IN_FLIGHT_ENTRIES) {
        in_flight_remove_last(pass);
        return;
    }
    progress->unhealthy_in_flight += !settling.healthy;
    if (settling.overdue) {
        AUTO_FREE char *what = format("was not healthy under %s within %s", spec->to,
                                      format_duration(spec->timeout).text);
        note_failure(progress, member, what, or_empty(settling.entry->message));
    } else {
        hold_soak(progress, settling.entry);
    }
    if (settling_takes_slot(&settling))
        take_slot(progress, settling.entry);
}

static void track_settled(struct wave_progress *progress, const struct member *member)
{
    struct rollout_pass *pass = progress->pass;
    struct period_decision decision = unhealthy_periods_track(pass, progress->wave, member->key,
                                                              member->health ? member->why : NULL);
    if (*decision.failure) {
        AUTO_FREE char *what =
            format("was unhealthy under %s %s", pass->spec->to, decision.failure);
        note_failure(progress, member, what, unhealthy_period_message(pass, member->key));
        return;
    }
    progress->soak_held |= decision.holds_soak;
    progress->slots_taken += decision.lasting;
    progress->lastingly_unhealthy += decision.lasting;
}

/* True if the resource is unhealthy because someone has asked for a change, which takes time. */
static bool is_being_changed(const struct rollout_pass *pass, const struct member *member)
{
    if (member->health == HEALTH_HEALTHY)
        return false;
    /* A change cannot explain an unhealthy period that began before it. A brief head start is
     * allowed, because the watches of the resource and of its workloads may each lag a little. */
    int64_t began = earlier(unhealthy_period_since(pass, member->key), pass->wall);
    if (began + brief_period_limit(pass->spec) < pass->wall)
        return false;
    /* Any resource may have been changed while no controller was watching. */
    int64_t resumed = pass->view->known_since, wave_began = pass->status->wave_started_at;
    int64_t changed_at = MAX(member->changed_at, wave_began && resumed > wave_began ? resumed : 0);
    return member->health == HEALTH_STALE || member->updating ||
           changed_at + MAX(pass->spec->settle, pass->spec->tolerance) >= began;
}

static void evaluate_moved(struct wave_progress *progress, const struct member *member,
                           const struct in_flight *old)
{
    struct rollout_pass *pass = progress->pass;
    progress->kinds_tried |= kind_bit(member);
    if (member->failed) {
        AUTO_FREE char *what = format("has failed under %s", pass->spec->to);
        /* The resource stays in status.inFlight, so that a rollback returns it first and a
         * restarted controller remembers it. */
        if (old)
            settle_track(pass, old, member, IN_FLIGHT_CHECKING);
        note_failure(progress, member, what, member->why);
    } else if (old || !member->shown || is_being_changed(pass, member)) {
        if (unhealthy_period_since(pass, member->key))
            unhealthy_periods_track(pass, progress->wave, member->key, NULL);
        track_settling(progress, member, old);
    } else {
        track_settled(progress, member);
    }
}

/* After the last wave, no resource can fail the rollout. A moved resource still keeps its slot
 * while the operator acts on it. A resource that was unhealthy when it moved may never settle, so
 * it keeps its slot only for health.settle. */
static void track_last_move(struct wave_progress *progress, const struct member *member,
                            const struct in_flight *old)
{
    struct rollout_pass *pass = progress->pass;
    if (!old || member->follower || old->again)
        return;
    struct settling settling = settle_track(pass, old, member, IN_FLIGHT_CHECKING);
    if (!settling.entry)
        return;
    int64_t until = settling.entry->since + pass->spec->settle;
    if (settling.overdue || (old->unhealthy_at_move && pass->wall >= until)) {
        in_flight_remove_last(pass);
        return;
    }
    settling.entry->unhealthy_at_move = old->unhealthy_at_move;
    rollout_wake_at(pass, until);
    take_slot(progress, settling.entry);
}

static void add_candidate(struct wave_progress *progress, struct member *member)
{
    struct member **first = &progress->first_of_kind[member->kind_index];
    if (member->window_closed) {
        keep_first_members(&progress->outside_window, 1, member);
        return;
    }
    keep_first_members(&progress->candidates, progress->pass->spec->max_in_flight, member);
    if (!*first || strcmp(member->key, (*first)->key) < 0)
        *first = member;
}

static void note_unhealthy_before(struct wave_progress *progress, struct member *member)
{
    if (member->follower)
        return;
    progress->unhealthy_before_count++;
    keep_first_members(&progress->unhealthy_before, FIRST_NAMES, member);
}

static void visit(struct member *member, const struct in_flight *old, void *arg)
{
    struct wave_progress *progress = arg;
    struct rollout_pass *pass = progress->pass;
    const struct rollout_spec *spec = pass->spec;
    const struct wave *wave = progress->wave;
    enum side side = member_side(member, spec, pass->view);
    bool chosen = in_flight_is(old, IN_FLIGHT_CHOSEN) && !spec->paused && !member->window_closed &&
                  (!wave || member->health != HEALTH_UNHEALTHY);
    if (member->pinned && same(member->ownership.desired, spec->to) &&
        same(member->ownership.owner, spec->from))
        plan_desired_owner(pass, member, spec->from);
    else if (side == SIDE_LEAVING || (side == SIDE_OLD && chosen))
        track_move(progress, member, old, side);
    else if (side == SIDE_NEW && !wave)
        track_last_move(progress, member, old);
    else if (side == SIDE_NEW && member_is_evaluated(pass, member))
        evaluate_moved(progress, member, old);
    else if (side == SIDE_NEW || (side == SIDE_OLD && wave && (member->health || member->follower)))
        note_unhealthy_before(progress, member);
    else if (side == SIDE_OLD && (!wave || wave_selects(wave, member)))
        add_candidate(progress, member);
}

void wave_progress_update(struct wave_progress *progress)
{
    struct rollout_status *status = progress->pass->status;
    const struct vec *first = &progress->unhealthy_before;
    unhealthy_periods_prune_resources(progress->pass);
    in_flight_rebuild(progress->pass, visit, progress);
    if (!progress->wave)
        return;
    status->unhealthy_before.present = true;
    status->unhealthy_before.count = (int64_t)progress->unhealthy_before_count;
    for (size_t i = 0; i < FIRST_NAMES; i++)
        status->unhealthy_before.names[i] =
            i < first->count ? ((const struct member *)first->items[i])->key : NULL;
}

/* Returns false if spec.maxInFlight has no free slot. */
static bool start_move(struct wave_progress *progress, struct member *member)
{
    struct rollout_pass *pass = progress->pass;
    if (progress->slots_taken >= pass->spec->max_in_flight)
        return false;
    if (!pass->status->wave_started_at)
        pass->status->wave_started_at = pass->wall;
    track_move(progress, member, NULL, SIDE_OLD);
    return true;
}

void wave_progress_start_moves(struct wave_progress *progress, size_t wanted, uint64_t kinds)
{
    uint64_t untried = kinds & ~progress->kinds_tried;
    AUTO(vec_free) struct vec started = { 0 };
    wanted -= MIN(wanted, (size_t)__builtin_popcountll(untried));
    for (size_t i = 0; i < COUNT(progress->first_of_kind); i++) {
        struct member *member = progress->first_of_kind[i];
        if (member && (untried & kind_bit(member)) && start_move(progress, member))
            vec_push(&started, member);
    }
    VEC_FOREACH (struct member *, member, &progress->candidates)
        if (wanted && !vec_has(&started, member) && start_move(progress, member))
            wanted--;
}

static bool began_first(const struct unhealthy_periods *a, const struct unhealthy_periods *b)
{
    return a->since != b->since ? a->since < b->since : strcmp(a->name, b->name) < 0;
}

static void report_oldest_unhealthy(struct rollout_pass *pass, const char *summary)
{
    const struct unhealthy_periods *oldest = NULL;
    MAP_FOREACH (const struct unhealthy_periods *, periods, &pass->status->unhealthy_periods) {
        if (!periods->since)
            continue;
        rollout_wake_at(pass, periods->since + EXPLAIN_AFTER);
        if (!oldest || began_first(periods, oldest))
            oldest = periods;
    }
    if (oldest && pass->wall >= oldest->since + EXPLAIN_AFTER)
        rollout_set_message(pass, "AwaitingHealth", "%s; waiting for %s%s: %s", summary,
                            unhealthy_periods_are_of_check(oldest) ? "the check " : "",
                            oldest->name, or_empty(oldest->message));
}

void wave_progress_report(struct wave_progress *progress, const char *reason, const char *summary)
{
    struct rollout_pass *pass = progress->pass;
    const struct in_flight *awaited = progress->stuck ? progress->stuck : progress->oldest;
    rollout_set_message(pass, reason, "%s", summary);
    report_oldest_unhealthy(pass, summary);
    if (!awaited)
        return;
    rollout_set_deadline(pass, deadline_of(pass, awaited));
    if (awaited->message && (progress->stuck || pass->wall >= awaited->since + EXPLAIN_AFTER))
        rollout_set_message(
            pass, awaited->state == IN_FLIGHT_CHECKING ? "AwaitingHealth" : "AwaitingMove",
            "%s; waiting for %s: %s", summary, awaited->resource, awaited->message);
    if (progress->stuck)
        rollout_set_degraded(pass, "MoveBlocked", pass->message);
}

void wave_progress_report_window(struct wave_progress *progress, const char *summary)
{
    const struct member *member = progress->outside_window.items[0];
    rollout_set_message(progress->pass, "OutsideWindow", "%s; waiting for %s: %s", summary,
                        member->key, member->window_closed);
}
