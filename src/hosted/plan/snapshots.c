/* Takes a snapshot of etcd before each release and on request, and keeps the list of snapshots.
 * status.snapshotting describes the one that is being taken. It is stored before its Job is
 * created, so that a new leader finds that Job. */
#include "base/duration.h"
#include "base/text.h"
#include "hosted/plan/etcd_jobs.h"
#include "hosted/plan/history.h"
#include "hosted/plan/pass.h"

#define DEFAULT_KEEP 3

void snapshots_adopt(struct hosted_pass *pass)
{
    if (json_at(pass->status, "snapshots") && !namespace_is_inherited(pass))
        return;
    json_auto_t *stored =
        json_parse(span_of(or_empty(annotation_of(pass->view->namespace, SNAPSHOTS_ANNOTATION))));
    if (json_array_size(stored))
        json_object_set(pass->status, "snapshots", stored);
    else
        json_object_del(pass->status, "snapshots");
}

/* Returns a name such as 20261230-063200, which sorts by time and which no snapshot has. */
static char *new_name(const struct hosted_pass *pass)
{
    for (int64_t wall = pass->input->wall;; wall += SECOND) {
        struct time_text time = format_time(wall);
        const char *t = time.text;
        char *name = format("%.4s%.2s%.2s-%.2s%.2s%.2s", t, t + 5, t + 8, t + 11, t + 14, t + 17);
        if (!snapshot_find(pass->status, name))
            return name;
        free(name);
    }
}

/* Lists a new snapshot, and drops those that it pushes out. Their files go when the next snapshot
 * is taken, so that no listed snapshot ever lacks its file. The snapshot from before the last
 * release always stays, because it is the only way back from that release. */
static void add_to_list(struct hosted_pass *pass, json_t *taken)
{
    const json_t *keep = json_at(pass->input->object, "spec.snapshots.keep");
    int64_t room = (keep ? json_integer_value(keep) : DEFAULT_KEEP) - 1;
    bool protect = !json_at(taken, "before");
    json_t *list = json_build("[O]", taken), *snapshot;
    size_t index;
    json_array_foreach (json_at(pass->status, "snapshots"), index, snapshot) {
        bool protected = protect && json_at(snapshot, "before");
        protect &= !protected;
        /* Only Baton's image can remove a file. */
        if (room-- > 0 || protected || !pass->view->baton_image)
            json_array_append(list, snapshot);
    }
    json_object_set_new(pass->status, "snapshots", list);
}

static json_t *begin(struct hosted_pass *pass, const char *before)
{
    const json_t *running = history_newest(pass->status);
    AUTO_FREE char *name = new_name(pass);
    json_t *taking = json_build(
        "{s:s,s:s,s:s,s:s,s:s,s:s*,s:O*}", "name", name, "time",
        format_time(pass->input->wall).text, "image", json_text_at(running, "image"), "digest",
        json_text_at(running, "digest"), "version", json_text_at(running, "version"), "before",
        before, "request", json_at(pass->status, "snapshotRequest"));
    json_object_set_new(pass->status, "snapshotting", taking);
    return taking;
}

static void record(struct hosted_pass *pass, json_t *taking)
{
    if (json_equal(json_at(taking, "request"), json_at(pass->status, "snapshotRequest")))
        json_object_del(pass->status, "snapshotRequest");
    json_object_del(taking, "request");
    /* The Job may have run long after it was first made, as after a failure. */
    int64_t completed_at = view_member(pass->view, COMPONENT_JOB, pass->own_job)->completed_at;
    if (completed_at)
        status_set_text(taking, "time", format_time(completed_at).text);
    add_to_list(pass, taking);
    json_object_del(pass->status, "snapshotting");
}

/* Returns true in the pass that finds the snapshot verified. `before` is the image of the release
 * that waits for the snapshot, or NULL. */
static bool take_snapshot(struct hosted_pass *pass, const struct etcd *etcd, const char *before)
{
    json_t *taking = json_at(pass->status, "snapshotting");
    if (!taking || !same(json_string_at(taking, "before"), before))
        taking = begin(pass, before);
    const char *name = json_text_at(taking, "name");
    AUTO_FREE char *suffix = format("snapshot-%s", name);
    if (!ensure_claim(pass, etcd, SNAPSHOTS_CLAIM) ||
        !own_job_is_complete(
            pass, suffix,
            etcd_job_save(etcd, name, json_at(pass->status, "snapshots"), pass->view->baton_image)))
        return false;
    record(pass, taking);
    return true;
}

/* Fails if no snapshot can be taken that a restore could use. */
static int find_running_etcd(const struct hosted_pass *pass, struct etcd *ret, struct error *err)
{
    const json_t *newest = history_newest(pass->status);
    if (!newest && namespace_version(pass))
        return fail(err, "no etcd runs yet; begin with version %s, which wrote the data",
                    namespace_version(pass));
    if (!newest || entry_is_partial(newest))
        return fail(err, "no release is fully rolled out");
    if (!pass->view->running.release)
        return fail(err, "the running release cannot be read");
    if (etcd_find(pass->view->running.release, ret, err) < 0)
        return fail_in(err, "Baton could not restore the running release's etcd");
    return 0;
}

/* True if the spec's release would run on data that no snapshot has yet. */
static bool needs_snapshot(const struct hosted_pass *pass)
{
    const json_t *newest = history_newest(pass->status);
    const struct release *running = pass->view->running.release,
                         *wanted = pass->view->wanted.release;
    /* A release that is superseded by force may have broken etcd, and has a snapshot from before
     * it. */
    if (entry_is_partial(newest) ||
        (!newest && (!namespace_version(pass) || same(namespace_version(pass), wanted->version))))
        return false;
    /* While the running release is not known, the wanted one shows whether there is an etcd. */
    AUTO(etcd_free) struct etcd etcd = { 0 };
    etcd_find(running ? running : wanted, &etcd, &(struct error){ 0 });
    return etcd.stateful_set != NULL;
}

char *snapshot_loss(const struct hosted_pass *pass)
{
    const struct release *wanted = pass->view->wanted.release;
    return wanted ? format("snapshot-%.8s", stamp_of(hash_text(wanted->digest)).text) : NULL;
}

bool snapshot_allows_release(struct hosted_pass *pass)
{
    AUTO_FREE char *loss = snapshot_loss(pass);
    if (!needs_snapshot(pass) || loss_is_accepted(pass->input->object, loss))
        return true;
    if (awaits_running_release(pass))
        return false;
    AUTO(etcd_free) struct etcd etcd = { 0 };
    struct error err;
    if (find_running_etcd(pass, &etcd, &err) == 0) {
        if (take_snapshot(pass, &etcd, pass->image))
            return true;
        if (!same(pass->etcd_wait.reason, SNAPSHOT_FAILED))
            return false;
        err = pass->etcd_wait.error;
    }
    note_first(&pass->refused, SNAPSHOT_FAILED,
               "%s does not begin without a snapshot of etcd: %s. To go on without one, "
               "annotate " LOSS_ANNOTATION "=%s",
               pass->image, err.message, loss);
    return false;
}

static void take_requested_snapshot(struct hosted_pass *pass)
{
    AUTO(etcd_free) struct etcd etcd = { 0 };
    struct error err = { 0 };
    if (pass->stopped.reason)
        err = pass->stopped.error;
    else if (find_running_etcd(pass, &etcd, &err) == 0 && !etcd.stateful_set)
        error_set(&err, "the running release has no etcd");
    if (!*err.message) {
        take_snapshot(pass, &etcd, NULL);
        return;
    }
    status_set_text(pass->status, "snapshotRefusal", err.message);
    json_object_del(pass->status, "snapshotRequest");
}

void snapshots_reconcile(struct hosted_pass *pass)
{
    if (pass->etcd_wait.reason || pass->jobs->awaited)
        return;
    if (json_at(pass->status, "snapshotRequest") && !pass->paused)
        take_requested_snapshot(pass);
    /* A snapshot that nothing waits for any more would be out of date when it is needed. */
    if (!pass->etcd_wait.reason)
        json_object_del(pass->status, "snapshotting");
}
