/* A rollout's phases, and the requests that change them. */
#include "rollout/plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "rollout/pass.h"
#include "rollout/rollout.h"

static bool is_final(enum rollout_phase phase)
{
    return phase == PHASE_COMPLETED || phase == PHASE_ROLLED_BACK || phase == PHASE_HALTED;
}

bool rollout_phase_is_final(const char *phase)
{
    return is_final(rollout_phase_parse(phase));
}

/* What a rollout's spec and stored status ask of the controller. */
struct rollout_intent {
    bool new_run, abort;
    bool open;    /* the rollout has something left to do */
    bool running; /* the current run has begun and has not ended */
};

static struct rollout_intent intent_of(const json_t *object, const struct rollout_status *status)
{
    enum rollout_phase phase = status->phase;
    const struct rollout_run *run = &status->history[0];
    bool failed = phase == PHASE_ROLLED_BACK || phase == PHASE_HALTED;
    /* Only other owner ids or a retry start a new run. Applying the same manifest again does not.
     */
    bool new_run = !status->run_count || !same(run->from, json_string_at(object, "spec.from")) ||
                   !same(run->to, json_string_at(object, "spec.to")) ||
                   (failed && status->request == REQUEST_RETRY);
    bool too_late_to_abort =
        phase == PHASE_COMPLETED || phase == PHASE_ROLLED_BACK || phase == PHASE_ROLLING_BACK;
    bool abort = status->request == REQUEST_ABORT && (!too_late_to_abort || new_run);
    return (struct rollout_intent){
        .new_run = new_run,
        .abort = abort,
        .open = !is_final(phase) || new_run || abort,
        .running = phase != PHASE_NONE && phase != PHASE_PENDING && !is_final(phase) && !new_run,
    };
}

static struct rollout_intent read_intent(const json_t *object)
{
    AUTO(rollout_status_free) struct rollout_status status = { 0 };
    rollout_status_read(&status, object);
    return intent_of(object, &status);
}

bool rollout_is_open(const json_t *object)
{
    return read_intent(object).open;
}

bool rollout_goes_after(const json_t *object, const json_t *other)
{
    if (!json_equal(json_at(object, "spec.operator"), json_at(other, "spec.operator")))
        return false;
    struct rollout_intent others = read_intent(other);
    if (!others.open)
        return false;
    if (read_intent(object).running != others.running)
        return others.running;
    return object_is_older(other, object);
}

static void forget_wave_progress(struct rollout_status *status)
{
    status->stage = WAVE_NONE;
    status->wave_started_at = status->soak_started_at = 0;
    status->owner_down_since = status->check_unavailable_since = 0;
    status->owner_stops = (struct optional_count){ 0 };
    map_free(&status->unhealthy_periods);
    vec_free(&status->acknowledged);
}

static void start_run(struct rollout_pass *pass)
{
    struct rollout_status *status = pass->status;
    forget_wave_progress(status);
    status->wave = (struct optional_count){ 0 };
    status->counts.present = status->unhealthy_before.present = status->has_in_flight = false;
    vec_free(&status->in_flight);
    status->rollback = (struct rollback_counts){ 0 };
    /* A run that is still Pending never began, so the new run replaces it in the history. */
    if (status->phase != PHASE_PENDING || !status->run_count) {
        status->run_count = MIN(status->run_count + 1, MAX_RUNS);
        memmove(status->history + 1, status->history,
                (status->run_count - 1) * sizeof *status->history);
    }
    *current_run(pass) = (struct rollout_run){ .from = pass->spec->from, .to = pass->spec->to };
    rollout_set_phase(pass, PHASE_PENDING);
}

/* Records the pass's reason and message as the cause, unless the run has already failed. */
static void fail_run(struct rollout_pass *pass, enum rollout_phase phase)
{
    struct rollout_run *run = current_run(pass);
    if (!run->reason) {
        run->reason = pass->reason;
        run->message = rollout_status_copy(pass->status, pass->message);
    }
    run->finished_at = 0;
    forget_wave_progress(pass->status);
    rollout_set_phase(pass, phase);
}

static void plan_halt(struct rollout_pass *pass)
{
    if (!cancel_pending_moves(pass))
        return;
    rollout_set_phase(pass, PHASE_HALTED);
    rollout_set_message(pass, "Halted",
                        "%zu of %zu stay with %s; return them with `baton rollout abort`, or go on "
                        "with `baton rollout retry`",
                        pass->counts.new.resources, pass->counts.total, pass->spec->to);
}

static void complete_run(struct rollout_pass *pass)
{
    const struct member_counts *counts = &pass->counts;
    forget_wave_progress(pass->status);
    rollout_set_message(pass, "Completed", "%s has all %zu resource%s", pass->spec->to,
                        counts->total, plural(counts->total));
    if (counts->pinned)
        rollout_set_message(pass, "Completed", "%s, apart from %zu pinned", pass->message,
                            counts->pinned);
    if (counts->new.healthy < counts->new.resources)
        rollout_set_message(pass, "Completed", "%s; %zu of them not healthy now", pass->message,
                            counts->new.resources - counts->new.healthy);
    current_run(pass)->message = rollout_status_copy(pass->status, pass->message);
}

static void note_if_had_workloads(struct rollout_pass *pass, const char *key)
{
    const struct member *member = map_get(&pass->view->members, key);
    if (member && member->had_workloads)
        json_object_set_new(pass->status->had_workloads, key, json_integer(member->spec_hash));
}

static void record_had_workloads(struct rollout_pass *pass)
{
    struct rollout_status *status = pass->status;
    json_decref(status->had_workloads);
    status->had_workloads = json_object();
    VEC_FOREACH (const struct in_flight *, entry, &status->in_flight)
        note_if_had_workloads(pass, entry->resource);
    MAP_FOREACH (const struct unhealthy_periods *, periods, &status->unhealthy_periods)
        note_if_had_workloads(pass, periods->name);
}

static void plan_running(struct rollout_pass *pass)
{
    struct rollout_run *run = current_run(pass);
    int64_t this_second = pass->wall - pass->wall % SECOND;
    if (!run->started_at)
        run->started_at = this_second;
    rollout_count_members(pass);
    if (!run->reason && !plan_waves(pass))
        fail_run(pass, pass->spec->halt ? PHASE_PROGRESSING : PHASE_ROLLING_BACK);

    if (pass->status->phase == PHASE_ROLLING_BACK) {
        rollout_set_deadline(pass, 0);
        plan_rollback(pass);
    } else if (run->reason) {
        rollout_set_deadline(pass, 0);
        plan_halt(pass);
    } else if (pass->status->phase == PHASE_COMPLETED) {
        complete_run(pass);
    }
    record_had_workloads(pass);
    if (is_final(pass->status->phase))
        run->finished_at = this_second;
}

static void set_conditions(struct rollout_pass *pass)
{
    struct rollout_status *status = pass->status;
    const struct rollout_run *run = current_run(pass);
    enum rollout_phase phase = status->phase;
    bool completed = phase == PHASE_COMPLETED, rolled_back = phase == PHASE_ROLLED_BACK;
    bool recovered = status->rollback.healthy_again == status->rollback.total;
    status->target_version = pass->spec->to;
    status->observed_version = completed ? pass->spec->to : rolled_back ? pass->spec->from : NULL;
    status->available = (struct rollout_condition){
        completed || (rolled_back && recovered), rollout_phase_name(phase),
        completed || rolled_back ? pass->message : "no one version has all the resources yet"
    };
    /* OLM may not upgrade Baton while Progressing is True. A window can be closed for a week, so
     * waiting for a window does not count as progressing. */
    bool progressing = !is_final(phase) && phase != PHASE_PAUSED && phase != PHASE_PENDING &&
                       !same(pass->reason, "OutsideWindow");
    status->progressing = (struct rollout_condition){ progressing, pass->reason, pass->message };
    if (run->reason)
        status->degraded = (struct rollout_condition){ true, run->reason, run->message };
    else if (pass->degraded_reason)
        status->degraded =
            (struct rollout_condition){ true, pass->degraded_reason, pass->degraded_message };
    else
        status->degraded = (struct rollout_condition){ .reason = "AsExpected" };
}

/* The retry of a halted run inherits the resources that the halted run had moved. */
static bool has_moved_nothing(const struct rollout_pass *pass)
{
    const struct rollout_status *status = pass->status;
    const struct rollout_run *before = &status->history[1];
    bool retries_halted =
        status->run_count > 1 && before->phase == PHASE_HALTED && same(before->to, pass->spec->to);
    return status->phase == PHASE_PENDING && !retries_halted;
}

/* Returns false if the view is not ready, in which case the stored status is to stay as it is. */
static bool plan_open(struct rollout_pass *pass, struct rollout_intent intent, const char *ahead)
{
    const struct rollout_view *view = pass->view;
    if (intent.new_run)
        start_run(pass);
    if (intent.abort && has_moved_nothing(pass)) {
        /* Nothing is returned: any resource that the new version has may be another rollout's. */
        rollout_set_message(pass, "Aborted", "it was aborted before it began");
        fail_run(pass, PHASE_ROLLED_BACK);
        return true;
    }
    if (ahead) {
        if (intent.abort)
            pass->status->request = REQUEST_ABORT; /* the request waits for this rollout's turn */
        else
            rollout_set_phase(pass, PHASE_PENDING);
        rollout_set_message(
            pass, "AwaitingRollout",
            "the rollout %s of this operator goes first; let it finish, or abort it", ahead);
        return true;
    }
    if (intent.abort) {
        rollout_set_message(pass, "Aborted", "it was aborted with `baton rollout abort`");
        fail_run(pass, PHASE_ROLLING_BACK);
    }
    if (view->known) {
        plan_running(pass);
    } else if (view->problem) {
        rollout_set_message(pass, view->problem_reason, "%s", view->problem);
        rollout_set_degraded(pass, view->problem_reason, view->problem);
        /* A watch may resume without an event, and nothing else would then start a pass. */
        rollout_wake_at(pass, pass->wall + EXPLAIN_AFTER);
    }
    return view->known || view->problem;
}

void plan_rollout(const struct pass *input, const struct rollout_spec *spec,
                  const struct rollout_view *view, const char *ahead, struct plan *plan)
{
    AUTO(rollout_status_free) struct rollout_status status = { 0 };
    rollout_status_read(&status, input->object);
    struct rollout_intent intent = intent_of(input->object, &status);
    /* The other rollouts of this operator already wait for a running one. Rollouts of other
     * operators must not wait for its status write: they would see a brief unhealthy period as
     * lasting until their next pass. */
    plan->reserves_nothing = intent.running;
    plan->independent = true;
    if (!intent.open) {
        plan->status = rollout_status_write_finished(input);
        return;
    }
    struct rollout_pass pass = { .input = input,
                                 .wall = input->wall,
                                 .spec = spec,
                                 .view = view,
                                 .plan = plan,
                                 .status = &status,
                                 .promoted = status.request == REQUEST_PROMOTE };
    status.request = REQUEST_NONE;
    if (plan_open(&pass, intent, ahead)) {
        set_conditions(&pass);
        plan->undoing = current_run(&pass)->reason != NULL;
        plan->status = rollout_status_write(&status, input);
    }
    map_free(&pass.was_in_flight);
    free(pass.message);
    free(pass.degraded_message);
}
