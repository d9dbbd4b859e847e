/* Restores etcd from a snapshot, as status.restore asks. Each stage is stored before its first
 * write, so a new leader goes on where the last one stopped.
 *
 *   Verifying  The plane still runs. The snapshot and its release must both be readable, and
 *              one node must be able to mount the snapshots beside each member's data.
 *   Stopping   The workloads are deleted, so that no API server keeps what it has cached.
 *   Staging    The snapshot is restored beside each member's data, one member at a time.
 *   Replacing  Each member's data is replaced. From here on, only a finished restore starts
 *              the plane again.
 *
 * The snapshot's release then begins as any other does. */
#include "base/text.h"
#include "hosted/plan/etcd_jobs.h"
#include "hosted/plan/history.h"
#include "hosted/plan/pass.h"

static void enter(json_t *restore, const char *stage)
{
    status_set_text(restore, "stage", stage);
    json_object_del(restore, "member");
}

bool restore_has_stopped_plane(const struct hosted_pass *pass)
{
    const char *stage = json_string_at(pass->status, "restore.stage");
    return (stage && !same(stage, "Verifying")) || data_is_partly_restored(pass);
}

/* Returns true once no pod of the release is left. A workload that is deleted in the foreground
 * outlasts its pods. */
static bool stop_plane(struct hosted_pass *pass)
{
    const json_t *plane = pass->view->plane;
    bool stopped = !plane;
    if (plane)
        note_step_failure(pass, plan_delete(pass->plan, &kind_hosted_plane, pass->namespace,
                                            pass->name, json_text_at(plane, "metadata.uid"), 0));
    VEC_FOREACH (const struct plane_member *, member, &pass->view->members) {
        if (member->kind < COMPONENT_STATEFUL_SET || !member->applied.text[0])
            continue;
        AUTO_FREE char *title = component_title(member->kind, member->name);
        if (!member->terminating)
            note_step_failure(
                pass, plan_delete_in_foreground(pass->plan, component_kinds[member->kind],
                                                pass->namespace, member->name, member->uid));
        note_first(&pass->etcd_wait, "Stopping", "waiting for %s and its pods to be deleted",
                   title);
        stopped = false;
    }
    return stopped;
}

static bool job_is_complete(struct hosted_pass *pass, const char *what, json_t *spec)
{
    const json_t *restore = json_at(pass->status, "restore");
    AUTO_FREE char *suffix =
        format("%s-%lld-%.8s", what, (long long)json_integer_at(restore, "member"),
               stamp_of(hash_text(json_text_at(restore, "requestedAt"))).text + 8);
    return own_job_is_complete(pass, suffix, spec);
}

/* Returns true once the member's Job for the current stage has succeeded, or if it needs none. */
static bool work_on_member(struct hosted_pass *pass, const struct etcd *etcd, int64_t ordinal)
{
    const json_t *restore = json_at(pass->status, "restore");
    const char *image = pass->view->baton_image, *snapshot = json_text_at(restore, "snapshot");
    const char *stage = json_string_at(restore, "stage");
    AUTO_FREE char *claim = etcd_claim(etcd, ordinal);
    const struct plane_member *found = view_member(pass->view, COMPONENT_CLAIM, claim);
    bool has_claim = found && !found->terminating;
    /* A later release may have added members. Their data must not come back with it. */
    if (ordinal >= etcd->first + etcd->replicas)
        return !has_claim || !same(stage, RESTORE_REPLACING) ||
               job_is_complete(pass, "replace", etcd_job_replace(etcd, ordinal, image));
    if (same(stage, "Verifying"))
        return job_is_complete(pass, "verify", etcd_job_verify(etcd, ordinal, snapshot, has_claim));
    int64_t restores_since =
        json_integer_at(snapshot_find(pass->status, snapshot), "restoresSince");
    return ensure_claim(pass, etcd, claim) &&
           (same(stage, "Staging")
                ? job_is_complete(pass, "stage",
                                  etcd_job_stage(etcd, ordinal, snapshot, restores_since, image))
                : job_is_complete(pass, "replace", etcd_job_replace(etcd, ordinal, image)));
}

/* Works on the next member. Returns true once the stage is done with every member. */
static bool work_on_members(struct hosted_pass *pass, const struct etcd *etcd, json_t *restore)
{
    for (int64_t member = json_integer_at(restore, "member"); member < ETCD_MAX_MEMBERS;) {
        if (!work_on_member(pass, etcd, etcd->first + member))
            return false;
        json_object_set_new(restore, "member", json_integer(++member));
        if (pass->own_job)
            return false; /* That Job's success is stored first. */
    }
    return true;
}

/* The restore does not go on under another release, which would be applied as soon as it ends. A
 * cancellation sets the release back first, and so the restore cannot overtake it. */
static bool spec_names_release(struct hosted_pass *pass, const json_t *snapshot)
{
    const char *image = json_text_at(snapshot, "image");
    if (!same(pass->image, image))
        note_first(&pass->etcd_wait, "AwaitingSpec",
                   "waiting for spec.release.image to be %s, the snapshot's release", image);
    return same(pass->image, image);
}

/* Returns true if the restore can be carried out. False with no message in `err` means that this is
 * not known yet. */
static bool find_inputs(struct hosted_pass *pass, const json_t *snapshot, struct etcd *etcd,
                        struct error *err)
{
    const struct release_view *wanted = &pass->view->wanted;
    AUTO_FREE char *pinned = entry_pinned(snapshot);
    struct refusal refusal = { 0 };
    if (!pinned) {
        error_set(err, "there is no such snapshot");
    } else if (!pass->view->baton_image) {
        error_set(err, "a restore needs Baton's image; give the controller --image");
    } else if (!image_is_allowed(pass, pinned, &refusal)) {
        *err = refusal.error;
    } else {
        pass->jobs->wanted = take(&pinned);
        pass->jobs->awaited |= !wanted->release && !wanted->refusal;
        if (wanted->refusal)
            error_set(err, "the snapshot's release cannot be read: %s",
                      wanted->refusal->error.message);
        else if (wanted->release && etcd_find(wanted->release, etcd, err) == 0 &&
                 !etcd->stateful_set)
            error_set(err, "the snapshot's release has no etcd");
    }
    return !*err->message && etcd->stateful_set;
}

/* The restored claims hold the plane's data now, even if they were made again. */
static void forget_member_claims(struct hosted_pass *pass, const struct etcd *etcd)
{
    for (int64_t i = 0; i < ETCD_MAX_MEMBERS; i++) {
        AUTO_FREE char *claim = etcd_claim(etcd, etcd->first + i);
        json_object_del(json_at(pass->status, "volumes"), claim);
    }
}

/* A later restore of any snapshot must raise etcd's revision above that of this one. */
static void count_restore(struct hosted_pass *pass)
{
    size_t index;
    json_t *snapshot;
    json_array_foreach (json_at(pass->status, "snapshots"), index, snapshot)
        json_object_set_new(snapshot, "restoresSince",
                            json_integer(json_integer_at(snapshot, "restoresSince") + 1));
}

bool restore_reconcile(struct hosted_pass *pass)
{
    json_t *restore = json_at(pass->status, "restore");
    const json_t *snapshot = snapshot_find(pass->status, json_text_at(restore, "snapshot"));
    if (!json_at(restore, "stage"))
        enter(restore, "Verifying");
    json_object_del(pass->status, "snapshotting");
    AUTO(etcd_free) struct etcd etcd = { 0 };
    struct error err = { 0 };
    bool known = find_inputs(pass, snapshot, &etcd, &err);
    if (*err.message)
        note_first(&pass->etcd_wait, RESTORE_FAILED, "%s", err.message);
    if (!known || pass->paused || !ensure_namespace(pass) || !ensure_secrets(pass))
        return false;

    if (same(json_string_at(restore, "stage"), "Verifying")) {
        if (!work_on_members(pass, &etcd, restore) || !spec_names_release(pass, snapshot))
            return false;
        plan_drop_steps(pass->plan);
        enter(restore, "Stopping");
    }
    if (!stop_plane(pass))
        return false;
    if (same(json_string_at(restore, "stage"), "Stopping"))
        enter(restore, "Staging");
    if (!work_on_members(pass, &etcd, restore))
        return false;
    if (same(json_string_at(restore, "stage"), "Staging")) {
        if (spec_names_release(pass, snapshot)) {
            enter(restore, RESTORE_REPLACING);
            count_restore(pass);
        }
        return false;
    }
    forget_member_claims(pass, &etcd);
    return true;
}
