#include "hosted/plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "hosted/history.h"
#include "hosted/survey.h"
#include "kube/edit.h"

static void survey_free(struct survey *survey)
{
    json_decref(survey->status);
    free(survey->namespace);
    buf_free(&survey->missing);
}

/* In a pass of its own: a status written first would outdate the precondition. */
static void set_finalizer(struct survey *survey, bool present)
{
    const json_t *object = survey->pass->object;
    json_t *finalizers = json_array(), *item;
    size_t index;
    json_array_foreach (json_at(object, "metadata.finalizers"), index, item)
        if (!same(json_string_value(item), HOSTED_FINALIZER))
            json_array_append(finalizers, item);
    if (present)
        json_array_append_new(finalizers, json_string(HOSTED_FINALIZER));
    char *patch =
        metadata_patch(json_build("{s:o}", "finalizers", finalizers),
                       version_number(json_string_at(object, "metadata.resourceVersion")));
    struct step *step =
        plan_patch(survey->plan, "write the finalizer", &kind_hosted_cluster,
                   json_string_at(object, "metadata.namespace"), survey->name, patch);
    step->undoing = true;
    survey_step(survey, step);
}

static bool is_recorded(const struct survey *survey)
{
    return same(json_string_at(history_newest(survey->status), "image"), survey->image);
}

/* The two are equal only when the spec's release is in place, even if another has its version. */
static void report_versions(const struct survey *survey)
{
    const json_t *newest = history_newest(survey->status);
    const struct release *wanted = survey->view->wanted.release;
    const char *observed = json_string_at(history_last_completed(survey->status), "version");
    const char *target = is_recorded(survey) ? json_string_at(newest, "version")
                         : wanted            ? wanted->version
                                             : survey->image;
    if (same(target, observed) && entry_is_partial(newest))
        observed = NULL;
    else if (same(target, observed) && !is_recorded(survey))
        target = survey->image;
    status_set_text(survey->status, "targetVersion", target);
    status_set_text(survey->status, "observedVersion", observed);
}

static void set_condition(const struct survey *survey, const char *type, bool truth,
                          const char *reason, const char *message)
{
    status_condition(survey->status, survey->pass, type, truth, reason, message);
}

static void report_available(struct survey *survey)
{
    if (!survey->view->published)
        json_object_del(survey->status, "kubeconfig");
    if (!json_at(survey->status, "kubeconfig")) {
        buf_separate(&survey->missing, "; ");
        buf_add_text(&survey->missing, "the kubeconfig is not published");
    }
    set_condition(survey, "Available", !survey->missing.size,
                  survey->missing.size ? "Unavailable" : "AsExpected", buf_text(&survey->missing));
}

static void report_degraded(const struct survey *survey)
{
    const struct refusal *refused = &survey->refused, *trouble = &survey->trouble;
    const char *reason = trouble->reason ? trouble->reason : "AsExpected";
    AUTO_FREE char *message =
        format("%s%s%s", refused->error.message,
               refused->reason && trouble->reason ? "; besides, " : "", trouble->error.message);
    set_condition(survey, "Degraded", refused->reason || trouble->reason,
                  refused->reason ? refused->reason : reason, message);
}

static void report_phase(const struct survey *survey, const char *phase, bool progressing,
                         const char *reason, const char *message)
{
    status_set_text(survey->status, "phase", phase);
    set_condition(survey, "Progressing", progressing, reason, message);
}

static void watch_deadline(struct survey *survey, int64_t began, const char *what,
                           const char *way_out)
{
    int64_t limit = json_duration_at(survey->pass->object, "spec.progressDeadline");
    status_set_time(survey->status, "deadline", began + limit);
    plan_wake_at(survey->plan, survey->pass, began + limit);
    if (survey->pass->wall >= began + limit)
        survey_note(&survey->trouble, "ProgressDeadlineExceeded", "%s for over %s; %s", what,
                    format_duration(limit).text, way_out);
}

static void report_rollout(struct survey *survey)
{
    const json_t *newest = history_newest(survey->status);
    survey_note(&survey->wait, "AwaitingComponent", "checking its components");
    AUTO_FREE char *what =
        format("rolling out %s: %s", json_text_at(newest, "version"), survey->wait.error.message);
    AUTO_FREE char *message = is_recorded(survey) || survey->refused.reason
                                  ? xstrdup(what)
                                  : format("%s; %s waits its turn", what, survey->image);
    AUTO_FREE char *way_out =
        format("look at the pods in %s, or set another release and name it in the "
               "annotation " FORCE_ANNOTATION,
               survey->namespace);
    report_phase(survey, "RollingOut", true, survey->wait.reason, message);
    watch_deadline(survey, status_time(newest, "startedTime"), what, way_out);
}

/* It does not hold the upgrade gate, which a plane that stays sick would never give back. */
static void report_repair(struct survey *survey, const char *phase)
{
    int64_t since = status_time(json_at(survey->pass->object, "status"), "repairingSince");
    int64_t began = since ? since : survey->pass->wall;
    status_set_time(survey->status, "repairingSince", began);
    AUTO_FREE char *way_out = format("look at the pods in %s", survey->namespace);
    report_phase(survey, phase, false, "Repairing", survey->wait.error.message);
    watch_deadline(survey, began, survey->wait.error.message, way_out);
}

static void report_progress(struct survey *survey)
{
    const json_t *newest = history_newest(survey->status);
    AUTO_FREE char *checking = format("fetching and checking %s", survey->image);
    AUTO_FREE char *done = format("%s is rolled out", json_text_at(newest, "version"));
    const char *at_rest = survey->missing.size ? "Unavailable" : "Completed";
    if (newest && !entry_is_partial(newest) && survey->missing.size)
        survey_note(&survey->trouble, "Unavailable", "%s", buf_text(&survey->missing));
    json_object_del(survey->status, "deadline");
    json_object_del(survey->status, "repairingSince");
    if (survey->paused)
        report_phase(survey, "Paused", false, "Paused",
                     "spec.paused stops rollouts, repairs and renewals");
    else if (entry_is_partial(newest))
        report_rollout(survey);
    else if (survey->refused.reason)
        report_phase(survey, "Blocked", false, "Blocked", survey->refused.error.message);
    else if (!is_recorded(survey))
        report_phase(survey, "Pending", true, "Checking", checking);
    else if (survey->wait.reason)
        report_repair(survey, at_rest);
    else
        report_phase(survey, at_rest, false, "RolledOut", done);
}

/* The status that it had stands, but must not pass for that of a new spec. */
static void report_blind(struct survey *survey)
{
    survey_note(&survey->trouble, "CannotWatch", "%s", survey->view->problem);
    if (!is_recorded(survey) && !entry_is_partial(history_newest(survey->status)))
        report_phase(survey, "Pending", false, "CannotWatch", survey->view->problem);
}

static void follow_newest(struct survey *survey)
{
    const json_t *newest = history_newest(survey->status);
    AUTO_FREE char *pinned = entry_pinned(newest);
    if (!pinned) {
        buf_add_text(&survey->missing, "the control plane has not been rolled out yet");
        return;
    }
    if (image_is_allowed(survey, pinned, &survey->trouble))
        survey->jobs->running = xstrdup(pinned);
    bool ready = ground_namespace(survey) && ground_secrets(survey);
    if (ready)
        ground_publish(survey);
    if (plane_follow(survey, pinned, ready) && entry_is_partial(newest))
        history_complete(survey->status, survey->pass->wall);
}

/* What was planned and found so far is of the release before. */
static void begin_release(struct survey *survey)
{
    history_begin(survey->status, survey->image, survey->view->wanted.release, survey->pass->wall);
    AUTO_FREE char *pinned = entry_pinned(history_newest(survey->status));
    plan_drop_steps(survey->plan);
    json_object_del(survey->status, "components");
    survey->wait = survey->trouble = (struct refusal){ 0 };
    plane_assign(survey, pinned);
}

static void keep_only_bookkeeping(struct plan *plan)
{
    for (size_t i = plan->steps.count; i-- > 0;)
        if (!((struct step *)plan->steps.items[i])->undoing)
            plan_drop_step(plan, plan->steps.items[i]);
}

static void reconcile(struct survey *survey)
{
    follow_newest(survey);
    if (release_may_begin(survey))
        begin_release(survey);
    if (survey->paused)
        keep_only_bookkeeping(survey->plan);
    status_set_text(survey->status, "namespace", survey->view->namespace ? survey->namespace : "");
    report_available(survey);
    report_progress(survey);
}

/* A new leader has to pull and check everything again. Meanwhile the status that it found is better
 * than its own, unless it has news. */
static bool knows_less(const struct survey *survey)
{
    static const char *const facts[] = { "observedGeneration", "version", "repairs" };
    const json_t *old = json_at(survey->pass->object, "status");
    for (size_t i = 0; i < COUNT(facts); i++) {
        const json_t *before = json_at(old, facts[i]), *after = json_at(survey->status, facts[i]);
        if (before != after && !json_equal(before, after))
            return false;
    }
    return survey->jobs->awaited && json_equal(status_find_condition(old, "Available"),
                                               status_find_condition(survey->status, "Available"));
}

static bool take_down(struct survey *survey)
{
    if (ground_clear(survey))
        return true;
    survey->plan->undoing = true;
    set_condition(survey, "Available", false, "Deleting", "the cluster is being deleted");
    report_phase(survey, "Deleting", true, "Deleting", survey->wait.error.message);
    watch_deadline(survey,
                   status_time(json_at(survey->pass->object, "metadata"), "deletionTimestamp"),
                   survey->wait.error.message,
                   "removing the finalizer " HOSTED_FINALIZER " leaves the rest behind");
    return false;
}

void plan_hosted(const struct pass *pass, const struct hosted_view *view, struct hosted_jobs *jobs,
                 struct plan *plan)
{
    const json_t *object = pass->object;
    AUTO(survey_free)
    struct survey survey = { pass,
                             view,
                             jobs,
                             plan,
                             status_begin(pass),
                             json_string_at(object, "metadata.name"),
                             json_string_at(object, "metadata.uid"),
                             json_text_at(object, "spec.release.image"),
                             plane_namespace(object),
                             .paused = json_is_true(json_at(object, "spec.paused")) };
    bool deleting = json_at(object, "metadata.deletionTimestamp") != NULL;
    bool held = json_array_has(json_at(object, "metadata.finalizers"), HOSTED_FINALIZER);
    if ((deleting && !held) || (!view->listed && !view->problem))
        return;
    plan->independent = true;
    if (view->problem) {
        report_blind(&survey);
    } else if (held && !deleting) {
        reconcile(&survey);
        if (knows_less(&survey))
            return;
    } else if (!held || take_down(&survey)) {
        set_finalizer(&survey, !held);
        if (!survey.trouble.reason)
            return;
    }
    report_versions(&survey);
    report_degraded(&survey);
    plan->status = take(&survey.status);
}
