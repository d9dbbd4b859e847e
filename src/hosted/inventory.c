#include "hosted/inventory.h"

#include "base/text.h"

#define LARGEST_KUBECONFIG (32 * KIB)

/* The components' caches come first, by their kind. */
enum { NAMESPACES = COMPONENT_KINDS, PLANES, PKIS, KUBECONFIGS, PUBLISHED, SHELVES };

struct shelf {
    struct inventory *inventory;
    struct cache *cache;
    int which;
};

struct inventory {
    struct inventory **home;
    struct shelf shelves[SHELVES];
    struct map by_uid, by_published;
};

struct tenant {
    struct inventory *inventory;
    struct cache_observer observer;
    char *uid, *namespace, *plane_key, *published_key;
};

static bool belongs(int which, struct span object, const struct meta *meta)
{
    if (which == PUBLISHED)
        return scan_equals(scan_get(object, "type"), PUBLISHED_TYPE);
    const char *uid = namespace_cluster(which == NAMESPACES ? meta->name : meta->namespace);
    if (!uid)
        return false;
    if (which == PKIS || which == KUBECONFIGS)
        return same(meta->name, which == PKIS ? PKI_SECRET : KUBECONFIGS_SECRET);
    return which >= COMPONENT_KINDS || scan_equals(scan_get(meta->labels, CLUSTER_LABEL), uid);
}

/* Anybody can make a Secret of that type, so little is kept of it. */
static char *trim_published(struct span secret, const struct meta *meta)
{
    struct span data = scan_path(secret, "data." PUBLISHED_KEY);
    AUTO_FREE char *kubeconfig = data.size <= LARGEST_KUBECONFIG ? scan_dup(data) : NULL;
    json_auto_t *kept =
        json_build("{s:{s:s,s:s,s:s,s:o,s:s*},s:{s:s*}}", "metadata", "namespace", meta->namespace,
                   "name", meta->name, "uid", meta->uid, "resourceVersion",
                   json_sprintf("%lld", (long long)meta->version), "deletionTimestamp",
                   meta->terminating ? "" : NULL, "data", PUBLISHED_KEY, kubeconfig);
    return json_text(kept);
}

static void *extract(struct span object, const struct meta *meta, const void *old UNUSED, void *arg)
{
    const struct shelf *shelf = arg;
    if (!belongs(shelf->which, object, meta))
        return NULL;
    if (shelf->which == PUBLISHED)
        return trim_published(object, meta);
    if (shelf->which >= COMPONENT_KINDS)
        return xstrndup(object.data, object.size);
    struct plane_member *member = NEW(struct plane_member);
    plane_member_read((enum component_kind)shelf->which, object, member);
    return member;
}

static void on_changed(const struct cached *entry, bool gone UNUSED, void *arg)
{
    const struct shelf *shelf = arg;
    const struct inventory *inventory = shelf->inventory;
    if (!entry) {
        MAP_FOREACH (struct tenant *, tenant, &inventory->by_uid)
            tenant->observer.changed(tenant->observer.arg);
        return;
    }
    const char *namespace = shelf->which == NAMESPACES ? entry->name : entry->namespace;
    struct tenant *tenant = shelf->which == PUBLISHED
                                ? map_get(&inventory->by_published, entry->key)
                                : map_get(&inventory->by_uid, namespace_cluster(namespace));
    if (tenant)
        tenant->observer.changed(tenant->observer.arg);
}

static struct inventory *inventory_new(struct inventory **home, struct kube *kube)
{
    static const struct cache_handler handler = { extract, NULL, on_changed };
    /* These are found by what cannot be edited. A component that loses its label counts as gone,
     * and the apply that follows puts the label back. */
    struct watch_options options[SHELVES] = {
        [NAMESPACES] = { .kind = &kind_namespace },
        [PLANES] = { .kind = &kind_hosted_plane },
        [PKIS] = { &kind_secret, .field_selector = "metadata.name=" PKI_SECRET },
        [KUBECONFIGS] = { &kind_secret, .field_selector = "metadata.name=" KUBECONFIGS_SECRET },
        [PUBLISHED] = { &kind_secret, .field_selector = "type=" PUBLISHED_TYPE },
    };
    struct inventory *inventory = NEW(struct inventory);
    inventory->home = home;
    for (int i = 0; i < SHELVES; i++) {
        struct shelf *shelf = &inventory->shelves[i];
        if (i < COMPONENT_KINDS)
            options[i] =
                (struct watch_options){ component_kinds[i], .label_selector = CLUSTER_LABEL };
        *shelf = (struct shelf){ inventory, cache_new(kube, &options[i], &handler, shelf), i };
        cache_learn_new_objects(shelf->cache);
    }
    return inventory;
}

struct tenant *inventory_join(struct inventory **inventory, struct kube *kube,
                              const json_t *cluster, const struct cache_observer *observer)
{
    if (!*inventory)
        *inventory = inventory_new(inventory, kube);
    AUTO_FREE char *published = published_name(cluster);
    struct tenant *tenant = NEW(struct tenant);
    *tenant =
        (struct tenant){ *inventory, *observer, xstrdup(json_string_at(cluster, "metadata.uid")),
                         .namespace = plane_namespace(cluster) };
    tenant->plane_key = object_key(tenant->namespace, json_string_at(cluster, "metadata.name"));
    tenant->published_key = object_key(json_string_at(cluster, "metadata.namespace"), published);
    map_put(&(*inventory)->by_uid, tenant->uid, tenant);
    map_put(&(*inventory)->by_published, tenant->published_key, tenant);
    for (int i = 0; i < SHELVES; i++)
        observer->cache((*inventory)->shelves[i].cache, true, observer->arg);
    return tenant;
}

void inventory_leave(struct tenant *tenant)
{
    struct inventory *inventory = tenant->inventory;
    map_remove(&inventory->by_uid, tenant->uid);
    map_remove(&inventory->by_published, tenant->published_key);
    for (int i = 0; i < SHELVES; i++)
        tenant->observer.cache(inventory->shelves[i].cache, false, tenant->observer.arg);
    free(tenant->uid);
    free(tenant->namespace);
    free(tenant->plane_key);
    free(tenant->published_key);
    free(tenant);
    if (inventory->by_uid.count)
        return;
    for (int i = 0; i < SHELVES; i++)
        cache_free(inventory->shelves[i].cache);
    map_free(&inventory->by_uid);
    map_free(&inventory->by_published);
    free(take(inventory->home));
}

static json_t *whole(const struct inventory *inventory, int which, const char *key)
{
    const struct cached *entry = cache_get(inventory->shelves[which].cache, key);
    return entry ? json_parse(span_of(entry->data)) : NULL;
}

static int by_kind_and_name(const void *a, const void *b)
{
    const struct plane_member *first = *(struct plane_member *const *)a,
                              *second = *(struct plane_member *const *)b;
    return first->kind != second->kind ? (int)first->kind - (int)second->kind
                                       : strcmp(first->name, second->name);
}

void inventory_view(const struct tenant *tenant, struct hosted_view *view)
{
    const struct inventory *inventory = tenant->inventory;
    view->listed = true;
    for (int i = 0; i < SHELVES; i++) {
        const struct cache *cache = inventory->shelves[i].cache;
        view->listed &= cache_listed(cache);
        if (!view->problem)
            view->problem = cache_problem(cache);
        if (i >= COMPONENT_KINDS)
            continue;
        MAP_FOREACH (const struct cached *, entry, cache_entries(cache))
            if (same(entry->namespace, tenant->namespace))
                vec_push(&view->members, entry->data);
    }
    vec_sort(&view->members, by_kind_and_name);
    AUTO_FREE char *pki = object_key(tenant->namespace, PKI_SECRET);
    AUTO_FREE char *kubeconfigs = object_key(tenant->namespace, KUBECONFIGS_SECRET);
    view->namespace = whole(inventory, NAMESPACES, tenant->namespace);
    view->plane = whole(inventory, PLANES, tenant->plane_key);
    view->pki = whole(inventory, PKIS, pki);
    view->kubeconfigs = whole(inventory, KUBECONFIGS, kubeconfigs);
    view->published = whole(inventory, PUBLISHED, tenant->published_key);
}

void inventory_view_free(struct hosted_view *view)
{
    json_decref(view->namespace);
    json_decref(view->plane);
    json_decref(view->pki);
    json_decref(view->kubeconfigs);
    json_decref(view->published);
    vec_free(&view->members);
}
