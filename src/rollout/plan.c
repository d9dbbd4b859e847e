/* A rollout's phases, and the requests that change them. */
#include "rollout/plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "rollout/rollout.h"
#include "rollout/round.h"

#define MAX_HISTORY 10

bool rollout_phase_is_final(const char *phase)
{
    return same(phase, "Completed") || same(phase, "RolledBack") || same(phase, "Halted");
}

static const json_t *last_run(const json_t *object)
{
    return json_array_get(json_at(object, "status.history"), 0);
}

/* Only other owners or a request start it anew, so applying the same manifest again does not. */
static bool starts_anew(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    const json_t *run = last_run(object);
    bool failed = same(phase, "RolledBack") || same(phase, "Halted");
    return !run || !same(json_string_at(run, "from"), json_string_at(object, "spec.from")) ||
           !same(json_string_at(run, "to"), json_string_at(object, "spec.to")) ||
           (failed && same(json_string_at(object, "status.request"), "Retry"));
}

static bool is_aborted(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    bool too_late =
        same(phase, "Completed") || same(phase, "RolledBack") || same(phase, "RollingBack");
    return same(json_string_at(object, "status.request"), "Abort") &&
           (!too_late || starts_anew(object));
}

bool rollout_is_open(const json_t *object)
{
    return !rollout_phase_is_final(json_string_at(object, "status.phase")) || starts_anew(object) ||
           is_aborted(object);
}

static bool is_running(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    return phase && !same(phase, "Pending") && !rollout_phase_is_final(phase) &&
           !starts_anew(object);
}

bool rollout_goes_after(const json_t *object, const json_t *other)
{
    if (!json_equal(json_at(object, "spec.operator"), json_at(other, "spec.operator")) ||
        !rollout_is_open(other))
        return false;
    if (is_running(object) != is_running(other))
        return is_running(other);
    return object_is_older(other, object);
}

static void forget_progress(struct round *round)
{
    static const char *const members[] = { "stage",          "soakStartedAt", "settleBy",
                                           "ownerDownSince", "ownerStops",    "acknowledged" };
    for (size_t i = 0; i < COUNT(members); i++)
        json_object_del(round->status, members[i]);
}

static void start_run(struct round *round)
{
    static const char *const members[] = { "wave",     "waves",      "counts",  "owners",
                                           "inFlight", "sickBefore", "rollback" };
    forget_progress(round);
    for (size_t i = 0; i < COUNT(members); i++)
        json_object_del(round->status, members[i]);
    json_t *history = json_ensure_array(round->status, "history");
    if (phase_is(round, "Pending"))
        json_array_remove(history, 0); /* it never began */
    json_array_insert_new(
        history, 0, json_build("{s:s,s:s}", "from", round->spec->from, "to", round->spec->to));
    json_array_remove(history, MAX_HISTORY);
    set_phase(round, "Pending");
}

/* Takes the round's reason as the run's. */
static void give_up(struct round *round, const char *phase)
{
    json_t *run = this_run(round);
    if (!json_object_get(run, "reason")) {
        status_set_text(run, "reason", round->reason);
        status_set_text(run, "message", round->message);
    }
    json_object_del(run, "finishedAt");
    forget_progress(round);
    set_phase(round, phase);
}

static void plan_halt(struct round *round)
{
    if (!call_off_moves(round))
        return;
    set_phase(round, "Halted");
    round_say(round, "Halted",
              "%zu of %zu stay with %s; return them with `baton rollout abort`, or go on with "
              "`baton rollout retry`",
              round->tally.new.resources, round->tally.total, round->spec->to);
}

static void plan_running(struct round *round)
{
    const struct tally *tally = &round->tally;
    round_count(round);
    if (!json_object_get(this_run(round), "startedAt"))
        status_set_text(this_run(round), "startedAt", format_time(round->pass->wall).text);
    if (!json_object_get(this_run(round), "reason") && !plan_waves(round))
        give_up(round, round->spec->halt ? "Progressing" : "RollingBack");

    if (phase_is(round, "RollingBack")) {
        round_deadline(round, 0);
        plan_rollback(round);
    } else if (json_object_get(this_run(round), "reason")) {
        round_deadline(round, 0);
        plan_halt(round);
    } else if (phase_is(round, "Completed")) {
        forget_progress(round);
        round_say(round, "Completed", "%s has all %zu resource%s", round->spec->to, tally->total,
                  plural(tally->total));
        if (tally->pinned)
            round_say(round, "Completed", "%s, apart from %zu pinned", round->message,
                      tally->pinned);
        status_set_text(this_run(round), "message", round->message);
    }
    if (rollout_phase_is_final(json_string_at(round->status, "phase")))
        status_set_text(this_run(round), "finishedAt", format_time(round->pass->wall).text);
}

static void set_conditions(struct round *round)
{
    const struct pass *pass = round->pass;
    json_t *status = round->status;
    const json_t *run = this_run(round);
    bool completed = phase_is(round, "Completed"), back = phase_is(round, "RolledBack");
    bool recovered = json_integer_at(status, "rollback.healthyAgain") ==
                     json_integer_at(status, "rollback.total");
    const char *phase = json_string_at(status, "phase"), *failure = json_string_at(run, "reason");
    round->plan->undoing = failure != NULL;
    status_set_text(status, "targetVersion", round->spec->to);
    status_set_text(status, "observedVersion",
                    completed ? round->spec->to
                    : back    ? round->spec->from
                              : NULL);
    status_condition(status, pass, "Available", completed || (back && recovered), phase,
                     completed || back ? round->message
                                       : "no one version has all the resources yet");
    status_condition(status, pass, "Progressing",
                     !rollout_phase_is_final(phase) && !same(phase, "Paused") &&
                         !same(phase, "Pending"),
                     round->reason, round->message);
    if (failure)
        status_condition(status, pass, "Degraded", true, failure, json_string_at(run, "message"));
    else
        status_condition(status, pass, "Degraded", round->trouble != NULL,
                         round->trouble ? round->trouble : "AsExpected", round->trouble_message);
}

/* A retry takes over what the run before it left with the new version. */
static bool has_moved_nothing(const struct round *round)
{
    const json_t *before = json_array_get(json_object_get(round->status, "history"), 1);
    return phase_is(round, "Pending") && !(same(json_string_at(before, "phase"), "Halted") &&
                                           same(json_string_at(before, "to"), round->spec->to));
}

/* False if there is nothing new to say. */
static bool plan_open(struct round *round, const char *ahead)
{
    const json_t *object = round->pass->object;
    const struct rollout_view *view = round->view;
    if (starts_anew(object))
        start_run(round);
    if (is_aborted(object) && has_moved_nothing(round)) {
        /* What has the same new owner may be another rollout's. */
        round_say(round, "Aborted", "it was aborted before it began");
        give_up(round, "RolledBack");
        return true;
    }
    if (ahead) {
        if (is_aborted(object))
            status_set_text(round->status, "request", "Abort"); /* it stands until its turn */
        else
            set_phase(round, "Pending");
        round_say(round, "AwaitingRollout",
                  "the rollout %s of this operator goes first; let it finish, or abort it", ahead);
        return true;
    }
    if (is_aborted(object)) {
        round_say(round, "Aborted", "it was aborted with `baton rollout abort`");
        give_up(round, "RollingBack");
    }
    if (view->known) {
        plan_running(round);
    } else if (view->problem) {
        round_say(round, view->problem_reason, "%s", view->problem);
        round_trouble(round, view->problem_reason, view->problem);
        /* A watch that resumes with no news does not wake anybody. */
        plan_wake_at(round->plan, round->pass, round->pass->wall + PATIENCE);
    }
    return view->known || view->problem;
}

void plan_rollout(const struct pass *pass, const struct rollout_spec *spec,
                  const struct rollout_view *view, const char *ahead, struct plan *plan)
{
    struct round round = { pass,
                           spec,
                           view,
                           plan,
                           status_begin(pass),
                           .promoted =
                               same(json_string_at(pass->object, "status.request"), "Promote") };
    plan->independent = true;
    plan->status = round.status;
    json_object_del(round.status, "request");
    if (!rollout_is_open(pass->object)) {
        /* It is history now: even a newer Baton leaves it as it is, until its spec changes. */
        const json_t *old = json_object_get(pass->object, "status");
        json_object_set(round.status, "operatorVersion", json_object_get(old, "operatorVersion"));
        json_t *condition;
        size_t index;
        json_array_foreach (json_object_get(round.status, "conditions"), index, condition)
            json_object_set(condition, "observedGeneration",
                            json_object_get(round.status, "observedGeneration"));
    } else if (plan_open(&round, ahead)) {
        set_conditions(&round);
    } else {
        json_decref(take(&plan->status));
    }
    free(round.message);
    free(round.trouble_message);
}
