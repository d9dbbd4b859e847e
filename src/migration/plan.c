#include "migration/plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "migration/migration.h"
#include "migration/steps.h"

#define STEPS_PER_PASS 512
#define MAX_BODIES 192 /* the limit on copy checks that are running or hold a body */
#define FIRST_OBSTACLES 10
/* Before the last live read, wait this long for a write that would show that the old operator still
 * runs. */
#define SETTLING_TIME (2 * SECOND)
/* A child whose owner was changed back is moved again at this interval, and blocks retiring for as
 * long. */
#define REVERT_PERIOD (10 * SECOND)

struct migration_pass {
    const struct pass *input;
    const struct migration_spec *spec;
    const struct migration_view *view;
    struct plan *plan;
    struct migration_jobs *jobs;
    json_t *status, *obstacles;

    size_t migrated, under_way, compared_again, waiting, stuck, obstacle_count, bodies;
    bool temporary_failure, moves_taken_back;
    const struct cached *awaited, *taken_back;
    const struct failure *failure;
};

/* Keeps only the first few obstacles by name, so that the list does not depend on a hash table's
 * order. */
static void add_obstacle(struct migration_pass *pass, const char *object, const char *reason,
                         const char *message)
{
    size_t at = 0;
    while (at < json_array_size(pass->obstacles) &&
           strcmp(json_string_at(json_array_get(pass->obstacles, at), "object"), object) < 0)
        at++;
    if (at < FIRST_OBSTACLES)
        json_array_insert_new(pass->obstacles, at,
                              json_build("{s:o,s:s,s:o}", "object", json_printable(object),
                                         "reason", reason, "message", json_printable(message)));
    json_array_remove(pass->obstacles, FIRST_OBSTACLES);
    pass->obstacle_count++;
}

/* Drops the steps from index `first` on that are in back-off. Returns false if none of them is
 * left. */
static bool keep_steps(struct migration_pass *pass, size_t first)
{
    struct plan *plan = pass->plan;
    bool kept = plan->steps.count == first;
    for (size_t i = plan->steps.count; i-- > first;) {
        struct step *step = plan->steps.items[i];
        const struct failure *failure = pass_failure(pass->input, step->name);
        if (failure && (!pass->failure || strcmp(failure->name, pass->failure->name) < 0))
            pass->failure = failure;
        if (failure && pass->input->now < failure->retry_at) {
            plan->wake_at = earlier(plan->wake_at, failure->retry_at);
            plan_drop_step(plan, step);
        } else {
            kept = true;
        }
    }
    return kept;
}

static void advance(struct migration_pass *pass, const struct assessment *assessment)
{
    const struct migration_view *view = pass->view;
    const struct copy_check *copy_check = map_get(view->copy_checks, assessment->original->key);
    size_t first = pass->plan->steps.count;
    /* Removing the hold and marking the old resource both assert that no child is left, so both
     * need the children to be known. */
    bool children_needed = view->children_unknown && assessment->stage > STAGE_CHILDREN;
    if (first < STEPS_PER_PASS && !children_needed &&
        (!assessment->taken_back || pass->moves_taken_back))
        steps_of_stage(pass->plan, pass->spec, view, assessment);
    /* A resource whose write is refused keeps its cached body, unless other resources need the
     * room. */
    if ((!keep_steps(pass, first) && pass->bodies >= MAX_BODIES) || !assessment->needs_check)
        return;
    bool takes_room = !assessment->copy_check || assessment->copy_check->body;
    bool has_room = copy_check && (copy_check->pending || copy_check->body);
    if (takes_room && !has_room && pass->bodies >= MAX_BODIES) {
        if (copy_check && copy_check->obstacle)
            vec_push(&pass->jobs->kept, (void *)assessment->original);
        return;
    }
    pass->bodies += takes_room && !has_room;
    vec_push(assessment->copy_check ? &pass->jobs->kept : &pass->jobs->copy_checks,
             (void *)assessment->original);
    if (assessment->copy_check)
        pass->plan->wake_at = earlier(pass->plan->wake_at, assessment->copy_check->retry_at);
}

/* Checks spec.newOperatorStopped: a status that is written after it was set shows that the new
 * operator is running. */
static struct new_operator follow_new_operator(struct migration_pass *pass)
{
    struct new_operator known = new_operator_by_spec(pass->spec);
    int64_t since = status_time(pass->status, "newOperatorStoppedAt");
    if (!since || json_object_size(pass->spec->hold))
        return known;
    MAP_FOREACH (const struct cached *, entry, pass->view->successors) {
        const struct successor *successor = entry->data;
        /* The time in managedFields is rounded down to a second. That must not hide a write to a
         * copy that was just made. */
        if (successor->others_wrote_at + (successor->copied_from ? SECOND : 0) > since)
            known = (struct new_operator){ .seen_at = first_by_name(known.seen_at, entry) };
    }
    return known;
}

static void assess_resources(struct migration_pass *pass)
{
    const struct migration_view *view = pass->view;
    AUTO(child_index_free) struct child_index child_index = { 0 };
    child_index_build(&child_index, view);
    struct new_operator new_operator = follow_new_operator(pass);
    MAP_FOREACH (const struct copy_check *, copy_check, view->copy_checks)
        pass->bodies += copy_check->pending || copy_check->body;
    MAP_FOREACH (const struct cached *, original, view->originals) {
        struct assessment assessment;
        assess(view, &child_index, &new_operator, original, pass->input->now, &assessment);
        enum stage stage = assessment.stage;
        bool marked = ((const struct original *)original->data)->migrated;
        pass->migrated += marked && !assessment.children->count;
        pass->compared_again += marked && stage == STAGE_CHECK;
        pass->under_way += stage < STAGE_WAIT;
        pass->waiting += stage == STAGE_WAIT;
        pass->stuck += stage == STAGE_STUCK;
        pass->temporary_failure |= same(assessment.reason, REASON_UNREADABLE);
        pass->awaited =
            first_by_name(pass->awaited, stage == STAGE_WAIT ? assessment.successor : NULL);
        pass->taken_back = first_by_name(pass->taken_back, assessment.taken_back);
        if (assessment.reason)
            add_obstacle(pass, original->key, assessment.reason, assessment.obstacle);
        advance(pass, &assessment);
    }
    MAP_FOREACH (const struct cached *, copy, view->successors) {
        if (!((const struct successor *)copy->data)->unfinished ||
            map_get(view->originals, copy->key))
            continue;
        add_obstacle(
            pass, copy->key, "OriginalDeleted",
            "the old resource was deleted before this copy was finished; check its children, "
            "then remove its holds and the annotation " COPY_UNFINISHED);
        pass->stuck++;
    }
    VEC_FOREACH (const struct cached *, child, &child_index.unclaimed) {
        AUTO_FREE char *name = child_name(child);
        add_obstacle(pass, name, "AmbiguousAdoption",
                     "several resources could adopt it; give its rule a parent");
        pass->stuck++;
    }
    VEC_FOREACH (const char *, problem, &view->unchecked)
        add_obstacle(pass, "a kind", "KindNotChecked", problem);
}

/* Tracks children whose owner was changed back to the old resource. Returns a message while that
 * blocks retiring, which the caller frees. */
static char *track_reverted_children(struct migration_pass *pass)
{
    const struct pass *input = pass->input;
    if (pass->moves_taken_back && pass->taken_back) {
        AUTO_FREE char *name = child_name(pass->taken_back);
        json_object_set_new(pass->status, "takenBack",
                            json_build("{s:o}", "child", json_printable(name)));
        status_set_time(json_object_get(pass->status, "takenBack"), "time", input->wall);
    } else if (pass->moves_taken_back) {
        json_object_del(pass->status, "takenBack");
    }
    const json_t *record = json_object_get(pass->status, "takenBack");
    plan_wake_at(pass->plan, input, status_time(record, "time") + REVERT_PERIOD);
    return record ? format("%s points at the old resource again; stop the old operator, or pause "
                           "it with holdAnnotations",
                           json_text_at(record, "child"))
                  : NULL;
}

/* True if everything has been read live since the migration reached this step. */
static bool is_verified(struct migration_pass *pass, const char *step, int64_t settling)
{
    const struct pass *input = pass->input;
    const json_t *old = json_at(input->object, "status.check");
    bool goes_on = same(json_string_at(old, "of"), step) &&
                   json_equal(json_at(input->object, "status.observedGeneration"),
                              json_at(input->object, "metadata.generation"));
    int64_t after = goes_on ? status_time(old, "after") : input->wall + settling;
    json_t *check = json_build("{s:s}", "of", step);
    status_set_time(check, "after", after);
    json_object_set_new(pass->status, "check", check);
    plan_wake_at(pass->plan, input, after);
    int64_t read_at = pass->view->read_at;
    bool verified = read_at && read_at > input->now - (input->wall - after);
    pass->jobs->read_live = !verified && read_at && input->wall >= after;
    return verified;
}

static void conclude(struct migration_pass *pass, const char *phase, const char *reason,
                     const char *message, bool degraded)
{
    const struct pass *input = pass->input;
    bool completed = same(phase, "Completed");
    if (completed)
        json_object_del(pass->status, "check");
    status_set_text(pass->status, "phase", phase);
    status_set_text(pass->status, "targetVersion", pass->spec->target_version);
    status_set_text(pass->status, "observedVersion", completed ? pass->spec->target_version : NULL);
    status_condition(pass->status, input, "Available", completed, phase,
                     completed ? message : "not everything is in place yet");
    status_condition(pass->status, input, "Progressing",
                     !completed && !same(phase, "Blocked") && !same(phase, "Paused"), reason,
                     message);
    status_condition(pass->status, input, "Degraded", degraded, degraded ? reason : "AsExpected",
                     degraded ? message : "");
}

static void conclude_with_obstacle(struct migration_pass *pass, const char *phase,
                                   const char *summary)
{
    const json_t *first = json_array_get(pass->obstacles, 0);
    AUTO_FREE char *more =
        pass->obstacle_count > 1 ? format(" (and %zu more)", pass->obstacle_count - 1) : NULL;
    AUTO_FREE char *message = format("%s; %s: %s%s", summary, json_string_at(first, "object"),
                                     json_string_at(first, "message"), or_empty(more));
    conclude(pass, phase, json_string_at(first, "reason"), message, true);
}

static void conclude_working(struct migration_pass *pass, const char *phase, const char *summary)
{
    AUTO_FREE char *message = pass->failure ? format("%s; cannot %s, and retrying: %s", summary,
                                                     pass->failure->name, pass->failure->message)
                                            : NULL;
    conclude(pass, phase, message ? "WriteRefused" : phase, message ? message : summary,
             message != NULL);
}

static void conclude_waiting(struct migration_pass *pass, const char *summary)
{
    int64_t deadline = status_time(json_object_get(pass->input->object, "status"), "deadline");
    deadline = deadline ? deadline : pass->input->wall + pass->spec->wait_timeout;
    status_set_time(pass->status, "deadline", deadline);
    plan_wake_at(pass->plan, pass->input, deadline);
    const char *why = ((const struct successor *)pass->awaited->data)->not_ready;
    bool overdue = pass->input->wall >= deadline;
    AUTO_FREE char *message = format(
        "%s; waiting for the new operator on %s: %s%s", summary, pass->awaited->key,
        why ? why : "its status is still the old operator's",
        overdue ? "; check that operator, or change spec.waitFor or spec.targetVersion" : "");
    conclude(pass, "Waiting", overdue ? "NewOperatorOverdue" : "AwaitingNewOperator", message,
             overdue);
}

static void plan_retiring(struct migration_pass *pass, const char *summary)
{
    const struct migration_view *view = pass->view;
    size_t left = view->originals->count;
    AUTO_FREE char *message = format("%s; %zu old resource%s left", summary, left, plural(left));
    MAP_FOREACH (const struct cached *, original, view->originals) {
        size_t first = pass->plan->steps.count;
        if (first < STEPS_PER_PASS)
            steps_to_retire(pass->plan, view, original);
        keep_steps(pass, first);
    }
    if (!left && !view->old_crd_terminating) {
        step_to_delete_crd(pass->plan, view);
        keep_steps(pass, 0);
    }
    conclude_working(pass, "Retiring", message);
}

static void plan_phase(struct migration_pass *pass, const char *summary)
{
    const struct migration_spec *spec = pass->spec;
    const struct migration_view *view = pass->view;
    const json_t *object = pass->input->object;
    /* Once a migration is complete, the health of the new operator no longer affects its status. */
    bool was_complete = json_string_at(object, "status.observedVersion") &&
                        json_equal(json_at(object, "status.observedGeneration"),
                                   json_at(object, "metadata.generation"));
    size_t left = view->originals->count;
    bool retires =
        left ? spec->retire != RETIRE_KEEP : view->old_kind && spec->retire == RETIRE_DEFINITION;
    AUTO_FREE char *taken_back = track_reverted_children(pass);
    bool at_rest = was_complete && !retires && pass->under_way == pass->compared_again;

    if (taken_back)
        conclude(pass, "Migrating", "ChildTakenBack", taken_back, true);
    else if (at_rest && pass->under_way)
        /* Keep the stored status: as after a controller restart, nothing new is known yet. */
        json_decref(take(&pass->plan->status));
    else if (view->children_unknown && !at_rest)
        conclude_with_obstacle(pass, "Migrating", summary);
    else if (pass->under_way)
        conclude_working(pass, "Migrating", summary);
    else if (pass->stuck || (retires && pass->obstacle_count))
        conclude_with_obstacle(
            pass, view->unchecked.count || pass->temporary_failure ? "Migrating" : "Blocked",
            summary);
    else if (pass->waiting && !at_rest)
        conclude_waiting(pass, summary);
    else if ((retires || (left && !was_complete)) &&
             !is_verified(pass, left ? "Resources" : "Definition", left ? SETTLING_TIME : 0))
        conclude(pass, "Verifying", "Verifying",
                 "reading everything again, to check that nothing points at the old kind", false);
    else if (retires)
        plan_retiring(pass, summary);
    else
        conclude(pass, "Completed", "Completed", summary, false);
}

/* Writes the counts to the status. Returns a summary, which the caller frees. */
static char *record_counts(struct migration_pass *pass)
{
    /* Old resources that have been retired or deleted by hand stay in the total. */
    size_t left = pass->view->originals->count;
    size_t total = MAX(left, (size_t)json_integer_at(pass->status, "counts.total"));
    size_t migrated = pass->migrated + total - left;
    json_object_set_new(pass->status, "counts",
                        json_build("{s:I,s:I,s:I,s:I,s:I}", "total", (json_int_t)total, "migrated",
                                   (json_int_t)migrated, "waiting", (json_int_t)pass->waiting,
                                   "retired", (json_int_t)(total - left), "obstacles",
                                   (json_int_t)pass->obstacle_count));
    if (!total)
        return format(pass->view->old_kind ? "there is no %s of %s" : "no CRD defines %s in %s",
                      pass->spec->from.kind, pass->spec->from.group);
    return format("%zu of %zu migrated", migrated, total);
}

void plan_conflict(const struct pass *input, const struct migration_spec *spec,
                   const char *conflict, struct plan *plan)
{
    struct migration_pass pass = { input, spec, .plan = plan, .status = status_begin(input) };
    plan->status = pass.status;
    json_object_del(pass.status, "check");
    json_object_del(pass.status, "deadline");
    json_object_del(pass.status, "obstacles");
    conclude(&pass, "Blocked", REASON_CONFLICT, conflict, true);
}

void plan_migration(const struct pass *input, const struct migration_spec *spec,
                    const struct migration_view *view, struct plan *plan,
                    struct migration_jobs *jobs)
{
    /* A view that is still syncing, as after a restart, gives no reason to change the status. */
    if (!spec->paused && !view->known && !view->problem)
        return;
    struct migration_pass pass = { input, spec, view, plan, jobs, .status = status_begin(input) };
    plan->status = pass.status;
    plan->independent = true;
    json_object_del(pass.status, "check");
    json_object_del(pass.status, "deadline");
    if (!spec->new_operator_stopped)
        json_object_del(pass.status, "newOperatorStoppedAt");
    else if (!status_time(pass.status, "newOperatorStoppedAt"))
        status_set_time(pass.status, "newOperatorStoppedAt", input->wall);
    if (spec->paused) {
        conclude(&pass, "Paused", "Paused", "spec.paused is set", false);
        return;
    }
    if (!view->known) {
        conclude(&pass, "Migrating", view->problem_reason, view->problem, true);
        return;
    }
    pass.obstacles = json_array();
    json_object_set_new(pass.status, "obstacles", pass.obstacles);
    pass.moves_taken_back =
        input->wall >=
        status_time(json_object_get(pass.status, "takenBack"), "time") + REVERT_PERIOD;
    assess_resources(&pass);
    AUTO_FREE char *summary = record_counts(&pass);
    plan_phase(&pass, summary);
}
