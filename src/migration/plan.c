#include "migration/plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "migration/steps.h"

#define STEPS_PER_PASS 512
#define MAX_BODIES 192 /* studies that are under way, or hold a body */
#define FIRST_OBSTACLES 10
/* An old operator that still runs gets this long to show itself before the last live read. */
#define SETTLING_TIME (2 * SECOND)
/* A child that was taken back is moved again this often, and counts against retiring for as long.
 */
#define TAKE_BACK_PERIOD (10 * SECOND)

struct round {
    const struct pass *pass;
    const struct migration_spec *spec;
    const struct migration_view *view;
    struct plan *plan;
    struct migration_jobs *jobs;
    json_t *status, *obstacles;

    size_t migrated, under_way, compared_again, waiting, stuck, obstacle_count, bodies;
    bool passing_trouble, moves_taken_back;
    const struct cached *awaited, *taken_back;
    const struct failure *failure;
};

/* The first few by name, so that the list does not change with the order of a hash table. */
static void add_obstacle(struct round *round, const char *object, const char *reason,
                         const char *message)
{
    size_t at = 0;
    while (at < json_array_size(round->obstacles) &&
           strcmp(json_string_at(json_array_get(round->obstacles, at), "object"), object) < 0)
        at++;
    if (at < FIRST_OBSTACLES)
        json_array_insert_new(round->obstacles, at,
                              json_build("{s:o,s:s,s:o}", "object", json_printable(object),
                                         "reason", reason, "message", json_printable(message)));
    json_array_remove(round->obstacles, FIRST_OBSTACLES);
    round->obstacle_count++;
}

/* Drops those steps from `first` on that are backing off. False if that leaves none of them. */
static bool keep_steps(struct round *round, size_t first)
{
    struct plan *plan = round->plan;
    bool kept = plan->steps.count == first;
    for (size_t i = plan->steps.count; i-- > first;) {
        struct step *step = plan->steps.items[i];
        const struct failure *failure = pass_failure(round->pass, step->name);
        if (failure && (!round->failure || strcmp(failure->name, round->failure->name) < 0))
            round->failure = failure;
        if (failure && round->pass->now < failure->retry_at) {
            plan->wake_at = earlier(plan->wake_at, failure->retry_at);
            plan_drop_step(plan, step);
        } else {
            kept = true;
        }
    }
    return kept;
}

static void advance(struct round *round, const struct assessment *assessment)
{
    const struct migration_view *view = round->view;
    const struct study *study = map_get(view->studies, assessment->original->key);
    size_t first = round->plan->steps.count;
    /* Lifting the hold and marking both say that no child is left. */
    bool blind = view->children_unknown && assessment->stage > STAGE_CHILDREN;
    if (first < STEPS_PER_PASS && !blind && (!assessment->taken_back || round->moves_taken_back))
        steps_of_stage(round->plan, round->spec, view, assessment);
    /* One whose write is refused keeps its body, unless others need the room. */
    if ((!keep_steps(round, first) && round->bodies >= MAX_BODIES) || !assessment->needs_study)
        return;
    bool takes_room = !assessment->study || assessment->study->body;
    bool has_room = study && (study->pending || study->body);
    if (takes_room && !has_room && round->bodies >= MAX_BODIES) {
        if (study && study->obstacle)
            vec_push(&round->jobs->kept, (void *)assessment->original);
        return;
    }
    round->bodies += takes_room && !has_room;
    vec_push(assessment->study ? &round->jobs->kept : &round->jobs->studies,
             (void *)assessment->original);
    if (assessment->study)
        round->plan->wake_at = earlier(round->plan->wake_at, assessment->study->retry_at);
}

static void survey(struct round *round)
{
    const struct migration_view *view = round->view;
    AUTO(families_free) struct families families = { 0 };
    families_gather(&families, view);
    MAP_FOREACH (const struct study *, study, view->studies)
        round->bodies += study->pending || study->body;
    MAP_FOREACH (const struct cached *, original, view->originals) {
        struct assessment assessment;
        assess(view, &families, original, round->pass->now, &assessment);
        enum stage stage = assessment.stage;
        bool marked = ((const struct original *)original->data)->migrated;
        round->migrated += marked && !assessment.children->count;
        round->compared_again += marked && stage == STAGE_STUDY;
        round->under_way += stage < STAGE_WAIT;
        round->waiting += stage == STAGE_WAIT;
        round->stuck += stage == STAGE_STUCK;
        round->passing_trouble |= same(assessment.reason, REASON_UNREADABLE);
        round->awaited = lesser(round->awaited, stage == STAGE_WAIT ? assessment.successor : NULL);
        round->taken_back = lesser(round->taken_back, assessment.taken_back);
        if (assessment.reason)
            add_obstacle(round, original->key, assessment.reason, assessment.obstacle);
        advance(round, &assessment);
    }
    MAP_FOREACH (const struct cached *, copy, view->successors) {
        if (!((const struct successor *)copy->data)->unfinished ||
            map_get(view->originals, copy->key))
            continue;
        add_obstacle(
            round, copy->key, "OriginalDeleted",
            "the old resource was deleted before this copy was finished; check its children, "
            "then remove its holds and the annotation " COPY_UNFINISHED);
        round->stuck++;
    }
    VEC_FOREACH (const struct cached *, child, &families.unclaimed) {
        AUTO_FREE char *name = child_name(child);
        add_obstacle(round, name, "AmbiguousAdoption",
                     "several resources could adopt it; give its rule a parent");
        round->stuck++;
    }
    VEC_FOREACH (const char *, problem, &view->unchecked)
        add_obstacle(round, "a kind", "KindNotChecked", problem);
}

/* Returns the message while one counts, to be freed. */
static char *follow_taking_back(struct round *round)
{
    const struct pass *pass = round->pass;
    if (round->moves_taken_back && round->taken_back) {
        AUTO_FREE char *name = child_name(round->taken_back);
        json_object_set_new(round->status, "takenBack",
                            json_build("{s:o}", "child", json_printable(name)));
        status_set_time(json_object_get(round->status, "takenBack"), "time", pass->wall);
    } else if (round->moves_taken_back) {
        json_object_del(round->status, "takenBack");
    }
    const json_t *record = json_object_get(round->status, "takenBack");
    plan_wake_at(round->plan, pass, status_time(record, "time") + TAKE_BACK_PERIOD);
    return record ? format("%s points at the old resource again; stop the old operator, or pause "
                           "it with holdAnnotations",
                           json_text_at(record, "child"))
                  : NULL;
}

/* Whether all has been read live since this step was reached. */
static bool is_verified(struct round *round, const char *step, int64_t settling)
{
    const struct pass *pass = round->pass;
    const json_t *old = json_at(pass->object, "status.check");
    bool goes_on = same(json_string_at(old, "of"), step) &&
                   json_equal(json_at(pass->object, "status.observedGeneration"),
                              json_at(pass->object, "metadata.generation"));
    int64_t after = goes_on ? status_time(old, "after") : pass->wall + settling;
    json_t *check = json_build("{s:s}", "of", step);
    status_set_time(check, "after", after);
    json_object_set_new(round->status, "check", check);
    plan_wake_at(round->plan, pass, after);
    int64_t read_at = round->view->read_at;
    bool verified = read_at && read_at > pass->now - (pass->wall - after);
    round->jobs->read_live = !verified && read_at && pass->wall >= after;
    return verified;
}

static void conclude(struct round *round, const char *phase, const char *reason,
                     const char *message, bool degraded)
{
    const struct pass *pass = round->pass;
    bool completed = same(phase, "Completed");
    if (completed)
        json_object_del(round->status, "check");
    status_set_text(round->status, "phase", phase);
    status_set_text(round->status, "targetVersion", round->spec->target_version);
    status_set_text(round->status, "observedVersion",
                    completed ? round->spec->target_version : NULL);
    status_condition(round->status, pass, "Available", completed, phase,
                     completed ? message : "not everything is in place yet");
    status_condition(round->status, pass, "Progressing",
                     !completed && !same(phase, "Blocked") && !same(phase, "Paused"), reason,
                     message);
    status_condition(round->status, pass, "Degraded", degraded, degraded ? reason : "AsExpected",
                     degraded ? message : "");
}

static void conclude_with_obstacle(struct round *round, const char *phase, const char *summary)
{
    const json_t *first = json_array_get(round->obstacles, 0);
    AUTO_FREE char *more =
        round->obstacle_count > 1 ? format(" (and %zu more)", round->obstacle_count - 1) : NULL;
    AUTO_FREE char *message = format("%s; %s: %s%s", summary, json_string_at(first, "object"),
                                     json_string_at(first, "message"), or_empty(more));
    conclude(round, phase, json_string_at(first, "reason"), message, true);
}

static void conclude_working(struct round *round, const char *phase, const char *summary)
{
    AUTO_FREE char *message = round->failure ? format("%s; cannot %s, and trying on: %s", summary,
                                                      round->failure->name, round->failure->message)
                                             : NULL;
    conclude(round, phase, message ? "WriteRefused" : phase, message ? message : summary,
             message != NULL);
}

static void conclude_waiting(struct round *round, const char *summary)
{
    int64_t deadline = status_time(json_object_get(round->pass->object, "status"), "deadline");
    deadline = deadline ? deadline : round->pass->wall + round->spec->wait_timeout;
    status_set_time(round->status, "deadline", deadline);
    plan_wake_at(round->plan, round->pass, deadline);
    const char *why = ((const struct successor *)round->awaited->data)->not_ready;
    bool overdue = round->pass->wall >= deadline;
    AUTO_FREE char *message = format(
        "%s; waiting for the new operator on %s: %s%s", summary, round->awaited->key,
        why ? why : "it has no observedVersion of the new operator's",
        overdue ? "; check that operator, or change spec.waitFor or spec.targetVersion" : "");
    conclude(round, "Waiting", overdue ? "NewOperatorOverdue" : "AwaitingNewOperator", message,
             overdue);
}

static void plan_retiring(struct round *round, const char *summary)
{
    const struct migration_view *view = round->view;
    size_t left = view->originals->count;
    AUTO_FREE char *message = format("%s; %zu old resource%s left", summary, left, plural(left));
    MAP_FOREACH (const struct cached *, original, view->originals) {
        size_t first = round->plan->steps.count;
        if (first < STEPS_PER_PASS)
            steps_to_retire(round->plan, view, original);
        keep_steps(round, first);
    }
    if (!left && !view->old_crd_terminating) {
        step_to_delete_crd(round->plan, view);
        keep_steps(round, 0);
    }
    conclude_working(round, "Retiring", message);
}

static void plan_phase(struct round *round, const char *summary)
{
    const struct migration_spec *spec = round->spec;
    const struct migration_view *view = round->view;
    const json_t *object = round->pass->object;
    /* Once it is complete, how the new operator fares is no longer a migration's business. */
    bool was_complete = json_string_at(object, "status.observedVersion") &&
                        json_equal(json_at(object, "status.observedGeneration"),
                                   json_at(object, "metadata.generation"));
    size_t left = view->originals->count;
    bool retires =
        left ? spec->retire != RETIRE_KEEP : view->old_kind && spec->retire == RETIRE_DEFINITION;
    AUTO_FREE char *taken_back = follow_taking_back(round);
    bool at_rest = was_complete && !retires && round->under_way == round->compared_again;

    if (taken_back)
        conclude(round, "Migrating", "ChildTakenBack", taken_back, true);
    else if (at_rest && round->under_way)
        json_decref(take(&round->plan->status)); /* as after a restart: nothing is new yet */
    else if (view->children_unknown && !at_rest)
        conclude_with_obstacle(round, "Migrating", summary);
    else if (round->under_way)
        conclude_working(round, "Migrating", summary);
    else if (round->stuck || (retires && round->obstacle_count))
        conclude_with_obstacle(
            round, view->unchecked.count || round->passing_trouble ? "Migrating" : "Blocked",
            summary);
    else if (round->waiting && !at_rest)
        conclude_waiting(round, summary);
    else if ((retires || (left && !was_complete)) &&
             !is_verified(round, left ? "Resources" : "Definition", left ? SETTLING_TIME : 0))
        conclude(round, "Verifying", "Verifying",
                 "reading everything afresh, to see that nothing points at the old kind", false);
    else if (retires)
        plan_retiring(round, summary);
    else
        conclude(round, "Completed", "Completed", summary, false);
}

/* Returns the summary, to be freed. */
static char *record_counts(struct round *round)
{
    /* Those that have gone, retired or deleted by hand, stay in the total. */
    size_t left = round->view->originals->count;
    size_t total = MAX(left, (size_t)json_integer_at(round->status, "counts.total"));
    size_t migrated = round->migrated + total - left;
    json_object_set_new(round->status, "counts",
                        json_build("{s:I,s:I,s:I,s:I,s:I}", "total", (json_int_t)total, "migrated",
                                   (json_int_t)migrated, "waiting", (json_int_t)round->waiting,
                                   "retired", (json_int_t)(total - left), "obstacles",
                                   (json_int_t)round->obstacle_count));
    if (!total)
        return format(round->view->old_kind ? "there is no %s of %s" : "no CRD defines %s in %s",
                      round->spec->from.kind, round->spec->from.group);
    return format("%zu of %zu migrated", migrated, total);
}

void plan_migration(const struct pass *pass, const struct migration_spec *spec,
                    const struct migration_view *view, struct plan *plan,
                    struct migration_jobs *jobs)
{
    /* A view that is only catching up, as after a restart, says nothing new. */
    if (!spec->paused && !view->known && !view->problem)
        return;
    struct round round = { pass, spec, view, plan, jobs, .status = status_begin(pass) };
    plan->status = round.status;
    plan->independent = true;
    json_object_del(round.status, "check");
    json_object_del(round.status, "deadline");
    if (spec->paused) {
        conclude(&round, "Paused", "Paused", "spec.paused is set", false);
        return;
    }
    if (!view->known) {
        conclude(&round, "Migrating", view->problem_reason, view->problem, true);
        return;
    }
    round.obstacles = json_array();
    json_object_set_new(round.status, "obstacles", round.obstacles);
    round.moves_taken_back =
        pass->wall >=
        status_time(json_object_get(round.status, "takenBack"), "time") + TAKE_BACK_PERIOD;
    survey(&round);
    AUTO_FREE char *summary = record_counts(&round);
    plan_phase(&round, summary);
}
