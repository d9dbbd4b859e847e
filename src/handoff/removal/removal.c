/* A removal's checks, and its deletes, stage by stage. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "handoff/removal/state.h"
#include "kube/client/access_review.h"
#include "kube/object/edit.h"

static void removal_free(struct removal *removal)
{
    operator_view_free(&removal->view);
    removal_scope_free(&removal->scope);
    candidates_free(&removal->candidates);
    vec_free_all(&removal->said);
}

static void say_deleted(struct removal *removal, const struct candidate *candidate)
{
    AUTO_FREE char *title = report_name(candidate->kind, candidate->namespace, candidate->name);
    removal_say(removal, NULL, "%s deleted", title);
}

/* The garbage collector must not follow a workload's ownerReferences: an operator may have made
 * its Deployment the owner of Secrets that the next version needs. */
static char *delete_options(const struct candidate *candidate)
{
    AUTO_FREE char *version = format("%" PRId64, candidate->version);
    bool workload = candidate->role == ROLE_WORKLOAD;
    json_auto_t *options =
        json_build("{s:s,s:{s:s,s:s*}}", "propagationPolicy", workload ? "Orphan" : "Background",
                   "preconditions", "uid", candidate->uid, "resourceVersion",
                   workload || candidate->role == ROLE_LEASE ? version : NULL);
    return json_text(options);
}

static char *label_patch(const struct removal *removal, const struct candidate *lease)
{
    const char *workload = removal->scope.workload_names.items[0];
    return metadata_patch(
        json_build("{s:s,s:{s:s}}", "uid", lease->uid, "labels", WORKLOAD_LABEL, workload), 0);
}

/* Deletes the object, or labels it if its stage is STAGE_LABEL. If it has changed since it was
 * listed, nothing is done, and the next list finds it again. */
static int act_on(struct removal *removal, const struct candidate *candidate, struct error *err)
{
    bool label = candidate->stage == STAGE_LABEL;
    AUTO_FREE char *path = kind_path(candidate->kind, candidate->namespace, candidate->name);
    AUTO_FREE char *body = label ? label_patch(removal, candidate) : delete_options(candidate);
    struct kube_request request = { label ? "PATCH" : "DELETE", path,
                                    .content_type = label ? TYPE_MERGE_PATCH : NULL,
                                    .body = span_of(body) };
    const struct kube_reply *reply = kube_wait(removal->kube, &request);
    if (kube_ok(reply) && !label)
        say_deleted(removal, candidate);
    if (kube_ok(reply) || reply->status == 404 || reply->status == 409)
        return 0;
    kube_explain(reply, err);
    return fail_in(err, "cannot %s the %s %s", label ? "label" : "delete", candidate->kind->kind,
                   candidate->name);
}

static const struct owner *still_running(const struct removal *removal)
{
    VEC_FOREACH (const struct owner *, owner, &removal->view.owner_leases.owners)
        if (removal_covers(&removal->scope, owner->id) &&
            owner_liveness(owner, clock_now()) == OWNER_RUNNING)
            return owner;
    return NULL;
}

/* Carries out the stages up to `last`, starting from the latest search. */
static int run_stages(struct removal *removal, enum removal_stage last, struct error *err)
{
    for (;;) {
        enum removal_stage stage = removal_next_stage(&removal->candidates);
        const struct candidate *awaited = NULL;
        const struct owner *owner = stage > STAGE_PODS ? still_running(removal) : NULL;
        if (!owner && (stage == STAGE_KEEP || stage > last))
            return 0;
        VEC_FOREACH (const struct candidate *, candidate, &removal->candidates) {
            if (owner || candidate->stage != stage)
                continue;
            awaited = candidate;
            if ((!candidate->terminating || stage == STAGE_LABEL) &&
                act_on(removal, candidate, err) < 0)
                return -1;
        }
        if (owner && removal_pause(removal, err, "%s to stop, which runs in %s", owner->id,
                                   owner_pod(owner)) < 0)
            return -1;
        if (awaited && removal_pause(removal, err, "the %s %s to go; look at its finalizers",
                                     awaited->kind->kind, awaited->name) < 0)
            return -1;
        if (removal_search(removal, err) < 0)
            return -1;
    }
}

static int check_permissions(const struct removal *removal, struct error *err)
{
    VEC_FOREACH (const struct candidate *, candidate, &removal->candidates)
        if (candidate->stage != STAGE_KEEP &&
            access_check(removal->kube, candidate->stage == STAGE_LABEL ? "patch,delete" : "delete",
                         candidate->kind, candidate->namespace, candidate->name, err) < 0)
            return -1;
    return 0;
}

/* Finds the id of the one running version. Sets `ret` to "" if no version is running. */
static int find_only_running(const struct operator_view *view, char ret[LABEL_VALUE_SIZE],
                             struct error *err)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners) {
        if (!owner_alive(owner, clock_now()))
            continue;
        if (*ret)
            return fail(err,
                        "both %s and %s are running; hand everything to one, and remove the other "
                        "with --owner-id",
                        ret, owner->id);
        text_copy(ret, LABEL_VALUE_SIZE, owner->id);
    }
    return 0;
}

/* True if the sidecar runs where this command cannot stop it. */
static bool runs_elsewhere(const struct removal *removal, const struct owner *owner)
{
    VEC_FOREACH (const struct candidate *, candidate, &removal->candidates)
        if ((candidate->stage == STAGE_WORKLOAD || candidate->stage == STAGE_PODS) &&
            (!candidate->owner_id || same(candidate->owner_id, owner->id)))
            return false;
    /* A pod that was killed has not released its Lease, which expires later. */
    return !scan_is_string(report_get(owner->report, "workload"));
}

static int require_stoppable(const struct removal *removal, struct error *err)
{
    const struct owner *owner = still_running(removal);
    if (owner && runs_elsewhere(removal, owner))
        return fail(err,
                    "%s runs in %s, and in no Deployment or StatefulSet that was injected; stop "
                    "it, and run the command again",
                    owner->id, owner_pod(owner));
    return 0;
}

static void say_plan(struct removal *removal)
{
    for (enum removal_stage stage = STAGE_HISTORY; stage <= STAGE_LEASES; stage++)
        VEC_FOREACH (const struct candidate *, candidate, &removal->candidates)
            if ((candidate->stage == STAGE_LABEL ? STAGE_COPIES : candidate->stage) == stage)
                say_deleted(removal, candidate);
}

/* A version that never started may have been applied over the workload of the one that owns all. */
static int require_default_owner(const struct removal *removal, struct error *err)
{
    const char *id = removal->view.default_ownership.owner;
    if (is_empty(id) || operator_id_is_alive(&removal->view, id, clock_now()))
        return 0;
    VEC_FOREACH (const struct candidate *, candidate, &removal->candidates)
        if (candidate->stage == STAGE_WORKLOAD)
            return fail(err,
                        "the default owner %s is not running, so the %s %s may be all that is left "
                        "of the operator; start %s first, as with `kubectl rollout undo`",
                        id, candidate->kind->kind, candidate->name, id);
    return 0;
}

/* The webhook of a managed operator would give each replacement pod the sidecar again. */
static int require_unmanaged(const struct removal *removal, struct error *err)
{
    VEC_FOREACH (const struct candidate *, candidate, &removal->candidates)
        if (candidate->managed && candidate->stage != STAGE_KEEP)
            return fail(err, "%s is a managed operator; use `baton unmanage`", removal->view.name);
    return 0;
}

static int remove_version(struct removal *removal, struct error *err)
{
    size_t labelled;
    if (removal_check_owners(removal, NULL, &labelled, err) < 0 ||
        require_default_owner(removal, err) < 0 || require_stoppable(removal, err) < 0 ||
        check_permissions(removal, err) < 0)
        return -1;
    return removal->request->dry_run ? 0 : run_stages(removal, STAGE_LEASES, err);
}

static int remove_baton(struct removal *removal, struct error *err)
{
    char running[LABEL_VALUE_SIZE] = "";
    size_t labelled;
    struct meta meta;
    meta_read(buf_span(&removal->view.default_lease), &meta);
    bool begun = scan_is_string(scan_get(meta.annotations, REMOVING_ANNOTATION));
    if (find_only_running(&removal->view, running, err) < 0 ||
        removal_check_owners(removal, *running ? running : NULL, &labelled, err) < 0)
        return -1;
    if (!*running && labelled && !begun)
        return fail(
            err,
            "no version of %s is running; start one, so that its webhook admits the removal "
            "of the keys. If it has no webhook, first run `baton handoff RESOURCE -A --all "
            "--clear`",
            removal->view.name);
    if (check_permissions(removal, err) < 0 || removal_clear(removal, true, err) < 0 ||
        (*running && removal_announce(removal, running, err) < 0))
        return -1;
    if (removal->request->dry_run)
        return 0;
    if (removal_clear(removal, false, err) < 0 || removal_search(removal, err) < 0 ||
        require_stoppable(removal, err) < 0 || run_stages(removal, STAGE_PODS, err) < 0)
        return -1;
    /* Every sidecar has stopped, so once a list shows no ownership keys, none can come back. */
    return removal_clear(removal, false, err) < 0 ? -1 : run_stages(removal, STAGE_LEASES, err);
}

int removal_run(struct kube *kube, const struct discovery *discovery,
                const struct removal_request *request, struct error *err)
{
    AUTO(removal_free) struct removal removal = { kube, discovery, .request = request };
    removal.view.name = xstrdup(request->operator_name);
    removal.view.namespace = xstrdup(request->namespace);
    removal.scope = (struct removal_scope){ &removal.view, .owner_id = request->owner_id };
    removal.deadline = request->timeout_ms ? clock_now() + request->timeout_ms : 0;
    if (operator_use_prefix(&removal.view, NULL, err) < 0 || removal_search(&removal, err) < 0 ||
        require_unmanaged(&removal, err) < 0)
        return -1;
    bool found = removal_next_stage(&removal.candidates) != STAGE_KEEP;
    if ((request->owner_id ? remove_version(&removal, err) : remove_baton(&removal, err)) < 0)
        return -1;
    if (request->dry_run)
        say_plan(&removal);
    return found;
}
