#include "hosted/controller/inventory.h"

#include <assert.h>

#include "base/text.h"

#define LARGEST_KUBECONFIG (32 * KIB)

/* The indexes of the caches. The indexes below COMPONENT_KINDS are the values of enum
 * component_kind. */
enum { NAMESPACES = COMPONENT_KINDS, PLANES, PKIS, KUBECONFIGS, PUBLISHED, CACHE_COUNT };

struct inventory_cache {
    struct inventory *inventory;
    struct cache *cache;
    int which;
};

struct inventory {
    struct inventory **owner_slot;
    struct inventory_cache caches[CACHE_COUNT];
    struct vec subscriptions;
};

struct subscription {
    struct inventory *inventory;
    struct cache_observer observer;
    char *namespace, *published_key;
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
    return which >= COMPONENT_KINDS || which == COMPONENT_CLAIM ||
           scan_equals(scan_get(meta->labels, CLUSTER_LABEL), uid);
}

/* Keeps only a few fields of a published Secret, and limits their size, because anybody can create
 * a Secret of that type. */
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
    const struct inventory_cache *kind_cache = arg;
    if (!belongs(kind_cache->which, object, meta))
        return NULL;
    if (kind_cache->which == PUBLISHED)
        return trim_published(object, meta);
    if (kind_cache->which >= COMPONENT_KINDS)
        return xstrndup(object.data, object.size);
    struct plane_member *member = NEW(struct plane_member);
    plane_member_read((enum component_kind)kind_cache->which, object, member);
    return member;
}

static void on_changed(const struct cached *entry, bool gone UNUSED, void *arg)
{
    const struct inventory_cache *kind_cache = arg;
    /* A change to any plane's namespace notifies every subscriber, because it may change where
     * another plane is placed. */
    VEC_FOREACH (const struct subscription *, subscription, &kind_cache->inventory->subscriptions)
        if (!entry || kind_cache->which == NAMESPACES ||
            (kind_cache->which == PUBLISHED ? same(entry->key, subscription->published_key)
                                            : same(entry->namespace, subscription->namespace)))
            subscription->observer.changed(subscription->observer.arg);
}

static struct inventory *inventory_new(struct inventory **owner_slot, struct kube *kube)
{
    /* Secrets are selected by immutable fields. Components are selected by label: one that loses
     * its label counts as deleted, and the next apply restores the label. Claims are not selected
     * by label, because the claims that StatefulSets create do not have it. */
    struct watch_options options[CACHE_COUNT] = {
        [NAMESPACES] = { .kind = &kind_namespace },
        [PLANES] = { .kind = &kind_hosted_plane },
        [PKIS] = { &kind_secret, .field_selector = "metadata.name=" PKI_SECRET },
        [KUBECONFIGS] = { &kind_secret, .field_selector = "metadata.name=" KUBECONFIGS_SECRET },
        [PUBLISHED] = { &kind_secret, .field_selector = "type=" PUBLISHED_TYPE },
    };
    struct inventory *inventory = NEW(struct inventory);
    inventory->owner_slot = owner_slot;
    for (int i = 0; i < CACHE_COUNT; i++) {
        struct inventory_cache *kind_cache = &inventory->caches[i];
        struct cache_handler handler = { extract, i < COMPONENT_KINDS ? plane_member_free : NULL,
                                         on_changed };
        if (i < COMPONENT_KINDS)
            options[i] = (struct watch_options){ component_kinds[i],
                                                 .label_selector =
                                                     i == COMPONENT_CLAIM ? NULL : CLUSTER_LABEL };
        *kind_cache =
            (struct inventory_cache){ inventory, cache_new(kube, &options[i], &handler, kind_cache),
                                      i };
        cache_write_through_creates(kind_cache->cache);
    }
    return inventory;
}

struct subscription *inventory_subscribe(struct inventory **inventory, struct kube *kube,
                                         const json_t *cluster,
                                         const struct cache_observer *observer)
{
    if (!*inventory)
        *inventory = inventory_new(inventory, kube);
    AUTO_FREE char *published = published_name(cluster);
    struct subscription *subscription = NEW(struct subscription);
    *subscription = (struct subscription){ *inventory, .observer = *observer };
    subscription->published_key =
        object_key(json_string_at(cluster, "metadata.namespace"), published);
    vec_push(&(*inventory)->subscriptions, subscription);
    for (int i = 0; i < CACHE_COUNT; i++)
        observer->cache((*inventory)->caches[i].cache, true, observer->arg);
    return subscription;
}

void inventory_unsubscribe(struct subscription *subscription)
{
    struct inventory *inventory = subscription->inventory;
    assert(inventory->subscriptions.count > 0 && *inventory->owner_slot == inventory);
    vec_remove(&inventory->subscriptions, subscription);
    for (int i = 0; i < CACHE_COUNT; i++)
        subscription->observer.cache(inventory->caches[i].cache, false, subscription->observer.arg);
    free(subscription->namespace);
    free(subscription->published_key);
    free(subscription);
    if (inventory->subscriptions.count)
        return;
    for (int i = 0; i < CACHE_COUNT; i++)
        cache_free(inventory->caches[i].cache);
    vec_free(&inventory->subscriptions);
    free(take(inventory->owner_slot));
}

static json_t *parse_cached(const struct inventory *inventory, int which, const char *key)
{
    const struct cached *entry = cache_get(inventory->caches[which].cache, key);
    return entry ? json_parse(span_of(entry->data)) : NULL;
}

static int by_kind_and_name(const void *a, const void *b)
{
    const struct plane_member *first = *(struct plane_member *const *)a,
                              *second = *(struct plane_member *const *)b;
    return first->kind != second->kind ? (int)first->kind - (int)second->kind
                                       : strcmp(first->name, second->name);
}

void inventory_view(struct subscription *subscription, const json_t *cluster,
                    const struct map *clusters, struct hosted_view *view)
{
    const struct inventory *inventory = subscription->inventory;
    placement_choose(cluster, cache_entries(inventory->caches[NAMESPACES].cache), clusters,
                     &view->placement);
    set_string(&subscription->namespace, view->placement.namespace);
    view->listed = true;
    for (int i = 0; i < CACHE_COUNT; i++) {
        const struct cache *cache = inventory->caches[i].cache;
        view->listed &= cache_listed(cache);
        if (!view->problem)
            view->problem = cache_problem(cache);
        if (i >= COMPONENT_KINDS)
            continue;
        MAP_FOREACH (const struct cached *, entry, cache_entries(cache))
            if (same(entry->namespace, subscription->namespace))
                vec_push(&view->members, entry->data);
    }
    vec_sort(&view->members, by_kind_and_name);
    AUTO_FREE char *pki = object_key(subscription->namespace, PKI_SECRET);
    AUTO_FREE char *kubeconfigs = object_key(subscription->namespace, KUBECONFIGS_SECRET);
    AUTO_FREE char *plane =
        object_key(subscription->namespace, json_string_at(cluster, "metadata.name"));
    view->namespace = parse_cached(inventory, NAMESPACES, subscription->namespace);
    view->plane = parse_cached(inventory, PLANES, plane);
    view->pki = parse_cached(inventory, PKIS, pki);
    view->kubeconfigs = parse_cached(inventory, KUBECONFIGS, kubeconfigs);
    view->published = parse_cached(inventory, PUBLISHED, subscription->published_key);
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
