/* The steps of a removal that concern resources: checking their owners, and removing their
 * ownership keys. */
#include "base/clock.h"
#include "base/text.h"
#include "handoff/lookup.h"
#include "handoff/move/move.h"
#include "handoff/removal/state.h"
#include "kube/client/access_review.h"
#include "kube/object/edit.h"

struct resource_walk {
    struct removal *removal;
    const char *running;
    bool check_only;
    size_t count;
};

/* Calls the visitor for each of the operator's kinds in each namespace that the operator watches.
 * The namespace is NULL if it watches all. */
static int for_each_collection(struct resource_walk *walk,
                               int (*visit)(struct resource_walk *walk, const struct kind *kind,
                                            const char *namespace, struct error *err),
                               struct error *err)
{
    const struct removal *removal = walk->removal;
    AUTO_STRINGS struct vec names = { 0 };
    operator_kinds(&removal->view, &names);
    VEC_FOREACH (const char *, name, &names) {
        AUTO_STRINGS struct vec namespaces = { 0 };
        const struct kind *kind = discovery_resolve(removal->discovery, name, err);
        VEC_FOREACH (const char *, api_version, discovery_unreadable(removal->discovery))
            if (!kind && strchr(name, '.') &&
                after_prefix(after_prefix(api_version, strchr(name, '.') + 1), "/"))
                return -1;
        if (!kind)
            continue;
        bool confined = kind->namespaced && operator_namespaces(&removal->view, kind, &namespaces);
        for (size_t i = 0; i < (confined ? namespaces.count : 1); i++)
            if (visit(walk, kind, confined ? namespaces.items[i] : NULL, err) < 0)
                return -1;
    }
    return 0;
}

/* True if the id must own no resource before the removal. If no version is running, removing Baton
 * takes nothing from anyone. */
static bool must_be_idle(const struct resource_walk *walk, const char *id)
{
    const char *removed = walk->removal->request->owner_id;
    return removed ? same(id, removed) : walk->running && !is_empty(id) && !same(id, walk->running);
}

static const char *suggest_new_owner(const struct resource_walk *walk, const char *id)
{
    const char *new_owner = "ID";
    VEC_FOREACH (const struct owner *, owner, &walk->removal->view.owner_leases.owners)
        if (!same(owner->id, id) && owner_alive(owner, clock_now()))
            new_owner = owner->id;
    return new_owner;
}

static int check_collection(struct resource_walk *walk, const struct kind *kind,
                            const char *namespace, struct error *err)
{
    const struct operator_view *view = &walk->removal->view;
    AUTO(owner_counts_free) struct owner_counts owner_counts = { 0 };
    AUTO_FREE char *name = kind_name(kind);
    if (owner_counts_read(walk->removal->kube, kind, namespace, NULL, view, &owner_counts, err) < 0)
        return -1;
    walk->count += owner_counts.total - owner_counts.unlabelled;
    VEC_FOREACH (const struct owner_count *, holding, &owner_counts.by_owner) {
        if (!must_be_idle(walk, holding->id) || !(holding->owned || holding->incoming))
            continue;
        return fail(err, "%s %s %zu of %s; first run `baton handoff %s %s%s --all --to %s --wait`",
                    holding->id, holding->owned ? "still owns" : "is the desired owner of",
                    holding->owned ? holding->owned : holding->incoming, name, name,
                    namespace ? "-n " : "-A", or_empty(namespace),
                    suggest_new_owner(walk, holding->id));
    }
    return 0;
}

int removal_check_owners(struct removal *removal, const char *running, size_t *ret_labelled,
                         struct error *err)
{
    struct resource_walk walk = { removal, .running = running };
    const struct ownership_keys *marks = &removal->view.default_ownership;
    const char *id = must_be_idle(&walk, marks->owner) ? marks->owner : marks->desired;
    if (for_each_collection(&walk, check_collection, err) < 0)
        return -1;
    if (must_be_idle(&walk, id))
        return fail(err,
                    "%s %s the default owner; first run `baton handoff RESOURCE -A --all --to %s "
                    "--wait`%s",
                    id, id == marks->owner ? "is" : "is to become", suggest_new_owner(&walk, id),
                    removal->request->owner_id ? ", or leave out --owner-id to remove Baton" : "");
    *ret_labelled = walk.count;
    return 0;
}

static int annotate(struct removal *removal, const char *running, struct error *err)
{
    struct meta meta;
    meta_read(buf_span(&removal->view.default_lease), &meta);
    if (scan_equals(scan_get(meta.annotations, REMOVING_ANNOTATION), running))
        return 0;
    AUTO_FREE char *path = kind_path(&kind_lease, meta.namespace, meta.name);
    AUTO_FREE char *patch = metadata_patch(
        json_build("{s:{s:s}}", "annotations", REMOVING_ANNOTATION, running), meta.version);
    struct kube_request request = { "PATCH", path, .content_type = TYPE_MERGE_PATCH,
                                    .body = span_of(patch) };
    const struct kube_reply *reply = kube_wait(removal->kube, &request);
    if (!kube_ok(reply) && kube_explain(reply, err))
        return fail_in(err, "cannot annotate the Lease %s; run the command again", meta.name);
    return 0;
}

int removal_announce(struct removal *removal, const char *running, struct error *err)
{
    struct meta meta;
    if (!meta_read(buf_span(&removal->view.default_lease), &meta))
        return fail(err, "%s has not become the default owner yet; try again once it has", running);
    if (access_check(removal->kube, "patch", &kind_lease, meta.namespace, meta.name, err) < 0)
        return -1;
    if (removal->request->dry_run)
        return 0;
    if (annotate(removal, running, err) < 0)
        return -1;
    for (;;) {
        const struct owner *owner = owner_leases_find(&removal->view.owner_leases, running);
        if (owner_liveness(owner, clock_now()) == OWNER_RUNNING &&
            span_is(report_get(owner->report, "removing"), "true"))
            return 0;
        if (removal_pause(removal, err,
                          "the sidecar of %s to stop labelling resources. One of an earlier Baton "
                          "cannot, and must be injected again with this one",
                          running) < 0 ||
            removal_search(removal, err) < 0)
            return -1;
    }
}

static void on_remark(const char *label, const char *message, void *removal)
{
    removal_say(removal, label, "%s", message);
}

static void on_tick(const struct move *move UNUSED, void *removal UNUSED)
{
}

static int clear_collection(struct resource_walk *walk, const struct kind *kind,
                            const char *namespace, struct error *err)
{
    static const struct move_handler handler = { on_remark, on_tick };
    struct removal *removal = walk->removal;
    struct move_request request = { kind, namespace, &(struct vec){ 0 }, .part_of_removal = true };
    if (removal->deadline)
        request.timeout_ms = MAX(removal->deadline - clock_now(), 1);
    struct move *move = move_prepare(removal->kube, removal->discovery, &request, &removal->view,
                                     &handler, removal, err);
    if (!move)
        return -1;
    size_t keyed = move_counts(move).pending;
    if (keyed && !walk->check_only)
        move_run(move);
    struct move_counts counts = move_counts(move);
    AUTO_FREE char *name = kind_name(kind), *failure = xstrdup(counts.first_failure);
    move_free(move);
    if (failure)
        return fail(err, "%zu of %s could not be cleared; the first is %s", counts.failed, name,
                    failure);
    if (keyed && (removal->request->dry_run || counts.patched))
        removal_say(removal, NULL, "%s%s%s: keys removed from %zu", name, namespace ? " in " : "",
                    or_empty(namespace), walk->check_only ? keyed : counts.patched);
    walk->count += keyed;
    return 0;
}

int removal_clear(struct removal *removal, bool check_only, struct error *err)
{
    for (;;) {
        struct resource_walk walk = { removal, .check_only = check_only };
        if (for_each_collection(&walk, clear_collection, err) < 0)
            return -1;
        if (check_only || !walk.count)
            return 0;
        if (removal_pause(removal, err, "the keys to stay off the resources") < 0)
            return -1;
    }
}
