#include "sidecar/store/resources.h"

#include <assert.h>

#include "base/duration.h"
#include "base/text.h"
#include "kube/object/expression.h"
#include "kube/object/field.h"

/* These limit how long, and for how many deleted resources, the last owner is remembered. */
#define TOMBSTONE_AGE HOUR
#define MAX_TOMBSTONES 20000
#define UNKNOWN_AGE MINUTE /* lifetime of an entry whose resource was never seen to exist */
#define MAX_ANCESTORS 8

void store_init(struct store *store)
{
    size_t count = store->profile->kind_count;
    store->kinds = xcalloc(count + 1, sizeof *store->kinds);
    store->served = xcalloc(count + 1, sizeof(const struct kind *));
    for (size_t i = 0; i < count; i++) {
        const struct profile_kind *rules = &store->profile->kinds[i];
        store->kinds[i].rules = rules;
        store->kinds[i].needs_full_object =
            rules->follows || rules->busy.count ||
            (rules->view == VIEW_PAUSED && !after_prefix(rules->pause_path, ".metadata."));
    }
}

void store_set_kind(struct store *store, struct managed_kind *managed, const struct kind *kind)
{
    managed->kind = store->served[managed - store->kinds] = kind;
}

static struct resource *resource_new(struct managed_kind *kind, const char *key,
                                     const char *namespace, const char *name)
{
    struct resource *resource = xcalloc(1, sizeof *resource + strlen(key) + strlen(namespace) + 2);
    char *end = stpcpy(resource->key, key);
    stpcpy(end + 1, namespace);
    resource->kind = kind;
    resource->name = end - strlen(name);
    resource->namespace = end + 1;
    return resource;
}

void store_add_default_owner(struct store *store, const char *namespace, const char *name)
{
    static const struct profile_kind no_rules = { .view = VIEW_VISIBLE };
    AUTO_FREE char *key = report_name(&kind_lease, namespace, name);
    store->lease_kind = (struct managed_kind){ &no_rules, &kind_lease, &kind_lease, false };
    store->default_owner = resource_new(&store->lease_kind, key, namespace, name);
}

struct managed_kind *store_kind_of(const struct store *store, const struct route *route)
{
    if (!route->plural)
        return NULL;
    AUTO_FREE char *name = route_kind_name(route);
    const struct profile_kind *rules = profile_kind(store->profile, name);
    return rules ? &store->kinds[rules - store->profile->kinds] : NULL;
}

struct resource *store_get(const struct store *store, const char *key)
{
    struct resource *lease = store->default_owner;
    return lease && same(lease->key, key) ? lease : map_get(&store->resources, key);
}

struct resource *store_find(const struct store *store, const struct managed_kind *kind,
                            const char *namespace, const char *name)
{
    if (!kind->kind)
        return NULL;
    AUTO_FREE char *key = report_name(kind->kind, kind->kind->namespaced ? namespace : "", name);
    return store_get(store, key);
}

struct resource *store_entry(struct store *store, struct managed_kind *kind, const char *namespace,
                             const char *name, int64_t now)
{
    struct resource *resource = store_find(store, kind, namespace, name);
    if (resource || !kind->kind || kind == &store->lease_kind || is_empty(name))
        return resource;
    const struct vec *watched = &store->profile->watch_namespaces;
    if (!kind->kind->namespaced)
    namespace = "";
    else if (is_empty(namespace) ||
             (watched->count && !strings_have(watched, namespace))) return NULL;
    AUTO_FREE char *key = report_name(kind->kind, namespace, name);
    resource = resource_new(kind, key, namespace, name);
    resource->api.owner_changed_at = now;
    map_put(&store->resources, resource->key, resource);
    return resource;
}

bool store_shares_unowned(const struct store *store)
{
    return store->share_unowned || same(store->removing, store->me);
}

bool store_is_mine(const struct store *store, const struct resource *resource)
{
    const char *owner =
        resource_lives(resource) ? resource->api.marks.owner : resource->api.last_owner;
    if (is_empty(owner) && store_shares_unowned(store))
        return resource != store->default_owner;
    return same(owner, store->me);
}

/* False if the chain of parents would form a cycle, or be too long to walk on each write. */
static bool may_be_parent(const struct resource *parent, const struct resource *resource)
{
    for (size_t depth = 0; parent; parent = parent->api.parent)
        if (parent == resource || ++depth > MAX_ANCESTORS)
            return false;
    return true;
}

static void set_parent(struct resource *resource, struct resource *parent, bool controller)
{
    struct stored *api = &resource->api;
    parent = may_be_parent(parent, resource) ? parent : NULL;
    api->controlled = parent && controller;
    if (parent == api->parent)
        return;
    if (api->parent) {
        vec_remove(&api->parent->api.referrers, resource);
        resource_unref(api->parent);
    }
    api->parent = parent;
    if (parent)
        vec_push(&resource_ref(parent)->api.referrers, resource);
}

static struct resource *named_parent(struct store *store, const struct resource *resource,
                                     struct span object, int64_t now)
{
    const struct profile_kind *rules = resource->kind->rules;
    char name[NAME_SIZE], namespace[NAME_SIZE];
    return profile_named_parent(rules, object, resource->namespace, namespace, name)
               ? store_entry(store, &store->kinds[rules->parent], namespace, name, now)
               : NULL;
}

static struct resource *owning_parent(struct store *store, const struct meta *meta,
                                      bool controller_only, int64_t now)
{
    char name[NAME_SIZE];
    size_t kind;
    return profile_owning_parent(store->served, store->profile->kind_count, meta, controller_only,
                                 &kind, name)
               ? store_entry(store, &store->kinds[kind], meta->namespace, name, now)
               : NULL;
}

static void link_parent(struct store *store, struct resource *resource, struct span object,
                        const struct meta *meta, int64_t now)
{
    struct resource *parent = named_parent(store, resource, object, now);
    struct resource *controller = parent ? NULL : owning_parent(store, meta, true, now);
    /* A resource that an operator made for another one starts out with the same owner. */
    if (!parent && !controller && !resource->api.marks.owner && !resource->kind->rules->follower)
        parent = owning_parent(store, meta, false, now);
    set_parent(resource, controller ? controller : parent, controller != NULL);
}

/* Most resources belong to this owner, so they share `store->me` and do not each hold a copy. */
static void set_last_owner(const struct store *store, struct resource *resource, const char *id)
{
    if (resource->api.last_owner != store->me)
        free((char *)resource->api.last_owner);
    resource->api.last_owner = id && same(id, store->me) ? store->me : xstrdup(id);
}

static void clear_marks(struct resource *resource)
{
    resource->api.marks.owner = NULL;
    ownership_keys_free(&resource->api.marks);
}

/* Returns whether the owner label has changed. */
static bool read_marks(const struct store *store, struct resource *resource,
                       const struct meta *meta)
{
    struct stored *api = &resource->api;
    struct ownership_keys marks = { 0 };
    ownership_keys_read(&marks, store->keys, meta);
    AUTO_FREE char *owner = marks.owner;
    bool changed = !same(owner, api->marks.owner);
    clear_marks(resource);
    if (!is_empty(owner))
        set_last_owner(store, resource, owner);
    if (owner)
        marks.owner = (char *)(*owner ? api->last_owner : "");
    api->marks = marks;
    return changed;
}

static void end_move(struct resource *resource, int64_t now)
{
    resource->move.state = (struct move_state){ 0 };
    set_string(&resource->move.blocked, NULL);
    resource->api.owner_changed_at = now;
}

/* Resets the recorded resourceVersions. They go backwards only when etcd is restored from a backup,
 * which makes the recorded ones meaningless. */
static void forget_versions(struct resource *resource, int64_t version)
{
    struct delivered *delivered = &resource->delivered;
    delivered->shown_version = MIN(delivered->shown_version, version);
    delivered->withheld_version = delivered->withheld ? version : 0;
    delivered->shown_since = delivered->withheld_since = 0;
    resource->api.stale_below = 0;
    resource->api.gained_version = MIN(resource->api.gained_version, version);
    resource->move.conflict_below = resource->move.patched_to = 0;
}

static void read_rules(struct resource *resource, struct span object)
{
    const struct profile_kind *rules = resource->kind->rules;
    resource->api.busy = expression_first(&rules->busy, object);
    resource->api.has_pause_mark =
        rules->view == VIEW_PAUSED &&
        span_is(field_get(object, rules->pause_path), rules->pause_value);
}

static void update(struct store *store, struct resource *resource, struct span object,
                   const struct meta *meta, int64_t now)
{
    struct stored *api = &resource->api;
    bool fresh = !resource_lives(resource) || !same(api->uid, meta->uid);
    bool was_mine = !fresh && store_is_mine(store, resource);
    if (meta->version < api->version)
        forget_versions(resource, meta->version);
    if (fresh) {
        set_string(&api->uid, meta->uid);
        clear_marks(resource);
        set_last_owner(store, resource, NULL);
    }
    api->presence = PRESENCE_LIVING;
    api->version = meta->version;
    api->observed_at = now;
    api->terminating = meta->terminating;
    api->has_owners = meta->owners.data != NULL;
    free(api->labels);
    api->labels = meta->labels.data ? xstrndup(meta->labels.data, meta->labels.size) : NULL;
    bool owner_changed = read_marks(store, resource, meta);
    read_rules(resource, object);

    bool mine = store_is_mine(store, resource);
    if (fresh || owner_changed)
        end_move(resource, now);
    if (mine && !was_mine)
        api->gained_version = meta->version;
    if (resource == store->default_owner) {
        free(store->removing);
        store->removing = scan_dup(scan_get(meta->annotations, REMOVING_ANNOTATION));
    } else {
        store->has_seen_other_owner |= !mine && !is_empty(api->marks.owner);
    }
}

bool store_is_newer(const struct resource *resource, const struct meta *meta)
{
    /* A 404 has no resourceVersion, so the UID is what stops an older copy from reviving a deleted
     * object. */
    bool deleted = resource->api.presence == PRESENCE_GONE && same(resource->api.uid, meta->uid);
    return meta->version > resource->api.version && !deleted;
}

void store_record(struct store *store, struct resource *resource, struct span object,
                  const struct meta *meta, int64_t now)
{
    update(store, resource, object, meta, now);
    link_parent(store, resource, object, meta, now);
    struct resource *parent = resource->api.parent;
    if (parent && parent->api.presence == PRESENCE_UNKNOWN) {
        parent->api.stale_below = INT64_MAX; /* makes the reconciler GET the parent */
        store->changed(parent, store->arg);
    }
    store->changed(resource, store->arg);
}

void store_record_deleted(struct store *store, struct resource *resource, struct span object,
                          const struct meta *meta, int64_t now)
{
    struct meta last = *meta;
    last.version = MAX(meta->version, resource->api.version);
    update(store, resource, object, &last, now);
    store_mark_deleted(store, resource, now);
}

void store_mark_deleted(struct store *store, struct resource *resource, int64_t now)
{
    struct stored *api = &resource->api;
    struct resource *parent = api->parent;
    api->presence = PRESENCE_GONE;
    api->observed_at = now;
    api->stale_below = 0;
    api->terminating = false;
    api->busy = NULL;
    clear_marks(resource);
    set_string(&api->labels, NULL);
    set_parent(resource, NULL, false);
    end_move(resource, now);
    store->changed(resource, store->arg);
    if (parent)
        /* The parent's move may have been waiting for the deleted resource. */
        store->changed(parent, store->arg);
}

static void resource_free(struct store *store, struct resource *resource)
{
    map_remove(&store->resources, resource->key);
    clear_marks(resource);
    vec_free(&resource->api.referrers);
    free(resource->api.uid);
    free(resource->api.labels);
    set_last_owner(store, resource, NULL);
    free(resource->move.blocked);
    free(resource);
}

void store_sweep(struct store *store, int64_t now)
{
    size_t kept = SIZE_MAX;
    for (int64_t age = TOMBSTONE_AGE; age && kept > MAX_TOMBSTONES; age /= 2) {
        kept = 0;
        MAP_FOREACH (struct resource *, resource, &store->resources) {
            /* While the sidecar's own watch is down, a resource that the store has never seen may
             * have been hidden from the operator. That record must be kept. */
            bool unseen = resource->api.presence == PRESENCE_UNKNOWN && resource->delivered.missed;
            if (resource_lives(resource) || resource->references || resource->move.takeover ||
                unseen)
                continue;
            /* A write in flight references its resources, and a resource references its parent. */
            assert(!resource->activity.writes && !resource->activity.tunnels);
            assert(!resource->api.referrers.count);
            if (now - resource->api.owner_changed_at > (resource->api.uid ? age : UNKNOWN_AGE))
                resource_free(store, resource);
            else
                kept++;
        }
    }
}

void store_free(struct store *store)
{
    MAP_FOREACH (struct resource *, resource, &store->resources)
        resource_free(store, resource);
    if (store->default_owner)
        resource_free(store, store->default_owner);
    map_free(&store->resources);
    free(store->kinds);
    free(store->served);
    free(store->removing);
}
