/* `baton hosted snapshot`, `snapshots` and `restore`. A request goes into the status, and not into
 * an annotation, so that applying an old copy of the HostedCluster never repeats it. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/hosted/clusters.h"
#include "cli/common/follow.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "cli/ui/table.h"
#include "hosted/hosted.h"

static struct snapshot_options {
    struct kube_options kube;
    const char *output, *snapshot;
    int64_t timeout;
    bool cancel;
} options = { .timeout = 30 * MINUTE };

#define AT(field) offsetof(struct snapshot_options, field)

static const struct flag timeout_flags[] = {
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION",
      "How long to wait for the controller, which goes on afterwards; 0 waits for ever" },
    { 0 },
};

static const struct flag restore_flags[] = {
    { "snapshot", 0, FLAG_STRING, AT(snapshot), "NAME", "The snapshot to go back to" },
    { "cancel", 0, FLAG_BOOL, AT(cancel), NULL,
      "End a restore that has not replaced any data yet, and start the plane again" },
    { 0 },
};

struct request {
    struct session session;
    json_t *cluster;
    struct time_text time;
    struct progress progress;
};

static void request_free(struct request *request)
{
    progress_free(&request->progress);
    json_decref(request->cluster);
    session_close(&request->session);
}

static int request_open(const struct arguments *arguments, struct request *request,
                        struct error *err)
{
    progress_init_on_stderr(&request->progress);
    request->time = format_micro_time(clock_wall());
    return hosted_cluster_read(arguments, &options.kube, &request->session, &request->cluster, err);
}

static const struct kube_reply *patch(const struct request *request, const char *subresource,
                                      json_t *body)
{
    json_auto_t *owned = body;
    AUTO_FREE char *base =
        kind_path(&kind_hosted_cluster, json_text_at(request->cluster, "metadata.namespace"),
                  json_text_at(request->cluster, "metadata.name"));
    AUTO_FREE char *path = format("%s%s", base, subresource);
    return object_send(request->session.kube, "PATCH", path, owned, false);
}

/* `entry` is a snapshot or an entry of the history. */
static const struct kube_reply *set_release(const struct request *request, const json_t *entry)
{
    return patch(
        request, "",
        json_build("{s:{s:{s:s}}}", "spec", "release", "image", json_text_at(entry, "image")));
}

/* Writes the change that `make` returns for the cluster as it is at the time of the write. */
static int change_status(struct request *request,
                         json_t *(*make)(const struct request *, struct error *), struct error *err)
{
    for (int conflicts = 0;; conflicts++) {
        json_t *status = make(request, err);
        if (!status)
            return -1;
        const struct kube_reply *reply = patch(
            request, "/status",
            json_build("{s:{s:O},s:o}", "metadata", "resourceVersion",
                       json_at(request->cluster, "metadata.resourceVersion"), "status", status));
        if (reply->status != 409 || conflicts == MAX_CONFLICTS)
            return kube_ok(reply) ? 0 : kube_explain(reply, err);
        json_auto_t *stale = request->cluster;
        request->cluster = object_get(request->session.kube, &kind_hosted_cluster,
                                      json_text_at(stale, "metadata.namespace"),
                                      json_text_at(stale, "metadata.name"), err);
        if (!request->cluster)
            return -1;
    }
}

static int go_on(struct request *request, const json_t *cluster, const char *failure,
                 struct error *err)
{
    if (object_is_observed(cluster) && same(condition_text(cluster, "Degraded", "reason"), failure))
        return fail(err, "%s", condition_text(cluster, "Degraded", "message"));
    AUTO_BUF struct buf line = { 0 };
    buf_add_printable(&line, object_progress_message(cluster));
    buf_add_char(&line, '\n');
    progress_show_text(&request->progress, line.data, false);
    return FOLLOW_CONTINUE;
}

static int follow(struct request *request,
                  int (*check)(const json_t *, const char *, void *, struct error *),
                  struct error *err)
{
    const char *name = json_text_at(request->cluster, "metadata.name");
    if (controller_is_absent(request->session.kube))
        tell("warning", NO_CONTROLLER);
    struct follow_request followed = { &kind_hosted_cluster,
                                       json_text_at(request->cluster, "metadata.namespace"),
                                       name,
                                       options.timeout,
                                       check,
                                       request };
    int result = object_follow(request->session.kube, &followed, err);
    if (result == FOLLOW_CONTINUE)
        return fail(err,
                    "the controller is still at it; `baton hosted status %s` says how far it is",
                    name);
    return result < 0 ? -1 : 0;
}

static int check_not_paused(const json_t *cluster, struct error *err)
{
    if (json_is_true(json_at(cluster, "spec.paused")))
        return fail(err, "the cluster is paused; run `baton hosted resume %s` first",
                    json_text_at(cluster, "metadata.name"));
    return 0;
}

static json_t *ask_for_snapshot(const struct request *request, struct error *err)
{
    if (check_not_paused(request->cluster, err) < 0)
        return NULL;
    if (json_at(request->cluster, "status.restore")) {
        error_set(err, "a restore is under way, so there is nothing to take a snapshot of");
        return NULL;
    }
    return json_build("{s:s,s:n}", "snapshotRequest", request->time.text, "snapshotRefusal");
}

static int check_snapshot(const json_t *cluster, const char *outage UNUSED, void *arg,
                          struct error *err)
{
    struct request *request = arg;
    const char *refusal = json_string_at(cluster, "status.snapshotRefusal");
    if (json_at(cluster, "status.snapshotRequest"))
        return go_on(request, cluster, SNAPSHOT_FAILED, err);
    if (refusal)
        return fail(err, "no snapshot was taken: %s", refusal);
    progress_erase(&request->progress);
    print_line("snapshot %s is taken and verified",
               json_text_at(json_array_get(json_at(cluster, "status.snapshots"), 0), "name"));
    return FOLLOW_DONE;
}

static int run_snapshot(const struct arguments *arguments, struct error *err)
{
    AUTO(request_free) struct request request = { 0 };
    int result = request_open(arguments, &request, err);
    if (result < 0)
        return result;
    return change_status(&request, ask_for_snapshot, err) < 0
               ? -1
               : follow(&request, check_snapshot, err);
}

static int run_list(const struct arguments *arguments, struct error *err)
{
    AUTO(request_free) struct request request = { 0 };
    int result = request_open(arguments, &request, err);
    if (result < 0)
        return result;
    json_t *snapshots = json_at(request.cluster, "status.snapshots"), *snapshot;
    json_auto_t *document =
        json_build("{s:o}", "snapshots", snapshots ? json_printable_copy(snapshots) : json_array());
    AUTO_TABLE struct table table = { 0 };
    size_t index;
    table_row(&table, "NAME", "TAKEN", "VERSION", "BEFORE", NULL);
    json_array_foreach (snapshots, index, snapshot)
        table_row(&table, json_text_at(snapshot, "name"), json_text_at(snapshot, "time"),
                  json_text_at(snapshot, "version"), text_or_none(snapshot, "before"), NULL);
    if (options.output)
        print_document(document, options.output);
    else if (json_array_size(snapshots))
        table_print(&table);
    else
        tell("note", "there is no snapshot yet; `baton hosted snapshot %s` takes one",
             json_text_at(request.cluster, "metadata.name"));
    return 0;
}

/* A restore that is stuck in Replacing cannot be cancelled, so a new one may take its place. */
static bool may_begin_again(const json_t *cluster)
{
    return same(json_string_at(cluster, "status.restore.stage"), RESTORE_REPLACING) &&
           condition_is_true(cluster, "Degraded");
}

static json_t *ask_for_restore(const struct request *request, struct error *err)
{
    const json_t *cluster = request->cluster;
    const char *name = json_text_at(cluster, "metadata.name");
    const char *under_way =
        may_begin_again(cluster) ? NULL : json_string_at(cluster, "status.restore.snapshot");
    if (check_not_paused(cluster, err) < 0)
        return NULL;
    if (same(under_way, options.snapshot))
        return json_object();
    if (under_way)
        error_set(err, "the restore of %s is under way; wait for it, or end it with --cancel",
                  under_way);
    else if (!snapshot_find(json_at(cluster, "status"), options.snapshot))
        error_set(err, "there is no snapshot \"%s\"; `baton hosted snapshots %s` lists them",
                  options.snapshot, name);
    else
        /* Without observedVersion, `baton wait` waits for the restore from this write on. */
        return json_build("{s:{s:n,s:n,s:s,s:s,s:s},s:n}", "restore", "stage", "member", "snapshot",
                          options.snapshot, "clusterUID", json_text_at(cluster, "metadata.uid"),
                          "requestedAt", request->time.text, "observedVersion");
    return NULL;
}

static json_t *ask_to_cancel(const struct request *request, struct error *err)
{
    const json_t *restore = json_at(request->cluster, "status.restore");
    if (!restore)
        error_set(err, "no restore is under way");
    else if (same(json_string_at(restore, "stage"), RESTORE_REPLACING))
        error_set(err, "the restore has begun to replace the data, so it must finish");
    else
        return json_build("{s:n}", "restore");
    return NULL;
}

static int check_restore(const json_t *cluster, const char *outage UNUSED, void *arg,
                         struct error *err)
{
    struct request *request = arg;
    const json_t *newest = history_newest(json_at(cluster, "status"));
    /* Until the controller has set a stage, a failure is that of an earlier request. */
    if (json_at(cluster, "status.restore"))
        return json_at(cluster, "status.restore.stage")
                   ? go_on(request, cluster, RESTORE_FAILED, err)
                   : FOLLOW_CONTINUE;
    if (!same(json_string_at(newest, "restoreRequestedAt"), request->time.text))
        return fail(err,
                    "the restore was cancelled, or another release has begun since; see "
                    "`baton hosted history %s`",
                    json_text_at(cluster, "metadata.name"));
    if (entry_is_partial(newest) || !condition_is_true(cluster, "Available"))
        return go_on(request, cluster, "ProgressDeadlineExceeded", err);
    progress_erase(&request->progress);
    print_line("snapshot %s is restored, and %s runs on it", options.snapshot,
               json_text_at(newest, "version"));
    return FOLLOW_DONE;
}

/* The release is set back first. Otherwise the snapshot's would begin on the newer data. */
static int cancel_restore(struct request *request, struct error *err)
{
    const json_t *running = history_newest(json_at(request->cluster, "status"));
    json_auto_t *allowed = ask_to_cancel(request, err);
    if (!allowed)
        return -1;
    if (running) {
        const struct kube_reply *reply = set_release(request, running);
        if (!kube_ok(reply))
            return kube_explain(reply, err);
        print_line("spec.release.image is %s again", json_text_at(running, "image"));
    }
    if (change_status(request, ask_to_cancel, err) < 0)
        return -1;
    print_line("the restore is cancelled");
    return 0;
}

static int run_restore(const struct arguments *arguments, struct error *err)
{
    if (!options.snapshot == !options.cancel)
        return misuse(err,
                      "give either --snapshot NAME or --cancel; `baton hosted snapshots` lists "
                      "the names");
    AUTO(request_free) struct request request = { 0 };
    int result = request_open(arguments, &request, err);
    if (result < 0)
        return result;
    if (options.cancel)
        return cancel_restore(&request, err);
    if (change_status(&request, ask_for_restore, err) < 0)
        return -1;
    const char *earlier_request = json_string_at(request.cluster, "status.restore.requestedAt");
    if (earlier_request && !may_begin_again(request.cluster))
        text_copy(request.time.text, sizeof request.time.text, earlier_request);
    /* The request is stored first, so that this release cannot begin on the newer data. */
    const json_t *snapshot = snapshot_find(json_at(request.cluster, "status"), options.snapshot);
    const struct kube_reply *reply = set_release(&request, snapshot);
    if (!kube_ok(reply)) {
        kube_explain(reply, err);
        return fail_in(err, "the restore waits until spec.release.image is %s",
                       json_text_at(snapshot, "image"));
    }
    return follow(&request, check_restore, err);
}

const struct command command_hosted_snapshot = {
    .name = "hosted snapshot",
    .summary = "Take and verify a snapshot of a hosted cluster's etcd",
    .usage = "NAME",
    .example = "baton hosted snapshot prod -n tenants",
    .groups = (const struct flag_group[]){ { timeout_flags, &options },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_snapshot,
};

const struct command command_hosted_snapshots = {
    .name = "hosted snapshots",
    .summary = "List the snapshots of a hosted cluster's etcd, newest first",
    .usage = "NAME",
    .example = "baton hosted snapshots prod -n tenants",
    .groups = (const struct flag_group[]){ { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_list,
};

const struct command command_hosted_restore = {
    .name = "hosted restore",
    .summary =
        "Take a hosted cluster back to a snapshot, and to the release that it was taken under",
    .usage = "NAME",
    .details = "The control plane is down meanwhile, and forgets every change since the snapshot.\n"
               "The command sets spec.release.image. If a tool applies the HostedCluster, set it "
               "there too.",
    .example = "baton hosted restore prod --snapshot 20261230-063200",
    .groups = (const struct flag_group[]){ { restore_flags, &options },
                                           { timeout_flags, &options },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_restore,
};
