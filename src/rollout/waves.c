/* The way forward. Only healthy resources are chosen for a wave, so whatever is unhealthy under the
 * new version is its doing. The rest move after the last soak, unjudged. */
#include "base/duration.h"
#include "base/text.h"
#include "rollout/round.h"

#define LEAST_CHECK SECOND
#define MAX_OWNER_STOPS 3 /* in one wave */

/* What has been found of the resources in this pass. */
struct survey {
    struct round *round;
    const struct wave *wave; /* NULL after the last */
    json_t *flights;
    struct vec candidates, sick_before;
    size_t sick_before_count, chosen_for_wave;
    size_t awaited;       /* they hold slots, and the wave */
    size_t awaited_again; /* of those, the ones that had been healthy since their move */
    size_t awaited_since_soak_end;
    size_t sick, failed;
    const json_t *oldest, *first_sick, *first_failed, *unclaimed, *stuck;
};

static void survey_free(struct survey *survey)
{
    vec_free(&survey->candidates);
    vec_free(&survey->sick_before);
}

static bool stage_is(const struct round *round, const char *stage)
{
    return same(json_string_at(round->status, "stage"), stage);
}

static int64_t deadline_of(const struct round *round, const json_t *flight)
{
    return status_time(flight, "since") + round->spec->timeout;
}

static void await(struct survey *survey, const json_t *flight)
{
    struct round *round = survey->round;
    int64_t since = status_time(flight, "since");
    int64_t soak_end =
        status_time(round->status, "soakStartedAt") + (survey->wave ? survey->wave->soak : 0);
    survey->awaited++;
    survey->awaited_again += json_is_true(json_object_get(flight, "again"));
    survey->awaited_since_soak_end += since > soak_end;
    if (!survey->oldest || since < status_time(survey->oldest, "since"))
        survey->oldest = flight;
    plan_wake_at(round->plan, round->pass, since + PATIENCE);
    plan_wake_at(round->plan, round->pass, deadline_of(round, flight));
}

static void follow_move(struct survey *survey, struct member *member, const json_t *old,
                        enum side side)
{
    struct round *round = survey->round;
    bool withdrawn = survey->wave && member->health == HEALTH_SICK;
    struct diagnosis why;
    bool refused = explain_move(round, member, &why);
    desire(round, member, withdrawn ? round->spec->from : round->spec->to);
    const json_t *flight =
        flight_add(round, survey->flights, old, member, side == SIDE_OLD ? "Chosen" : "Moving",
                   side == SIDE_OLD && !refused ? NULL : why.message);
    survey->chosen_for_wave +=
        side == SIDE_OLD && survey->wave && wave_selects(survey->wave, member);
    await(survey, flight);
    /* Up to the claim, a delay is the new version's; before and after, it is not. */
    bool overdue = round->pass->wall >= deadline_of(round, flight);
    if (overdue && side == SIDE_LEAVING && !marks_claimed(&member->marks))
        survey->unclaimed = flight;
    else if (refused || (overdue && side == SIDE_LEAVING))
        survey->stuck = flight;
}

static void check(struct survey *survey, const struct member *member, const json_t *old)
{
    struct round *round = survey->round;
    const struct rollout_spec *spec = round->spec;
    /* Its old health still stands until the operator has acted, so it keeps its slot a moment. */
    bool checking = same(json_string_at(old, "state"), "Checking");
    bool again = !old || json_is_true(json_object_get(old, "again"));
    int64_t held_until = again ? 0
                               : (checking ? status_time(old, "since") : round->pass->wall) +
                                     MIN(LEAST_CHECK, survey->wave->soak);
    bool well = member->health == HEALTH_WELL && member->shown;
    if (well && round->pass->wall >= held_until)
        return;
    if (well) {
        await(survey, flight_add(round, survey->flights, old, member, "Checking", NULL));
        plan_wake_at(round->plan, round->pass, held_until);
        return;
    }
    survey->sick += member->health == HEALTH_SICK;
    /* With this many being followed, a failure is certain to be noticed. */
    if (!old && json_array_size(survey->flights) > spec->max_in_flight + spec->max_unhealthy) {
        survey->awaited++;
        return;
    }
    AUTO_FREE char *unseen = format("the operator of %s has not been shown it", spec->to);
    json_t *flight = flight_add(round, survey->flights, old, member, "Checking",
                                member->health == HEALTH_WELL ? unseen : member->why);
    if (again)
        json_object_set_new(flight, "again", json_true());
    if (member->health == HEALTH_SICK && !survey->first_sick)
        survey->first_sick = flight;
    if (round->pass->wall < deadline_of(round, flight))
        await(survey, flight);
    else if (!survey->failed++)
        survey->first_failed = flight;
}

static void visit(struct member *member, const json_t *old, void *arg)
{
    struct survey *survey = arg;
    struct round *round = survey->round;
    const struct rollout_spec *spec = round->spec;
    enum side side = member_side(member, spec, round->view);
    bool fit = !survey->wave || member->health == HEALTH_WELL;
    bool chosen = same(json_string_at(old, "state"), "Chosen") && !spec->paused &&
                  (!survey->wave || member->health != HEALTH_SICK);
    if (member->pinned && same(member->marks.desired, spec->to) &&
        same(member->marks.owner, spec->from)) {
        desire(round, member, spec->from);
    } else if (side == SIDE_LEAVING || (side == SIDE_OLD && chosen)) {
        follow_move(survey, member, old, side);
    } else if (side == SIDE_NEW && survey->wave) {
        check(survey, member, old);
    } else if (side == SIDE_OLD && !fit) {
        survey->sick_before_count++;
        offer_member(&survey->sick_before, FIRST_NAMES, member);
    } else if (side == SIDE_OLD && (!survey->wave || wave_selects(survey->wave, member))) {
        offer_member(&survey->candidates, spec->max_in_flight, member);
    }
}

static void record_sick_before(const struct survey *survey)
{
    json_t *names = json_array();
    VEC_FOREACH (const struct member *, member, &survey->sick_before)
        json_array_append_new(names, json_printable(member->key));
    json_object_set_new(
        survey->round->status, "sickBefore",
        json_build("{s:I,s:o}", "count", (json_int_t)survey->sick_before_count, "names", names));
}

enum vitality { OWNER_UP, OWNER_UNSURE, OWNER_DOWN };

static const struct owner *new_owner(const struct round *round)
{
    return roster_find(&round->view->operator->roster, round->spec->to);
}

/* One without a Lease may speak the protocol itself: its claims then show whether it runs. */
static enum vitality follow_new_owner(struct round *round)
{
    const struct owner *owner = new_owner(round);
    int64_t now = round->pass->now;
    bool watching = !owner || span_is(report_get(owner->report, "watching"), "true");
    if (owner_alive(owner, now) && watching) {
        status_set_time(round->status, "ownerDownSince", 0);
        return OWNER_UP;
    }
    /* A Lease that merely looks old may be a matter of clocks. */
    if (watching && owner_pod(owner) && now < lease_free_at(&owner->lease))
        return OWNER_UNSURE;
    if (!status_time(round->status, "ownerDownSince")) {
        status_set_time(round->status, "ownerDownSince", round->pass->wall);
        json_object_set_new(round->status, "ownerStops",
                            json_integer(json_integer_at(round->status, "ownerStops") +
                                         (round->tally.new.resources > 0)));
    }
    return OWNER_DOWN;
}

static bool say_of(struct round *round, const char *reason, const json_t *flight, const char *what)
{
    round_say(round, reason, "%s %s: %s", json_string_at(flight, "resource"), what,
              json_text_at(flight, "message"));
    return true;
}

static bool has_failed(struct survey *survey)
{
    struct round *round = survey->round;
    const struct rollout_spec *spec = round->spec;
    int64_t wall = round->pass->wall, down_since = status_time(round->status, "ownerDownSince");
    struct time_text timeout = format_duration(spec->timeout);
    if (down_since && wall >= down_since + spec->timeout) {
        round_say(round, "NewOwnerNotRunning", "%s has not been running for %s", spec->to,
                  timeout.text);
        return true;
    }
    if (json_integer_at(round->status, "ownerStops") >= MAX_OWNER_STOPS) {
        round_say(round, "NewOwnerNotRunning", "%s has stopped %d times in one wave", spec->to,
                  MAX_OWNER_STOPS);
        return true;
    }
    /* Its resources may well look unhealthy first, but the cause is what a reader needs. */
    if (down_since)
        return false;
    AUTO_FREE char *unhealthy =
        format("was not healthy under %s within %s", spec->to, timeout.text);
    AUTO_FREE char *unclaimed = format("was not claimed within %s", timeout.text);
    if (survey->unclaimed)
        return say_of(round, "NotClaimed", survey->unclaimed, unclaimed);
    if (survey->failed > spec->max_unhealthy)
        return say_of(round, "Unhealthy", survey->first_failed, unhealthy);
    if (stage_is(round, "Soaking") && survey->sick > spec->max_unhealthy && survey->first_sick &&
        wall >= status_time(round->status, "settleBy"))
        return say_of(round, "Unhealthy", survey->first_sick,
                      "did not stay healthy through the soak");
    return false;
}

/* A promotion ends the wait that was shown, and no other. */
static bool paused_for_shared_change(const struct round *round)
{
    const json_t *shown = status_find_condition(round->status, "Progressing");
    return same(json_string_at(shown, "reason"), "SharedObjectChange");
}

/* A shared object that the new version would change, which no promotion has accepted. */
static char *find_shared_change(struct round *round)
{
    const struct owner *owner = new_owner(round);
    for (struct scan it = scan_array(report_get(owner ? owner->report : NULL, "shared"));
         scan_next(&it);) {
        AUTO_FREE char *object = scan_dup(scan_get(it.value, "object"));
        if (!object || !span_is(scan_get(it.value, "wouldChange"), "true"))
            continue;
        json_auto_t *name = json_printable(object);
        json_t *accepted = json_object_get(round->status, "acknowledged");
        size_t at = 0;
        while (at < json_array_size(accepted) && !json_equal(json_array_get(accepted, at), name))
            at++;
        if (at < json_array_size(accepted))
            continue;
        if (!round->promoted || !paused_for_shared_change(round))
            return take(&object);
        if (at == 2 * REPORT_ENTRIES)
            json_array_remove(accepted, 0);
        json_array_append(json_ensure_array(round->status, "acknowledged"), name);
        round->promoted = false; /* the next such object has not been named yet */
    }
    return NULL;
}

static void choose(struct survey *survey, size_t wanted)
{
    size_t slots = survey->round->spec->max_in_flight;
    VEC_FOREACH (struct member *, member, &survey->candidates)
        if (wanted && survey->awaited < slots && wanted--)
            follow_move(survey, member, NULL, SIDE_OLD);
}

static void say_progress(struct survey *survey, const char *reason, const char *summary)
{
    struct round *round = survey->round;
    const json_t *oldest = survey->stuck ? survey->stuck : survey->oldest;
    const char *message = json_string_at(oldest, "message");
    round_say(round, reason, "%s", summary);
    if (oldest)
        round_deadline(round, deadline_of(round, oldest));
    if (message && (survey->stuck || round->pass->wall >= status_time(oldest, "since") + PATIENCE))
        round_say(round,
                  same(json_string_at(oldest, "state"), "Checking") ? "AwaitingHealth"
                                                                    : "AwaitingMove",
                  "%s; waiting for %s: %s", summary, json_string_at(oldest, "resource"), message);
    if (survey->stuck)
        round_trouble(round, "MoveBlocked", round->message);
}

static void enter(struct round *round, const char *stage, int64_t wave)
{
    static const char *const of_the_wave[] = { "soakStartedAt", "settleBy", "ownerStops" };
    if (wave != json_integer_at(round->status, "wave") ||
        (same(stage, "Finishing") && !stage_is(round, stage)))
        for (size_t i = 0; i < COUNT(of_the_wave); i++)
            json_object_del(round->status, of_the_wave[i]);
    json_object_set_new(round->status, "wave", json_integer(wave));
    status_set_text(round->status, "stage", stage);
}

static void pause_for(struct round *round)
{
    plan_drop_steps(round->plan);
    set_phase(round, "Paused");
    round_say(round, round->reason,
              "%s; go on with `baton rollout promote`, or end it with `baton rollout abort`",
              round->message);
}

/* Each of these returns true if it has entered another stage, which is then to be planned. */

static bool next_wave(struct round *round, int64_t number)
{
    bool last = (size_t)number >= round->spec->wave_count;
    enter(round, last ? "Finishing" : "Moving", last ? number : number + 1);
    return true;
}

static bool plan_moving(struct survey *survey, int64_t number)
{
    struct round *round = survey->round;
    size_t selected = round->tally.waves[number - 1].selected,
           moved = round->tally.waves[number - 1].moved;
    size_t size = wave_size(survey->wave, selected);
    size_t under_way = moved + round->tally.waves[number - 1].leaving + survey->chosen_for_wave;
    choose(survey, size > under_way ? size - under_way : 0);
    /* A busy fleet is never all healthy at once, so ordinary changes are left to the soak. */
    if (survey->awaited > survey->awaited_again || (size > under_way && survey->candidates.count) ||
        (survey->awaited && survey->sick > round->spec->max_unhealthy)) {
        AUTO_FREE char *summary = format("wave %d of %zu: %zu of %zu moved", (int)number,
                                         round->spec->wave_count, MIN(moved, size), size);
        say_progress(survey, "Moving", summary);
        return false;
    }
    if (!moved && (round->tally.total || round->tally.other) && !round->promoted) {
        const struct member *sick = survey->sick_before.count ? survey->sick_before.items[0] : NULL;
        if (!round->tally.total)
            round_say(round, "NothingToMove",
                      "%s owns no resource, and %zu have another owner or none; check spec.from "
                      "with `baton status`",
                      round->spec->from, round->tally.other);
        else if (selected && sick)
            round_say(round, "NoHealthyResource",
                      "wave %d has no healthy resource to try %s on; %s: %s", (int)number,
                      round->spec->to, sick->key, sick->why);
        else
            round_say(round, "WaveIsEmpty", "the selector of wave %d matches no resource",
                      (int)number);
        pause_for(round);
        return false;
    }
    if (!moved)
        return next_wave(round, number);
    status_set_time(round->status, "settleBy", round->pass->wall + round->spec->timeout);
    enter(round, "Soaking", number);
    return true;
}

static bool plan_soaking(struct survey *survey, int64_t number)
{
    struct round *round = survey->round;
    const struct pass *pass = round->pass;
    const struct owner *owner = new_owner(round);
    AUTO_FREE char *summary =
        format("wave %d of %zu: soaking for %s", (int)number, round->spec->wave_count,
               format_duration(survey->wave->soak).text);
    say_progress(survey, "Soaking", summary);
    if (!round->promoted) {
        if (survey->sick > round->spec->max_unhealthy) {
            status_set_time(round->status, "soakStartedAt", 0);
            plan_wake_at(round->plan, pass, status_time(round->status, "settleBy"));
            return false;
        }
        if (!status_time(round->status, "soakStartedAt"))
            status_set_time(round->status, "soakStartedAt", pass->wall);
        int64_t end = status_time(round->status, "soakStartedAt") + survey->wave->soak;
        if (pass->wall < end)
            round_deadline(round, end);
        /* A Lease outlives a crash for a while, so only a renewal after the soak shows life. */
        bool renewed = !owner || pass->wall - (pass->now - owner->lease.renewed_at) >= end;
        if (pass->wall >= end && !renewed && !survey->awaited)
            round_say(round, "Soaking",
                      "wave %d of %zu: soaked for %s; waiting for %s to renew its Lease, which "
                      "shows that it still runs",
                      (int)number, round->spec->wave_count,
                      format_duration(survey->wave->soak).text, round->spec->to);
        if (pass->wall < end || !renewed || survey->awaited > survey->awaited_since_soak_end)
            return false;
    }
    if (!survey->wave->pause)
        return next_wave(round, number);
    enter(round, "AwaitingPromotion", number);
    return true;
}

static void plan_finishing(struct survey *survey)
{
    struct round *round = survey->round;
    const struct rollout_spec *spec = round->spec;
    const struct operator_view *operator= round->view->operator;
    choose(survey, SIZE_MAX);
    if (survey->awaited) {
        AUTO_FREE char *summary = format("moving the last %zu", round->tally.old.resources);
        say_progress(survey, "Finishing", summary);
    } else if (operator->default_lease.size && !same(operator->default_marks.owner, spec->to)) {
        struct diagnosis why;
        bool refused = explain_default_move(round, &why);
        bool asked = same(operator->default_marks.desired, spec->to);
        desire_default(round, spec->to);
        round_say(round, "Finishing", "making %s the default owner%s%s", spec->to,
                  asked || refused ? ": " : "", asked || refused ? why.message : "");
    } else {
        set_phase(round, "Completed");
    }
}

static bool plan_stage(struct survey *survey, enum vitality vitality, int64_t number)
{
    struct round *round = survey->round;
    AUTO_FREE char *shared = survey->wave ? find_shared_change(round) : NULL;
    set_phase(round, "Progressing");
    if (vitality != OWNER_UP) {
        int64_t down_since = status_time(round->status, "ownerDownSince");
        round_say(round, "AwaitingNewOwner",
                  "%s is not running, or its operator has no watch open; start it",
                  round->spec->to);
        round_deadline(round, down_since ? down_since + round->spec->timeout : 0);
        if (down_since && stage_is(round, "Soaking"))
            status_set_time(round->status, "soakStartedAt", 0);
        return false;
    }
    if (shared) {
        round_say(
            round, "SharedObjectChange",
            "%s would change the shared object %s, which both versions use and no wave can try",
            round->spec->to, shared);
        pause_for(round);
        return false;
    }
    round->promoted &= !paused_for_shared_change(round);
    if (!survey->wave) {
        plan_finishing(survey);
        return false;
    }
    if (stage_is(round, "Soaking"))
        return plan_soaking(survey, number);
    if (!stage_is(round, "AwaitingPromotion"))
        return plan_moving(survey, number);
    if (round->promoted || !survey->wave->pause)
        return next_wave(round, number);
    round_say(round, "AwaitingPromotion", "wave %d of %zu is done", (int)number,
              round->spec->wave_count);
    pause_for(round);
    return false;
}

/* Otherwise, what an edit adds to a last wave that is past moving would go unjudged. */
static void reopen_if_grown(const struct survey *survey, int64_t number)
{
    struct round *round = survey->round;
    const json_t *object = round->pass->object;
    bool edited = json_integer_at(object, "metadata.generation") !=
                  json_integer_at(object, "status.observedGeneration");
    if (!edited || !survey->wave || !survey->candidates.count ||
        round->tally.waves[number - 1].moved >=
            wave_size(survey->wave, round->tally.waves[number - 1].selected))
        return;
    status_set_time(round->status, "soakStartedAt", 0);
    enter(round, "Moving", number);
}

bool plan_waves(struct round *round)
{
    const struct rollout_spec *spec = round->spec;
    enum vitality vitality = follow_new_owner(round);
    for (bool again = true; again; round->promoted = false) {
        int64_t number =
            MIN(MAX(json_integer_at(round->status, "wave"), 1), (int64_t)spec->wave_count);
        enter(round,
              json_object_get(round->status, "stage") ? json_string_at(round->status, "stage")
                                                      : "Moving",
              number);
        plan_drop_steps(round->plan);
        round_deadline(round, 0);
        AUTO(survey_free)
        struct survey survey = {
            .round = round,
            .wave = stage_is(round, "Finishing") || !number ? NULL : &spec->waves[number - 1],
            .flights = json_array(),
        };
        visit_members(round, visit, &survey);
        json_object_set_new(round->status, "inFlight", survey.flights);
        if (survey.wave)
            record_sick_before(&survey);

        bool failed = has_failed(&survey);
        reopen_if_grown(&survey, number);
        if (spec->paused) {
            if (failed)
                round_trouble(round, round->reason, round->message);
            plan_drop_steps(round->plan);
            set_phase(round, "Paused");
            round_say(round, "Paused", "spec.paused is set; go on with `baton rollout resume`");
            return true;
        }
        if (failed) {
            plan_drop_steps(round->plan);
            return false;
        }
        again = plan_stage(&survey, vitality, number);
    }
    return true;
}
