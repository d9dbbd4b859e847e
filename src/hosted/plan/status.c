/* Turns the findings of a pass into the HostedCluster's phase, versions and conditions. */
#include "base/duration.h"
#include "base/text.h"
#include "hosted/plan/history.h"
#include "hosted/plan/pass.h"

static bool spec_is_in_history(const struct hosted_pass *pass)
{
    return same(json_string_at(history_newest(pass->status), "image"), pass->image);
}

/* targetVersion equals observedVersion only when the spec's release is rolled out, even if the
 * previous release has the same version. */
void report_versions(const struct hosted_pass *pass)
{
    const json_t *newest = history_newest(pass->status);
    const struct release *wanted = pass->view->wanted.release;
    const char *observed = json_string_at(history_last_completed(pass->status), "version");
    const char *target = spec_is_in_history(pass) ? json_string_at(newest, "version")
                         : wanted                 ? wanted->version
                                                  : pass->image;
    if (json_at(pass->status, "restore") || (same(target, observed) && entry_is_partial(newest)))
        observed = NULL;
    else if (same(target, observed) && !spec_is_in_history(pass))
        target = pass->image;
    status_set_text(pass->status, "targetVersion", target);
    status_set_text(pass->status, "observedVersion", observed);
}

static void set_condition(const struct hosted_pass *pass, const char *type, bool truth,
                          const char *reason, const char *message)
{
    status_condition(pass->status, pass->input, type, truth, reason, message);
}

void report_available(struct hosted_pass *pass)
{
    if (pass->stopped.reason) {
        buf_separate(&pass->missing, "; ");
        buf_printf(&pass->missing, "Baton has stopped reconciling the control plane (%s)",
                   pass->stopped.reason);
    }
    if (!pass->view->published)
        json_object_del(pass->status, "kubeconfig");
    if (!json_at(pass->status, "kubeconfig")) {
        buf_separate(&pass->missing, "; ");
        buf_add_text(&pass->missing, "the kubeconfig is not published");
    }
    set_condition(pass, "Available", !pass->missing.size,
                  pass->missing.size ? "Unavailable" : "AsExpected", buf_text(&pass->missing));
}

void report_degraded(const struct hosted_pass *pass)
{
    const struct refusal *refused = pass->stopped.reason ? &pass->stopped : &pass->refused,
                         *problem = &pass->problem;
    const char *reason = problem->reason ? problem->reason : "AsExpected";
    AUTO_FREE char *message =
        format("%s%s%s", refused->error.message,
               refused->reason && problem->reason ? "; besides, " : "", problem->error.message);
    set_condition(pass, "Degraded", refused->reason || problem->reason,
                  refused->reason ? refused->reason : reason, message);
}

static void report_phase(const struct hosted_pass *pass, const char *phase, bool progressing,
                         const char *reason, const char *message)
{
    status_set_text(pass->status, "phase", phase);
    set_condition(pass, "Progressing", progressing, reason, message);
}

static void watch_deadline(struct hosted_pass *pass, int64_t began, const char *what,
                           const char *fix)
{
    int64_t limit = json_duration_at(pass->input->object, "spec.progressDeadline");
    status_set_time(pass->status, "deadline", began + limit);
    plan_wake_at(pass->plan, pass->input, began + limit);
    if (pass->input->wall >= began + limit)
        note_first(&pass->problem, "ProgressDeadlineExceeded", "%s for over %s; %s", what,
                   format_duration(limit).text, fix);
}

static void report_rollout(struct hosted_pass *pass)
{
    const json_t *newest = history_newest(pass->status);
    note_first(&pass->wait, "AwaitingComponent", "checking the components");
    AUTO_FREE char *what =
        format("rolling out %s: %s", json_text_at(newest, "version"), pass->wait.error.message);
    AUTO_FREE char *message = spec_is_in_history(pass) || pass->refused.reason
                                  ? xstrdup(what)
                                  : format("%s; %s waits its turn", what, pass->image);
    AUTO_FREE char *fix =
        format("look at the pods in %s, or set another release and name it in the "
               "annotation " FORCE_ANNOTATION,
               pass->namespace);
    report_phase(pass, "RollingOut", true, pass->wait.reason, message);
    watch_deadline(pass, status_time(newest, "startedTime"), what, fix);
}

/* A repair leaves Progressing False. Otherwise a plane that stays unhealthy would keep the upgrade
 * gate closed for ever. */
static void report_repair(struct hosted_pass *pass, const char *phase)
{
    int64_t since = status_time(json_at(pass->input->object, "status"), "repairingSince");
    int64_t began = since ? since : pass->input->wall;
    status_set_time(pass->status, "repairingSince", began);
    AUTO_FREE char *fix = format("look at the pods in %s", pass->namespace);
    report_phase(pass, phase, false, "Repairing", pass->wait.error.message);
    watch_deadline(pass, began, pass->wait.error.message, fix);
}

static void report_restore(struct hosted_pass *pass)
{
    const json_t *restore = json_at(pass->status, "restore");
    note_first(&pass->etcd_wait, "Restoring", "%s",
               pass->stopped.reason ? pass->stopped.error.message : "preparing the next step");
    bool failed = same(pass->etcd_wait.reason, RESTORE_FAILED),
         final = data_is_partly_restored(pass);
    AUTO_FREE char *what = format("restoring the snapshot %s: %s",
                                  json_text_at(restore, "snapshot"), pass->etcd_wait.error.message);
    AUTO_FREE char *fix = final ? format("look at the pods in %s, or run `baton hosted restore` "
                                         "to begin again",
                                         pass->namespace)
                                : format("`baton hosted restore %s --cancel` ends it", pass->name);
    if (failed) {
        pass->stopped = (struct refusal){ 0 };
        note_first(&pass->refused, RESTORE_FAILED, "%s; %s", what, fix);
    }
    report_phase(pass, "Restoring", !failed, pass->etcd_wait.reason, what);
    watch_deadline(pass, status_time(restore, "requestedAt"), what, fix);
}

/* A snapshot for a release delays that release. One on request leaves the phase as it is. */
static void report_snapshot(struct hosted_pass *pass, const char *idle_phase)
{
    const json_t *taking = json_at(pass->status, "snapshotting");
    AUTO_FREE char *what = format("taking a snapshot of etcd: %s", pass->etcd_wait.error.message);
    bool for_release = json_at(taking, "before") != NULL;
    AUTO_FREE char *loss = for_release ? snapshot_loss(pass) : NULL;
    AUTO_FREE char *fix =
        format("look at the pods and volume claims in %s%s%s", pass->namespace,
               loss ? ". To go on without one, annotate " LOSS_ANNOTATION "=" : "", or_empty(loss));
    report_phase(pass, for_release ? "Pending" : idle_phase, for_release, "Snapshotting", what);
    watch_deadline(pass, status_time(taking, "time"), what, fix);
}

void report_progress(struct hosted_pass *pass)
{
    const json_t *newest = history_newest(pass->status);
    AUTO_FREE char *checking = format("fetching and checking %s", pass->image);
    AUTO_FREE char *done = format("%s is rolled out", json_text_at(newest, "version"));
    const char *idle_phase = pass->missing.size ? "Unavailable" : "Completed";
    if (newest && !entry_is_partial(newest) && pass->missing.size && !pass->stopped.reason)
        note_first(&pass->problem, "Unavailable", "%s", buf_text(&pass->missing));
    if (same(pass->etcd_wait.reason, SNAPSHOT_FAILED) &&
        !same(pass->refused.reason, SNAPSHOT_FAILED))
        pass->problem = pass->etcd_wait;
    json_object_del(pass->status, "deadline");
    json_object_del(pass->status, "repairingSince");
    if (pass->paused)
        report_phase(pass, "Paused", false, "Paused",
                     "spec.paused stops rollouts, repairs and renewals");
    else if (json_at(pass->status, "restore"))
        report_restore(pass);
    else if (pass->stopped.reason)
        report_phase(pass, "Blocked", false, "Blocked", pass->stopped.error.message);
    else if (entry_is_partial(newest))
        report_rollout(pass);
    else if (pass->refused.reason)
        report_phase(pass, "Blocked", false, "Blocked", pass->refused.error.message);
    else if (pass->etcd_wait.reason)
        report_snapshot(pass, idle_phase);
    else if (!spec_is_in_history(pass))
        report_phase(pass, "Pending", true, "Checking", checking);
    else if (pass->wait.reason)
        report_repair(pass, idle_phase);
    else
        report_phase(pass, idle_phase, false, "RolledOut", done);
}

/* While a watch is failing, the stored status is kept. But if the spec names a new release, the
 * phase becomes Pending, so that the old result is not mistaken for the new release's. */
void report_watch_failure(struct hosted_pass *pass)
{
    note_first(&pass->problem, "CannotWatch", "%s", pass->view->problem);
    if (!spec_is_in_history(pass) && !entry_is_partial(history_newest(pass->status)))
        report_phase(pass, "Pending", false, "CannotWatch", pass->view->problem);
}

void report_deletion(struct hosted_pass *pass)
{
    set_condition(pass, "Available", false, "Deleting", "the cluster is being deleted");
    report_phase(pass, "Deleting", true, "Deleting", pass->wait.error.message);
    watch_deadline(pass, status_time(json_at(pass->input->object, "metadata"), "deletionTimestamp"),
                   pass->wait.error.message,
                   "removing the finalizer " HOSTED_FINALIZER " leaves the rest behind");
}
