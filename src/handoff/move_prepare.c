/* All that comes before a move's first write. */
#include "base/clock.h"
#include "base/text.h"
#include "handoff/move_state.h"
#include "handoff/survey.h"
#include "kube/rights.h"
#include "kube/watch.h"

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
    AUTO(marks_free) struct marks marks = { 0 };
    struct meta meta;
    meta_read(object, &meta);
    marks_read(&marks, &move->view->keys, &meta);
    if (*listing->left_behind || same(meta.namespace, move->request.namespace) ||
        !roster_find(&move->view->roster, marks.owner))
        return;
    const char *keeper = marks_moving(&marks) ? marks.desired : marks.owner;
    if (same(keeper, move->request.to))
        return;
    AUTO_FREE char *text = format("%s/%s stays with %s", meta.namespace, meta.name, marks.owner);
    text_copy(listing->left_behind, sizeof listing->left_behind, text);
}

/* Clears `covers`, with a note, if the operator has or may have resources in other namespaces. */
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
        else if (!same(name, own))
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
    move->covers = !request->names->count && is_empty(request->selector) &&
                   operator_covers(view, request->kind) &&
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

/* A right may be given for the cluster, a namespace or a name. The widest is tried first, which
 * most often takes one question. */
static int require_patches(const struct move *move, struct error *err)
{
    const struct item *last = NULL;
    bool everywhere = false, in_namespace = false;
    VEC_FOREACH (const struct item *, item, &move->queue) {
        bool new_kind = !last || last->kind != item->kind;
        if (new_kind)
            everywhere = !rights_denied(move->kube, "patch", item->kind, NULL, NULL);
        if (!everywhere && (new_kind || !same(last->namespace, item->namespace)))
            in_namespace = !rights_denied(move->kube, "patch", item->kind, item->namespace, NULL);
        if (!everywhere && !in_namespace &&
            rights_check(move->kube, "patch", item->kind, item->namespace, item->name, err) < 0)
            return -1;
        last = item;
    }
    return 0;
}

static int require_rights(const struct move *move, struct error *err)
{
    const struct move_request *request = &move->request;
    const char *only = request->names->count == 1 ? request->names->items[0] : NULL;
    if (require_patches(move, err) < 0)
        return -1;
    if (request->wait &&
        (rights_check(move->kube, "list", request->kind, request->namespace, only, err) < 0 ||
         rights_check(move->kube, "watch", request->kind, request->namespace, only, err) < 0))
        return -1;
    if (move->covers && !request->to)
        return rights_check(move->kube, "delete", &kind_lease, move->view->namespace, NULL, err);
    return 0;
}

/* A running sidecar would put the labels straight back. */
static int require_stopped(const struct operator_view *view, struct error *err)
{
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
        if (owner_liveness(owner, clock_now()) == OWNER_RUNNING)
            return fail(err,
                        "%s of the operator %s is still running, in the pod %s; stop it "
                        "first, and then clear",
                        owner->id, view->name, owner_pod(owner));
    return 0;
}

struct move *move_prepare(struct kube *kube, const struct discovery *discovery,
                          const struct move_request *request, struct operator_view *view,
                          const struct move_handler *handler, void *arg, struct error *err)
{
    if (!request->to && require_stopped(view, err) < 0)
        return NULL;
    struct move *move = NEW(struct move);
    *move = (struct move){ kube, *request, view, handler, .arg = arg };
    if (choose_all(move, discovery, err) < 0 || require_rights(move, err) < 0) {
        move_free(move);
        return NULL;
    }
    move->polls_leases = request->wait && view->name &&
                         rights_denied(kube, "watch", &kind_lease, view->namespace, NULL);
    return move;
}
