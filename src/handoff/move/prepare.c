/* The look-ups and checks before a move's first write. */
#include "base/clock.h"
#include "base/text.h"
#include "handoff/lookup.h"
#include "handoff/move/state.h"
#include "kube/client/access_review.h"
#include "kube/discovery/storage_version.h"
#include "kube/informer/watch.h"

struct listing {
    struct move *move;
    const struct kind *kind;
    char left_behind[3 * NAME_SIZE];
};

static int list(struct listing *listing, const char *namespace, const char *selector,
                void (*each)(struct span, bool, void *), struct error *err)
{
    struct watch_options options = { .kind = listing->kind,
                                     .namespace = namespace,
                                     .label_selector = selector,
                                     .metadata_only = true };
    return watch_list(listing->move->kube, &options, &(struct watch_handler){ .object = each },
                      listing, err);
}

static void on_chosen(struct span object, bool gone UNUSED, void *arg)
{
    struct listing *listing = arg;
    struct meta meta;
    meta_read(object, &meta);
    if (!move_find(listing->move, listing->kind, &meta))
        move_add(listing->move, listing->kind, &meta);
}

static int choose(struct move *move, const struct kind *kind, struct error *err)
{
    const struct move_request *request = &move->request;
    struct listing listing = { .move = move, .kind = kind };
    if (!request->names->count)
        return list(&listing, request->namespace, request->selector, on_chosen, err);
    VEC_FOREACH (const char *, name, request->names) {
        AUTO_BUF struct buf object = { 0 };
        if (resource_read(move->kube, kind, request->namespace, name, &object, err) < 0)
            return -1;
        on_chosen(buf_span(&object), false, &listing);
    }
    return 0;
}

static void on_elsewhere(struct span object, bool gone UNUSED, void *arg)
{
    struct listing *listing = arg;
    const struct move *move = listing->move;
    AUTO(ownership_keys_free) struct ownership_keys marks = { 0 };
    struct meta meta;
    meta_read(object, &meta);
    ownership_keys_read(&marks, &move->view->keys, &meta);
    if (*listing->left_behind || same(meta.namespace, move->request.namespace) ||
        !owner_leases_find(&move->view->owner_leases, marks.owner))
        return;
    const char *gate_client = ownership_keys_moving(&marks) ? marks.desired : marks.owner;
    if (same(gate_client, move->request.to))
        return;
    AUTO_FREE char *text = format("%s/%s stays with %s", meta.namespace, meta.name, marks.owner);
    text_copy(listing->left_behind, sizeof listing->left_behind, text);
}

/* Clears `covers`, and tells the user, if the operator has or may have resources in other
 * namespaces. */
static int check_coverage(struct move *move, const struct kind *kind, struct error *err)
{
    AUTO_STRINGS struct vec watched = { 0 };
    struct listing listing = { .move = move, .kind = kind };
    const char *namespace = move->request.namespace;
    const char *outcome =
        move->request.to ? "the default owner is unchanged" : "the operator's Leases are kept";
    if (!namespace || !kind->namespaced || !move->covers)
        return 0;
    if (list(&listing, NULL, move->view->keys.owner, on_elsewhere, err) == 0) {
        move->covers = !*listing.left_behind;
        if (!move->covers)
            move_remark(move, "note", "%s, as %s; add -A to cover every namespace", outcome,
                        listing.left_behind);
        return 0;
    }
    if (err->status != 403)
        return -1;
    move->covers = operator_namespaces(move->view, kind, &watched) && watched.count == 1 &&
                   strings_have(&watched, namespace);
    if (!move->covers)
        move_remark(move, "note", "%s, as you may not list %s in the other namespaces", outcome,
                    kind->plural);
    return 0;
}

static int choose_other_kinds(struct move *move, const struct discovery *discovery,
                              struct error *err)
{
    AUTO_STRINGS struct vec names = { 0 };
    AUTO(vec_free) struct vec kinds = { 0 };
    AUTO_FREE char *own = kind_name(move->request.kind);
    operator_kinds(move->view, &names);
    VEC_FOREACH (const char *, name, &names) {
        struct error unknown;
        const struct kind *kind = discovery_resolve(discovery, name, &unknown);
        if (!kind)
            move_remark(move, "note", "%s is left out: %s", name, unknown.message);
        if (!kind || same(name, own))
            continue;
        if (!(kind = storage_version_load(move->kube, discovery, kind, err)))
            return -1;
        vec_push(&kinds, (void *)kind);
    }
    VEC_FOREACH (const struct kind *, kind, &kinds)
        if (check_coverage(move, kind, err) < 0)
            return -1;
    VEC_FOREACH (const struct kind *, kind, &kinds)
        if (move->covers && choose(move, kind, err) < 0)
            return -1;
    return 0;
}

static int choose_all(struct move *move, const struct discovery *discovery, struct error *err)
{
    const struct move_request *request = &move->request;
    const struct operator_view *view = move->view;
    if (choose(move, request->kind, err) < 0)
        return -1;
    move->covers = !request->part_of_removal && !request->names->count &&
                   is_empty(request->selector) && operator_covers(view, request->kind) &&
                   (!request->to || view->default_lease.size);
    if (check_coverage(move, request->kind, err) < 0)
        return -1;
    if (!move->covers)
        return 0;
    if (!request->to)
        return choose_other_kinds(move, discovery, err);
    struct meta meta;
    meta_read(buf_span(&view->default_lease), &meta);
    move->default_item = move_add(move, &kind_lease, &meta);
    return 0;
}

/* Checks that the user may patch the resources. RBAC can allow that for the cluster, a namespace or
 * a name. The widest scope is asked first, so one request is usually enough. */
static int require_patches(const struct move *move, struct error *err)
{
    const struct item *last = NULL;
    bool everywhere = false, in_namespace = false;
    VEC_FOREACH (const struct item *, item, &move->queue) {
        bool new_kind = !last || last->kind != item->kind;
        if (new_kind)
            everywhere = !access_denied(move->kube, "patch", item->kind, NULL, NULL);
        if (!everywhere && (new_kind || !same(last->namespace, item->namespace)))
            in_namespace = !access_denied(move->kube, "patch", item->kind, item->namespace, NULL);
        if (!everywhere && !in_namespace &&
            access_check(move->kube, "patch", item->kind, item->namespace, item->name, err) < 0)
            return -1;
        last = item;
    }
    return 0;
}

static int require_lease_deletes(const struct move *move, struct error *err)
{
    AUTO_STRINGS struct vec elections = { 0 };
    VEC_FOREACH (const struct owner *, owner, &move->view->owner_leases.owners)
        owner_election_leases(owner, &elections);
    VEC_FOREACH (const char *, key, &elections) {
        AUTO_FREE char *namespace = xstrndup(key, strcspn(key, "/"));
        if (access_check(move->kube, "delete", &kind_lease, namespace, strchr(key, '/') + 1, err) <
            0)
            return -1;
    }
    return access_check(move->kube, "delete", &kind_lease, move->view->namespace, NULL, err);
}

static int require_permissions(const struct move *move, struct error *err)
{
    const struct move_request *request = &move->request;
    const char *only = request->names->count == 1 ? request->names->items[0] : NULL;
    if (require_patches(move, err) < 0)
        return -1;
    if (request->wait &&
        (access_check(move->kube, "list", request->kind, request->namespace, only, err) < 0 ||
         access_check(move->kube, "watch", request->kind, request->namespace, only, err) < 0))
        return -1;
    return move->covers && !request->to ? require_lease_deletes(move, err) : 0;
}

/* Fails if a sidecar is running, because it would put the labels straight back. */
static int require_stopped(const struct operator_view *view, struct error *err)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        if (owner_alive(owner, clock_now()))
            return fail(err,
                        "%s of the operator %s is still running%s%s; stop it "
                        "first and then clear, or use `baton remove %s -n %s`",
                        owner->id, view->name, owner_pod(owner) ? ", in the pod " : "",
                        or_empty(owner_pod(owner)), view->name, view->namespace);
    return 0;
}

struct move *move_prepare(struct kube *kube, const struct discovery *discovery,
                          const struct move_request *request, struct operator_view *view,
                          const struct move_handler *handler, void *arg, struct error *err)
{
    if (!request->to && !request->part_of_removal && require_stopped(view, err) < 0)
        return NULL;
    struct move *move = NEW(struct move);
    *move = (struct move){ kube, *request, view, handler, .arg = arg };
    move->request.kind = storage_version_load(kube, discovery, request->kind, err);
    if (!move->request.kind || choose_all(move, discovery, err) < 0 ||
        require_permissions(move, err) < 0) {
        move_free(move);
        return NULL;
    }
    move->polls_leases = request->wait && view->name &&
                         access_denied(kube, "watch", &kind_lease, view->namespace, NULL);
    return move;
}
