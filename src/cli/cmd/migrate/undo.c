/* `baton migrate undo`, which replaces a migration with one in the other direction. Each step can
 * be taken again, so a run that was cut short is finished by the next. */
#include "base/text.h"
#include "cli/cmd/migrate/migrations.h"
#include "cli/common/follow.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "kube/discovery/storage_version.h"

static struct undo_options {
    struct kube_options kube;
    bool discard_changes;
    int64_t timeout;
} options = { .timeout = 30 * MINUTE };

static const struct flag flags[] = {
    { "discard-changes", 0, FLAG_BOOL, offsetof(struct undo_options, discard_changes), NULL,
      "Go back although copies have been edited, reconciled or deleted" },
    { "timeout", 0, FLAG_DURATION, offsetof(struct undo_options, timeout), "DURATION",
      "How long to wait for the controller; 0 means no limit" },
    { 0 },
};

static int until_paused(const json_t *object, const char *outage UNUSED, void *arg UNUSED,
                        struct error *err UNUSED)
{
    return same(object_phase(object), "Paused") ? FOLLOW_DONE : FOLLOW_CONTINUE;
}

/* The old operator is still held, so nothing that it would report can be waited for. */
static int until_moved(const json_t *object, const char *outage UNUSED, void *arg UNUSED,
                       struct error *err)
{
    const char *phase = object_phase(object);
    if (same(phase, "Blocked"))
        return fail(err, "%s; fix that, and run this command again",
                    object_progress_message(object));
    return same(phase, "Completed") || same(phase, "Waiting") ? FOLLOW_DONE : FOLLOW_CONTINUE;
}

static int await(const struct session *session, const char *name,
                 int (*check)(const json_t *, const char *, void *, struct error *),
                 struct error *err)
{
    struct follow_request request = { &kind_migration, .name = name, .timeout = options.timeout,
                                      .check = check };
    int result = object_follow(session->kube, &request, err);
    if (result == FOLLOW_CONTINUE)
        return fail(err, "timed out; see `baton migrate status %s`, and run this command again",
                    name);
    return result < 0 ? -1 : 0;
}

static json_t *list_side(const struct session *session, const json_t *side,
                         const struct kind **ret_kind, struct error *err)
{
    AUTO_FREE char *api_version =
        format("%s/%s", json_text_at(side, "group"), json_text_at(side, "version"));
    if (!(*ret_kind =
              discovery_by_kind(session->discovery, api_version, json_text_at(side, "kind")))) {
        error_set(err, "the cluster does not serve %s at %s", json_text_at(side, "kind"),
                  api_version);
        return NULL;
    }
    *ret_kind = storage_version_load(session->kube, session->discovery, *ret_kind, err);
    if (!*ret_kind)
        return NULL;
    return object_list(session->kube, &(struct watch_options){ .kind = *ret_kind }, err);
}

/* Sends the patch that migration_unmark_patch() makes to each resource that the reverse migration
 * moves back to. */
static int unmark_all(const struct session *session, const json_t *reverse, bool holds,
                      struct error *err)
{
    for (int conflicts = 0;; conflicts++) {
        const struct kind *kind;
        json_auto_t *resources = list_side(session, json_at(reverse, "spec.to"), &kind, err);
        bool conflict = false;
        size_t index;
        json_t *resource;
        json_array_foreach (resources, index, resource) {
            json_auto_t *patch = migration_unmark_patch(reverse, resource, holds);
            AUTO_FREE char *path = kind_path(kind, json_string_at(resource, "metadata.namespace"),
                                             json_text_at(resource, "metadata.name"));
            const struct kube_reply *reply =
                patch ? object_send(session->kube, "PATCH", path, patch, false) : NULL;
            if (reply && reply->status == 409 && conflicts < MAX_CONFLICTS)
                conflict = true;
            else if (reply && !kube_ok(reply) && reply->status != 404)
                return kube_explain(reply, err);
        }
        if (!conflict)
            return resources ? 0 : -1;
    }
}

static char *key_of(const json_t *resource)
{
    return object_key(json_text_at(resource, "metadata.namespace"),
                      json_text_at(resource, "metadata.name"));
}

static int check_undoable(const struct session *session, const json_t *forward, struct error *err)
{
    const struct kind *kind;
    if (!same(json_string_at(forward, "spec.retire"), "Keep") ||
        same(json_string_at(forward, "status.phase"), "Retiring"))
        return fail(err, "old resources are being deleted, or have been, so it cannot be undone");
    json_auto_t *copies = list_side(session, json_at(forward, "spec.to"), &kind, err),
                *by_key = json_object();
    json_auto_t *originals =
        copies ? list_side(session, json_at(forward, "spec.from"), &kind, err) : NULL;
    size_t index;
    json_t *each;
    json_array_foreach (copies, index, each) {
        AUTO_FREE char *key = key_of(each);
        json_object_set(by_key, key, each);
        if (migration_is_unfinished_copy(each))
            return fail(
                err, "the copy %s is not finished; resume the migration, and undo it once that is",
                key);
    }
    json_array_foreach (options.discard_changes ? NULL : originals, index, each) {
        AUTO_FREE char *key = key_of(each),
                       *change =
                           migration_change_since_copy(forward, each, json_object_get(by_key, key));
        if (change)
            return fail(
                err,
                "%s: %s; bring the old resource up to date, or accept that with --discard-changes",
                key, change);
    }
    return originals ? 0 : -1;
}

/* The reverse migration is stored first, and paused, as the record of what is left to do. */
static int replace_migration(const struct session *session, const json_t *forward,
                             const char *reverse_name, struct error *err)
{
    const char *name = json_text_at(forward, "metadata.name");
    json_auto_t *draft = migration_reversed(forward, reverse_name, err), *paused = NULL,
                *stored = NULL;
    if (!draft || check_undoable(session, forward, err) < 0 ||
        baton_kind_set_paused(&baton_kind_migration, session, name, true, err) < 0 ||
        await(session, name, until_paused, err) < 0 ||
        !(paused = object_get(session->kube, &kind_migration, NULL, name, err)) ||
        check_undoable(session, paused, err) < 0 ||
        !(stored = baton_kind_submit(&baton_kind_migration, session->kube, draft, false, err)))
        return -1;
    AUTO_FREE char *path = kind_path(&kind_migration, NULL, name);
    const struct kube_reply *reply =
        kube_wait(session->kube, &(struct kube_request){ .method = "DELETE", .path = path });
    return kube_ok(reply) ? 0 : kube_explain(reply, err);
}

static int run_undo(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (baton_kind_parse_name(&baton_kind_migration, arguments, false, &name, err) < 0)
        return MISUSE;
    AUTO_FREE char *reverse_name = format("%s-undo", name);
    json_auto_t *forward = NULL, *reverse = NULL;
    if (baton_kind_open(&baton_kind_migration, &session, &options.kube, err) < 0 ||
        object_find(session.kube, &kind_migration, NULL, name, &forward, err) < 0 ||
        (forward && replace_migration(&session, forward, reverse_name, err) < 0) ||
        object_find(session.kube, &kind_migration, NULL, reverse_name, &reverse, err) < 0)
        return fail_in(err, "migration %s", name);
    if (!reverse)
        return fail(err, "there is no migration %s; `baton migrate status` lists them", name);
    /* The old operator gets its resources back only after they have their children again. */
    if (unmark_all(&session, reverse, false, err) < 0 ||
        baton_kind_set_paused(&baton_kind_migration, &session, reverse_name, false, err) < 0 ||
        await(&session, reverse_name, until_moved, err) < 0 ||
        unmark_all(&session, reverse, true, err) < 0)
        return fail_in(err, "migration %s", reverse_name);
    print_line("migration %s undone; the copies remain until you retire them with the migration %s",
               name, reverse_name);
    return 0;
}

const struct command command_migrate_undo = {
    .name = "migrate undo",
    .summary = "Give the children back to the old resources, if none has been retired",
    .usage = "NAME",
    .details = "The command replaces the migration with NAME-undo, which goes the other way, and "
               "waits for\n"
               "that. If the migration has no holdAnnotations, stop both operators first.",
    .example = "baton migrate undo validators",
    .groups =
        (const struct flag_group[]){ { flags, &options }, { kube_flags, &options.kube }, { 0 } },
    .run = run_undo,
};
