#include "hosted/plan/plan.h"

#include "base/text.h"
#include "hosted/plan/history.h"
#include "hosted/plan/pass.h"
#include "kube/object/edit.h"

static void hosted_pass_free(struct hosted_pass *pass)
{
    json_decref(pass->status);
    free(pass->namespace);
    free(pass->own_job);
    buf_free(&pass->missing);
}

/* Adds or removes the finalizer. This needs a pass that writes no status, because a status write
 * would change the resourceVersion that the patch requires. */
static void set_finalizer(struct hosted_pass *pass, bool present)
{
    const json_t *object = pass->input->object;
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
    struct step *step = plan_patch(pass->plan, "write the finalizer", &kind_hosted_cluster,
                                   json_string_at(object, "metadata.namespace"), pass->name, patch);
    step->undoing = true;
    note_step_failure(pass, step);
}

static void reconcile_newest_release(struct hosted_pass *pass)
{
    const json_t *newest = history_newest(pass->status);
    AUTO_FREE char *pinned = entry_pinned(newest);
    if (!pinned) {
        buf_add_text(&pass->missing, "the control plane has not been rolled out yet");
        return;
    }
    if (image_is_allowed(pass, pinned, &pass->problem))
        pass->jobs->running = xstrdup(pinned);
    if (restore_has_stopped_plane(pass)) {
        buf_add_text(&pass->missing, "the control plane is stopped for a restore");
        json_object_del(pass->status, "components");
        return;
    }
    bool ready = ensure_namespace(pass) && volumes_are_intact(pass) && ensure_secrets(pass);
    if (ready)
        publish_kubeconfig(pass);
    if (plane_reconcile(pass, pinned, ready) && entry_is_partial(newest))
        history_complete(pass->status, pass->input->wall);
}

/* Starts the wanted release. The steps and findings of this pass so far belong to the previous
 * release, so they are dropped. */
static void begin_release(struct hosted_pass *pass, const char *image)
{
    history_begin(pass->status, image, pass->view->wanted.release, pass->input->wall);
    AUTO_FREE char *pinned = entry_pinned(history_newest(pass->status));
    plan_drop_steps(pass->plan);
    json_object_del(pass->status, "components");
    pass->wait = pass->problem = (struct refusal){ 0 };
    plane_assign(pass, pinned);
}

static void finish_restore(struct hosted_pass *pass)
{
    const json_t *restore = json_at(pass->status, "restore");
    const char *snapshot = json_text_at(restore, "snapshot");
    begin_release(pass, json_text_at(snapshot_find(pass->status, snapshot), "image"));
    json_t *entry = history_newest(pass->status);
    status_set_text(entry, "restoredFrom", snapshot);
    status_set_text(entry, "restoreRequestedAt", json_string_at(restore, "requestedAt"));
    json_object_del(pass->status, "restore");
}

static void keep_only_bookkeeping(struct plan *plan)
{
    for (size_t i = plan->steps.count; i-- > 0;)
        if (!((struct step *)plan->steps.items[i])->undoing)
            plan_drop_step(plan, plan->steps.items[i]);
}

/* Drops the parts of the status that do not describe this plane. A status restored from a backup
 * may be older than the plane, or belong to another plane. Following its history would run an old
 * release on newer data without any check. */
static void drop_foreign_status(struct hosted_pass *pass)
{
    const char *recorded = json_string_at(pass->status, "namespace");
    const char *last = namespace_version(pass);
    if (recorded && !same(recorded, pass->namespace))
        json_object_del(pass->status, "volumes");
    if (namespace_is_inherited(pass) && last &&
        !same(last, json_string_at(history_newest(pass->status), "version")))
        json_object_del(pass->status, "version");
    if (!same(json_string_at(pass->status, "restore.clusterUID"), pass->uid))
        json_object_del(pass->status, "restore");
    snapshots_adopt(pass);
}

static void reconcile(struct hosted_pass *pass)
{
    const struct placement *placement = &pass->view->placement;
    pass->stopped = placement->obstacle;
    if (pass->stopped.reason || !network_is_usable(pass)) {
        report_available(pass);
        report_progress(pass);
        return;
    }
    drop_foreign_status(pass);
    reconcile_newest_release(pass);
    if (json_at(pass->status, "restore")) {
        if (restore_reconcile(pass))
            finish_restore(pass);
    } else if (data_is_partly_restored(pass)) {
        note_first(&pass->stopped, "RestoreUnfinished",
                   "a restore has replaced only a part of etcd's data, so the plane stays stopped; "
                   "run `baton hosted restore %s --snapshot NAME`",
                   pass->name);
    } else if (release_may_begin(pass)) {
        begin_release(pass, pass->image);
    } else {
        snapshots_reconcile(pass);
    }
    delete_unwanted_own_jobs(pass);
    if (pass->paused)
        keep_only_bookkeeping(pass->plan);
    status_set_text(pass->status, "namespace", pass->view->namespace ? pass->namespace : "");
    report_available(pass);
    report_progress(pass);
    if (placement->ambiguity.reason)
        note_first(&pass->problem, placement->ambiguity.reason, "%s",
                   placement->ambiguity.error.message);
}

/* True if this pass's status should not be written. A new leader must pull and check everything
 * again. While it waits for those results, the stored status is more complete than its own, unless
 * one of the main fields has changed. */
static bool should_keep_stored_status(const struct hosted_pass *pass)
{
    static const char *const facts[] = { "observedGeneration", "version",   "repairs", "namespace",
                                         "snapshotting",       "snapshots", "restore" };
    const json_t *old = json_at(pass->input->object, "status");
    for (size_t i = 0; i < COUNT(facts); i++) {
        const json_t *before = json_at(old, facts[i]), *after = json_at(pass->status, facts[i]);
        if (before != after && !json_equal(before, after))
            return false;
    }
    return pass->jobs->awaited && json_equal(status_find_condition(old, "Available"),
                                             status_find_condition(pass->status, "Available"));
}

static bool finalize(struct hosted_pass *pass)
{
    if (delete_plane_objects(pass))
        return true;
    pass->plan->undoing = true;
    report_deletion(pass);
    return false;
}

void plan_hosted(const struct pass *input, const struct hosted_view *view, struct hosted_jobs *jobs,
                 struct plan *plan)
{
    const json_t *object = input->object;
    AUTO(hosted_pass_free)
    struct hosted_pass pass = { input,
                                view,
                                jobs,
                                plan,
                                status_begin(input),
                                json_string_at(object, "metadata.name"),
                                json_string_at(object, "metadata.uid"),
                                json_text_at(object, "spec.release.image"),
                                *view->placement.namespace ? xstrdup(view->placement.namespace)
                                                           : plane_namespace(object),
                                .paused = json_is_true(json_at(object, "spec.paused")) };
    bool deleting = is_terminating(object);
    bool has_finalizer = json_array_has(json_at(object, "metadata.finalizers"), HOSTED_FINALIZER);
    if ((deleting && !has_finalizer) || (!view->listed && !view->problem))
        return;
    plan->independent = true;
    if (view->problem) {
        report_watch_failure(&pass);
    } else if (has_finalizer && !deleting) {
        reconcile(&pass);
        if (should_keep_stored_status(&pass))
            return;
    } else if (!has_finalizer || finalize(&pass)) {
        set_finalizer(&pass, !has_finalizer);
        if (!pass.problem.reason)
            return;
    }
    report_versions(&pass);
    report_degraded(&pass);
    plan->status = take(&pass.status);
}
