/* Takes a rollout through the stages of each wave, and decides when the new version has failed. */
#include "base/duration.h"
#include "base/text.h"
#include "rollout/obstacle.h"
#include "rollout/settle.h"
#include "rollout/unhealthy_periods.h"
#include "rollout/wave_progress.h"

#define MAX_ACKNOWLEDGED (4 * REPORT_ENTRIES)
#define MAX_OWNER_STOPS 3 /* the new version fails when it stops this often in one wave */

enum new_owner_state { NEW_OWNER_UP, NEW_OWNER_UNSURE, NEW_OWNER_DOWN };

static const struct owner *new_owner(const struct rollout_pass *pass)
{
    return owner_leases_find(&pass->view->operator_view->owner_leases, pass->spec->to);
}

/* Decides if the new version is running, and records its stops in the status. A version without a
 * Lease counts as up: it may implement the protocol itself, and its claims then show if it runs. */
static enum new_owner_state track_new_owner(struct rollout_pass *pass)
{
    const struct owner *owner = new_owner(pass);
    int64_t now = pass->input->now;
    bool watching = !owner || span_is(report_get(owner->report, "watching"), "true");
    if (owner_alive(owner, now) && watching) {
        pass->status->owner_down_since = 0;
        return NEW_OWNER_UP;
    }
    /* A Lease may look expired only because the holder's clock differs from the controller's. */
    if (watching && owner_pod(owner) && now < lease_free_at(&owner->lease))
        return NEW_OWNER_UNSURE;
    if (!pass->status->owner_down_since) {
        pass->status->owner_down_since = pass->wall;
        pass->status->owner_stops.present = true;
        pass->status->owner_stops.value += pass->counts.new.resources > 0;
    }
    return NEW_OWNER_DOWN;
}

/* Until the wave has moved a resource, a failing check cannot be the new version's fault. */
static bool wave_has_begun(const struct rollout_pass *pass)
{
    return pass->status->stage == WAVE_SOAKING ||
           (pass->status->stage == WAVE_MOVING && pass->status->wave_started_at &&
            pass->counts.new.resources);
}

/* Returns true if a check fails the rollout. A failing check counts against the new version only
 * once the wave's resources have settled. Until then the check only holds back moves, because a
 * restarting resource may make it fail for a while. */
static bool track_checks(struct wave_progress *progress)
{
    struct rollout_pass *pass = progress->pass;
    const struct check_results *checks = &pass->view->checks;
    bool counts = progress->wave && wave_has_begun(pass) &&
                  (pass->status->stage == WAVE_SOAKING || !progress->arriving);
    unhealthy_periods_prune_checks(pass);
    for (const struct check_result *check = checks->items; check < checks->items + checks->count;
         check++) {
        if (!counts) {
            unhealthy_periods_forget(pass, check->name);
            continue;
        }
        struct period_decision decision = unhealthy_periods_track(
            pass, progress->wave, check->name, check->state == CHECK_FAILED ? check->why : NULL);
        progress->soak_held |= decision.holds_soak;
        if (*decision.failure) {
            rollout_set_message(pass, "CheckFailed", "the check %s failed %s: %s", check->name,
                                decision.failure, unhealthy_period_message(pass, check->name));
            return true;
        }
    }
    return false;
}

/* Returns true if the new version has failed, and sets the pass's message to the cause. */
static bool has_failed(struct wave_progress *progress)
{
    struct rollout_pass *pass = progress->pass;
    const struct rollout_spec *spec = pass->spec;
    int64_t wall = pass->wall, down_since = pass->status->owner_down_since;
    struct time_text timeout = format_duration(spec->timeout);
    if (down_since && wall >= down_since + spec->timeout) {
        rollout_set_message(pass, "NewOwnerNotRunning", "%s has not been running for %s", spec->to,
                            timeout.text);
        return true;
    }
    if (pass->status->owner_stops.value >= MAX_OWNER_STOPS) {
        rollout_set_message(pass, "NewOwnerNotRunning", "%s has stopped %d times in one wave",
                            spec->to, MAX_OWNER_STOPS);
        return true;
    }
    /* While the new version is down, its resources may look unhealthy before the timeout ends. That
     * is not reported as the failure, because the user needs to see the cause. */
    if (down_since)
        return false;
    if (progress->unclaimed)
        rollout_set_message(pass, "NotClaimed", "%s was not claimed within %s: %s",
                            progress->unclaimed->resource, timeout.text,
                            or_empty(progress->unclaimed->message));
    else if (progress->failed > spec->max_unhealthy)
        rollout_set_message(pass, "Unhealthy", "%s", progress->failure);
    else
        return track_checks(progress);
    return true;
}

/* Finds the obstacle that pauses the rollout. A promotion accepts only the obstacle that the status
 * showed, since the user cannot have meant any other. */
static void find_obstacle(struct rollout_pass *pass, struct rollout_obstacle *ret)
{
    struct rollout_status *status = pass->status;
    struct vec *accepted = &status->acknowledged;
    bool none_moved = !pass->counts.new.resources && !pass->counts.leaving;
    rollout_obstacle_find(pass->spec, pass->view, accepted, none_moved, ret);
    if (!pass->promoted || !ret->reason || !same(ret->reason, status->progressing.reason))
        return;
    VEC_FOREACH (const char *, name, &ret->names)
        vec_push(accepted, (void *)or_empty(rollout_status_copy(status, name)));
    while (accepted->count > MAX_ACKNOWLEDGED)
        vec_remove(accepted, accepted->items[0]);
    pass->promoted = false; /* the user has not been shown the next obstacle yet */
    rollout_obstacle_free(ret);
    find_obstacle(pass, ret);
}

static void restart_soak(struct rollout_status *status)
{
    if (status->stage == WAVE_SOAKING && status->soak_started_at) {
        status->soak_started_at = 0;
        map_free(&status->unhealthy_periods);
    }
}

static void enter_stage(struct rollout_status *status, enum wave_stage stage, int64_t wave)
{
    if (wave != status->wave.value || (stage == WAVE_FINISHING && status->stage != stage)) {
        status->wave_started_at = status->soak_started_at = 0;
        status->owner_stops = (struct optional_count){ 0 };
    }
    if (stage == WAVE_FINISHING)
        map_free(&status->unhealthy_periods);
    status->wave = (struct optional_count){ true, wave };
    status->stage = stage;
}

static void pause_rollout(struct rollout_pass *pass)
{
    plan_drop_steps(pass->plan);
    rollout_set_phase(pass, PHASE_PAUSED);
}

static void pause_for_promotion(struct rollout_pass *pass)
{
    pause_rollout(pass);
    rollout_set_message(
        pass, pass->reason,
        "%s; go on with `baton rollout promote`, or end it with `baton rollout abort`",
        pass->message);
}

/* Pauses the rollout and returns true if a check cannot be evaluated, or fails before the wave has
 * begun. The pause ends when the check passes, and a promotion does not end it. */
static bool pause_for_check(struct rollout_pass *pass)
{
    const struct check_results *checks = &pass->view->checks;
    const struct check_result *unknown = checks_find(checks, CHECK_UNKNOWN);
    const struct check_result *failing = checks_find(checks, CHECK_FAILED);
    int64_t wall = pass->wall;
    int64_t since = earlier(pass->status->check_unavailable_since, wall);
    pass->status->check_unavailable_since = unknown ? since : 0;
    if (unknown) {
        rollout_set_message(pass, "CheckUnavailable", "the check %s cannot be evaluated: %s",
                            unknown->name, unknown->why);
        rollout_wake_at(pass, since + pass->spec->tolerance);
        if (wall >= since + pass->spec->tolerance)
            restart_soak(pass->status);
    } else if (failing && !wave_has_begun(pass)) {
        rollout_set_message(pass, "CheckFailing",
                            "nothing more moves until the check %s passes: %s", failing->name,
                            failing->why);
    } else {
        return false;
    }
    pause_rollout(pass);
    return true;
}

/* next_wave(), plan_moving(), plan_soaking() and plan_stage() return true if the stage has changed,
 * in which case plan_waves() plans again. `number` is the number of the current wave, from 1. */

static bool next_wave(struct rollout_pass *pass, int64_t number)
{
    bool last = (size_t)number >= pass->spec->wave_count;
    enter_stage(pass->status, last ? WAVE_FINISHING : WAVE_MOVING, last ? number : number + 1);
    return true;
}

static void explain_empty_wave(const struct wave_progress *progress, int64_t number)
{
    struct rollout_pass *pass = progress->pass;
    const struct member *unhealthy =
        progress->unhealthy_before.count ? progress->unhealthy_before.items[0] : NULL;
    if (!pass->counts.total)
        rollout_set_message(
            pass, "NothingToMove",
            "%s owns no resource, and %zu have another owner or none; check spec.from "
            "with `baton status`",
            pass->spec->from, pass->counts.other);
    else if (pass->counts.waves[number - 1].selected && unhealthy)
        rollout_set_message(pass, "NoHealthyResource",
                            "wave %d has no healthy resource to try %s on; %s: %s", (int)number,
                            pass->spec->to, unhealthy->key, unhealthy->why);
    else
        rollout_set_message(pass, "WaveIsEmpty", "the selector of wave %d matches no resource",
                            (int)number);
}

static bool plan_moving(struct wave_progress *progress, int64_t number)
{
    struct rollout_pass *pass = progress->pass;
    const struct wave_counts *counts = &pass->counts.waves[number - 1];
    size_t size = counts->size, moved = counts->moved;
    size_t under_way = moved + counts->leaving + progress->chosen_for_wave;
    uint64_t kinds = counts->kinds;
    bool wants_more = (size > under_way || (kinds & ~progress->kinds_tried)) &&
                      (progress->candidates.count || progress->outside_window.count);
    const struct check_result *check = checks_awaited(&pass->view->checks, 0);
    bool may_move =
        !check && progress->lastingly_unhealthy + progress->failed <= pass->spec->max_unhealthy;
    if (may_move)
        wave_progress_start_moves(progress, size - MIN(size, under_way), kinds);
    /* The resources of a busy cluster are never all healthy at once. So this stage waits only for
     * moves, and the soak deals with resources that users change. */
    if (progress->arriving || wants_more) {
        AUTO_FREE char *summary = format("wave %d of %zu: %zu of %zu moved", (int)number,
                                         pass->spec->wave_count, MIN(moved, size), size);
        wave_progress_report(progress, "Moving", summary);
        if (!progress->slots_taken && check)
            rollout_set_message(pass, "AwaitingCheck", "%s; waiting for the check %s: %s", summary,
                                check->name, check->why);
        else if (!progress->slots_taken && may_move && progress->outside_window.count)
            wave_progress_report_window(progress, summary);
        return false;
    }
    if (!moved && (pass->counts.total || pass->counts.other) && !pass->promoted) {
        explain_empty_wave(progress, number);
        pause_for_promotion(pass);
        return false;
    }
    if (!moved)
        return next_wave(pass, number);
    enter_stage(pass->status, WAVE_SOAKING, number);
    return true;
}

static bool soak_is_over(struct wave_progress *progress, const char *summary)
{
    struct rollout_pass *pass = progress->pass;
    const struct owner *owner = new_owner(pass);
    /* A new controller may extend the soak. The status does not show that, so that a controller
     * which is restarted after each write still makes progress. */
    int64_t planned_end = pass->status->soak_started_at + progress->wave->soak;
    int64_t end = soak_end(pass, progress->wave);
    rollout_wake_at(pass, end);
    if (pass->wall < planned_end)
        rollout_set_deadline(pass, planned_end);
    if (pass->wall < planned_end || progress->soak_held)
        return false;
    /* A Lease stays valid for a while after a crash, so only a renewal after the end of the soak
     * shows that the new version is still running. */
    bool renewed = !owner || pass->wall - (pass->input->now - owner->lease.renewed_at) >= end;
    const struct check_result *check = checks_awaited(&pass->view->checks, end);
    if (!renewed)
        rollout_set_message(pass, "Soaking",
                            "%s; waiting for %s to renew its Lease, which shows that it still runs",
                            summary, pass->spec->to);
    else if (check)
        rollout_set_message(pass, "Soaking", "%s; waiting for the check %s to be asked once more",
                            summary, check->name);
    return pass->wall >= end && renewed && !check;
}

static bool plan_soaking(struct wave_progress *progress, int64_t number)
{
    struct rollout_pass *pass = progress->pass;
    struct time_text soak = format_duration(progress->wave->soak);
    size_t waves = pass->spec->wave_count;
    AUTO_FREE char *soaking =
        format("wave %d of %zu: soaking for %s", (int)number, waves, soak.text);
    AUTO_FREE char *soaked = format("wave %d of %zu: soaked for %s", (int)number, waves, soak.text);
    wave_progress_report(progress, "Soaking", soaking);
    if (!pass->status->soak_started_at && !pass->promoted) {
        pass->status->soak_started_at = pass->wall;
        return true; /* plan again, to measure unhealthy periods against the soak */
    }
    if (!pass->promoted && !soak_is_over(progress, soaked))
        return false;
    if (!progress->wave->pause)
        return next_wave(pass, number);
    enter_stage(pass->status, WAVE_AWAITING_PROMOTION, number);
    return true;
}

static bool plan_stage(struct wave_progress *progress, enum new_owner_state owner_state,
                       int64_t number)
{
    struct rollout_pass *pass = progress->pass;
    AUTO(rollout_obstacle_free) struct rollout_obstacle obstacle = { 0 };
    if (progress->wave)
        find_obstacle(pass, &obstacle);
    rollout_set_phase(pass, PHASE_PROGRESSING);
    if (owner_state != NEW_OWNER_UP) {
        int64_t down_since = pass->status->owner_down_since;
        rollout_set_message(pass, "AwaitingNewOwner",
                            "%s is not running, or its operator has no watch open; start it",
                            pass->spec->to);
        rollout_set_deadline(pass, down_since ? down_since + pass->spec->timeout : 0);
        if (down_since)
            restart_soak(pass->status);
        return false;
    }
    if (obstacle.reason) {
        rollout_set_message(pass, obstacle.reason, "%s", obstacle.message);
        pause_for_promotion(pass);
        return false;
    }
    /* A promotion that was meant for an obstacle must not also end the stage. */
    pass->promoted &= !is_obstacle_reason(pass->status->progressing.reason);
    if (pass->status->stage != WAVE_AWAITING_PROMOTION && pause_for_check(pass))
        return false;
    if (!progress->wave) {
        const struct check_result *check = checks_awaited(&pass->view->checks, 0);
        if (check)
            rollout_set_message(pass, "AwaitingCheck", "waiting for the check %s: %s", check->name,
                                check->why);
        else
            plan_finish(progress);
        return false;
    }
    if (pass->status->stage == WAVE_SOAKING)
        return plan_soaking(progress, number);
    if (pass->status->stage != WAVE_AWAITING_PROMOTION)
        return plan_moving(progress, number);
    if (pass->promoted || !progress->wave->pause)
        return next_wave(pass, number);
    rollout_set_message(pass, "AwaitingPromotion", "wave %d of %zu is done", (int)number,
                        pass->spec->wave_count);
    pause_for_promotion(pass);
    return false;
}

/* Returns to the stage Moving if an edit of the spec has made the current wave larger. Without
 * this, resources that are added to the last wave would move without a health check. */
static void reopen_if_grown(const struct wave_progress *progress, int64_t number)
{
    struct rollout_pass *pass = progress->pass;
    const json_t *object = pass->input->object;
    bool edited = json_integer_at(object, "metadata.generation") !=
                  json_integer_at(object, "status.observedGeneration");
    if (!edited || !progress->wave ||
        !(progress->candidates.count || progress->outside_window.count) ||
        pass->counts.waves[number - 1].moved >= pass->counts.waves[number - 1].size)
        return;
    pass->status->soak_started_at = 0;
    enter_stage(pass->status, WAVE_MOVING, number);
}

/* Pauses the rollout because its health rules are invalid, which makes every result meaningless. */
static void pause_as_invalid(struct rollout_pass *pass)
{
    const struct rollout_view *view = pass->view;
    restart_soak(pass->status);
    pause_rollout(pass);
    rollout_set_message(pass, view->invalid_reason, "%s", view->invalid);
    rollout_set_degraded(pass, view->invalid_reason, view->invalid);
}

bool plan_waves(struct rollout_pass *pass)
{
    const struct rollout_spec *spec = pass->spec;
    if (pass->view->invalid) {
        pause_as_invalid(pass);
        return true;
    }
    enum new_owner_state owner_state = track_new_owner(pass);
    for (bool again = true; again; pass->promoted = false) {
        int64_t number = MIN(MAX(pass->status->wave.value, 1), (int64_t)spec->wave_count);
        enum wave_stage stage = pass->status->stage;
        enter_stage(pass->status, stage == WAVE_NONE ? WAVE_MOVING : stage, number);
        plan_drop_steps(pass->plan);
        rollout_set_deadline(pass, 0);
        AUTO(wave_progress_free)
        struct wave_progress progress = {
            .pass = pass,
            .wave =
                pass->status->stage == WAVE_FINISHING || !number ? NULL : &spec->waves[number - 1],
        };
        wave_progress_update(&progress);
        if (progress.outside_window.count || pass->view->window_closed)
            rollout_wake_at(pass, (pass->wall / MINUTE + 1) * MINUTE);

        bool failed = has_failed(&progress);
        reopen_if_grown(&progress, number);
        if (spec->paused) {
            if (failed)
                rollout_set_degraded(pass, pass->reason, pass->message);
            pause_rollout(pass);
            rollout_set_message(pass, "Paused",
                                "spec.paused is set; go on with `baton rollout resume`");
            return true;
        }
        if (failed) {
            plan_drop_steps(pass->plan);
            return false;
        }
        again = plan_stage(&progress, owner_state, number);
    }
    return true;
}
