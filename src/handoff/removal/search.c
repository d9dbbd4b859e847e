/* Finds the objects that a removal may have to delete. */
#include "base/clock.h"
#include "base/text.h"
#include "handoff/removal/state.h"
#include "kube/informer/watch.h"
#include "kube/object/health.h"

static const struct kind rbac_kinds[] = {
    { RBAC_GROUP, "v1", "rolebindings", "RoleBinding", true },
    { RBAC_GROUP, "v1", "roles", "Role", true },
    { RBAC_GROUP, "v1", "clusterrolebindings", "ClusterRoleBinding", false },
    { RBAC_GROUP, "v1", "clusterroles", "ClusterRole", false },
};

struct candidate_list {
    struct removal *removal;
    enum object_role role;
    const struct kind *kind;
};

static void on_object(struct span object, bool gone, void *arg)
{
    const struct candidate_list *listing = arg;
    struct removal *removal = listing->removal;
    if (listing->role == ROLE_LEASE)
        operator_observe(&removal->view, object, gone, clock_now(), clock_wall());
    vec_push(&removal->candidates, candidate_new(listing->role, listing->kind, object));
}

static int list(struct removal *removal, enum object_role role, const struct kind *kind,
                const char *namespace, const char *selector, struct error *err)
{
    struct watch_options options = { kind, namespace, selector,
                                     .metadata_only = role == ROLE_COPY || role == ROLE_RBAC };
    return watch_list(removal->kube, &options, &(struct watch_handler){ .object = on_object },
                      &(struct candidate_list){ removal, role, kind }, err);
}

static int list_leases(struct removal *removal, struct error *err)
{
    struct operator_view *view = &removal->view;
    AUTO_FREE char *selector = format(OPERATOR_LABEL "=%s", view->name);
    buf_free(&view->default_lease);
    if (list(removal, ROLE_LEASE, &kind_lease, view->namespace, selector, err) < 0)
        return -1;
    AUTO(vec_free) struct vec ids = { 0 };
    VEC_FOREACH (const struct candidate *, lease, &removal->candidates)
        if (lease->role == ROLE_LEASE && lease->owner_id)
            vec_push(&ids, lease->owner_id);
    owner_leases_retain(&view->owner_leases, &ids);
    return operator_use_prefix(view, NULL, err);
}

static int list_workloads(struct removal *removal, struct error *err)
{
    /* The kinds of workloads. A controller's kind is listed before the kind that it controls. */
    static const struct {
        const struct kind *kind;
        enum object_role role;
    } lists[] = { { &kind_deployment, ROLE_WORKLOAD },
                  { &kind_stateful_set, ROLE_WORKLOAD },
                  { &kind_replica_set, ROLE_DEPENDENT },
                  { &kind_revision, ROLE_DEPENDENT },
                  { &kind_pod, ROLE_DEPENDENT } };
    for (size_t i = 0; i < COUNT(lists); i++)
        if (list(removal, lists[i].role, lists[i].kind, removal->view.namespace, NULL, err) < 0)
            return -1;
    return 0;
}

/* Lists objects that do no harm if they are left behind, so a forbidden list gives only a
 * warning. */
static int list_labelled(struct removal *removal, enum object_role role, const struct kind *kind,
                         const char *namespace, struct error *err)
{
    if (list(removal, role, kind, namespace, WORKLOAD_LABEL, err) == 0)
        return 0;
    if (err->status != 403)
        return -1;
    bool narrow = !namespace && kind->namespaced;
    removal_say(removal, "warning",
                "you may not list %s%s, so any with the label " WORKLOAD_LABEL " are left",
                kind->plural, narrow ? " in other namespaces" : "");
    return narrow ? list_labelled(removal, role, kind, removal->view.namespace, err) : 0;
}

/* True if `baton inject` may have copied objects of this kind. A custom kind that holds
 * configuration is in one of the operator's own API groups. */
static bool may_be_copied(const struct removal *removal, const struct kind *kind)
{
    AUTO_STRINGS struct vec handed_off = { 0 };
    AUTO_FREE char *name = kind_name(kind), *group = format(".%s", kind->group);
    if (same(name, "configmaps") || same(name, "secrets") || kind_same(kind, &kind_lease) ||
        strings_have(&removal->scope.copied_kinds, name))
        return true;
    operator_kinds(&removal->view, &handed_off);
    if (strings_have(&handed_off, name) || !strchr(kind->group, '.'))
        return false;
    VEC_FOREACH (const char *, other, &handed_off)
        if (same(strchr(other, '.'), group))
            return true;
    return false;
}

static int list_copies(struct removal *removal, struct error *err)
{
    AUTO(vec_free) struct vec kinds = { 0 };
    discovery_collectable(removal->discovery, &kinds);
    VEC_FOREACH (const struct kind *, kind, &kinds) {
        if (!kind->namespaced || !may_be_copied(removal, kind) ||
            list_labelled(removal, ROLE_COPY, kind, removal->view.namespace, err) == 0)
            continue;
        /* The conversion webhook of a custom kind may have stopped with the operator. */
        if (!err->status || !strchr(kind->group, '.') || kind_same(kind, &kind_lease))
            return -1;
        removal_say(removal, "warning", "copies of the configuration may be left: %s",
                    err->message);
    }
    return 0;
}

static int get_elections(struct removal *removal, struct error *err)
{
    AUTO_STRINGS struct vec keys = { 0 };
    VEC_FOREACH (const struct owner *, owner, &removal->view.owner_leases.owners)
        if (removal_covers(&removal->scope, owner->id))
            owner_election_leases(owner, &keys);
    VEC_FOREACH (const struct candidate *, workload, &removal->candidates)
        if (removal_takes_elections(&removal->scope, workload))
            VEC_FOREACH (const char *, key, &workload->election_leases)
                strings_add(&keys, key);
    VEC_FOREACH (const char *, key, &keys) {
        AUTO_FREE char *path = lease_path(key);
        const struct kube_reply *reply =
            kube_wait(removal->kube, &(struct kube_request){ .path = path });
        if (kube_ok(reply))
            vec_push(&removal->candidates, candidate_new(ROLE_ELECTION, &kind_lease, reply->body));
        else if (reply->status != 404 && kube_explain(reply, err))
            return fail_in(err, "cannot read the election Lease %s", key);
    }
    return 0;
}

int removal_search(struct removal *removal, struct error *err)
{
    candidates_free(&removal->candidates);
    /* The first plan finds the workloads, whose arguments say where else to look. */
    if (list_leases(removal, err) < 0 || list_workloads(removal, err) < 0 ||
        removal_plan(&removal->scope, &removal->candidates, clock_now(), err) < 0 ||
        list_copies(removal, err) < 0 || get_elections(removal, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(rbac_kinds); i++)
        if (list_labelled(removal, ROLE_RBAC, &rbac_kinds[i], NULL, err) < 0)
            return -1;
    return removal_plan(&removal->scope, &removal->candidates, clock_now(), err);
}
