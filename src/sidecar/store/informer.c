#include "sidecar/store/informer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/discovery/storage_version.h"
#include "kube/informer/relist.h"

#define SWEEP_PERIOD MINUTE
#define RESOLVE_PERIOD (2 * SECOND) /* least time between discoveries of a failing kind */

/* The watches on one kind, and the search for the API version at which to watch it. */
struct kind_informer {
    struct informer *informer;
    struct managed_kind *managed;
    struct vec watches;
    enum kind_state state;
    struct discovery_wait *discovery;
    struct storage_lookup *lookup;
    int64_t resolved_at;
    bool failed;   /* a watch has failed since the version was chosen */
    bool checking; /* an upgrade may have changed the storage version */
};

/* A watch on one kind, in one namespace or in all. */
struct namespace_watch {
    struct kind_informer *of;
    const char *namespace;
    struct watch *watch;
    struct relist relist;
};

struct informer {
    struct kube *kube;
    struct discovery *discovery;
    struct store *store;
    const struct informer_handler *handler;
    void *arg;
    struct vec kinds;
    struct timer *sweeper;
    struct error problem;
};

static struct kind_informer *find_kind(const struct informer *informer,
                                       const struct managed_kind *managed)
{
    VEC_FOREACH (struct kind_informer *, kind, &informer->kinds)
        if (kind->managed == managed)
            return kind;
    abort();
}

static bool covers(const struct namespace_watch *watch, const char *namespace)
{
    return !watch->namespace || same(watch->namespace, namespace);
}

static void on_object(struct span object, bool gone, void *arg)
{
    struct namespace_watch *watch = arg;
    struct store *store = watch->of->informer->store;
    int64_t now = clock_now();
    struct meta meta;
    meta_read(object, &meta);
    struct resource *resource =
        store_entry(store, watch->of->managed, meta.namespace, meta.name, now);
    if (!resource)
        return;
    bool overrules = relist_overrules(&watch->relist, resource->api.observed_at);
    resource->api.observed_at = now;
    resource->api.listed = watch->relist.pending;
    if (gone && (meta.version >= resource->api.version || same(resource->api.uid, meta.uid)))
        store_record_deleted(store, resource, object, &meta, now);
    else if (!gone && (overrules || store_is_newer(resource, &meta)))
        store_record(store, resource, object, &meta, now);
}

static void on_list_begin(void *arg)
{
    struct namespace_watch *watch = arg;
    relist_begin(&watch->relist, watch->watch);
}

static void drop_if_unlisted(const struct namespace_watch *watch, struct resource *resource)
{
    if (!resource || resource->kind != watch->of->managed || !covers(watch, resource->namespace))
        return;
    struct stored *api = &resource->api;
    bool omitted = relist_omitted(&watch->relist, api->observed_at, api->version, api->listed);
    api->listed = false;
    if (omitted && api->presence != PRESENCE_GONE)
        store_mark_deleted(watch->of->informer->store, resource, clock_now());
}

static void drop_unlisted(const struct namespace_watch *watch)
{
    const struct store *store = watch->of->informer->store;
    drop_if_unlisted(watch, store->default_owner);
    MAP_FOREACH (struct resource *, resource, &store->resources)
        drop_if_unlisted(watch, resource);
}

static bool is_listing(const struct kind_informer *kind)
{
    VEC_FOREACH (const struct namespace_watch *, watch, &kind->watches)
        if (watch->relist.pending)
            return true;
    return false;
}

static void on_list_end(void *arg)
{
    struct namespace_watch *watch = arg;
    struct informer *informer = watch->of->informer;
    relist_end(&watch->relist, watch->watch);
    drop_unlisted(watch);
    if (!is_listing(watch->of))
        watch->of->state = KIND_LISTED;
    informer->handler->listed(informer->arg);
}

static void rediscover(struct kind_informer *kind);

static void report_problem(struct informer *informer, const struct error *err)
{
    if (!same(err->message, informer->problem.message))
        log_warning("%s", err->message);
    informer->problem = *err;
}

static void on_failed(const struct error *err, void *arg)
{
    struct kind_informer *kind = ((struct namespace_watch *)arg)->of;
    struct informer *informer = kind->informer;
    report_problem(informer, err);
    /* The API version may have been removed, or may need a conversion webhook that is down. */
    bool of_version = err->status == 404 || err->status == 429 || err->status >= 500;
    if (of_version && kind->managed != &informer->store->lease_kind &&
        clock_now() >= kind->resolved_at + RESOLVE_PERIOD) {
        kind->failed = true;
        rediscover(kind);
    }
}

static void add_watch(struct kind_informer *kind, const char *namespace, const char *field_selector)
{
    static const struct watch_handler handler = { on_list_begin, on_object, on_list_end, on_failed,
                                                  NULL };
    struct namespace_watch *watch = NEW(struct namespace_watch);
    *watch = (struct namespace_watch){ kind, namespace, .relist.pending = true };
    struct watch_options options = { .kind = kind->managed->kind,
                                     .namespace = namespace,
                                     .field_selector = field_selector,
                                     .metadata_only = !kind->managed->needs_full_object };
    watch->watch = watch_start(kind->informer->kube, &options, &handler, watch);
    vec_push(&kind->watches, watch);
}

static void stop_watches(struct kind_informer *kind)
{
    VEC_FOREACH (struct namespace_watch *, watch, &kind->watches)
        watch_stop(watch->watch);
    vec_free_all(&kind->watches);
}

/* Restarts the kind's watches at the API version `served`, which is NULL if the kind is not
 * served. */
static void watch_at(struct kind_informer *kind, const struct kind *served)
{
    struct informer *informer = kind->informer;
    const struct vec *namespaces = &informer->store->profile->watch_namespaces;
    kind->resolved_at = clock_now();
    kind->failed = false;
    if (served && served == kind->managed->kind && kind->watches.count)
        return;
    stop_watches(kind);
    if (!served) {
        kind->state = KIND_NOT_SERVED;
        informer->handler->listed(informer->arg);
        return;
    }
    log_debug("watching %s at %s", kind->managed->rules->resource, served->version);
    store_set_kind(informer->store, kind->managed, served);
    if (!served->namespaced || !namespaces->count)
        add_watch(kind, NULL, NULL);
    else
        VEC_FOREACH (const char *, namespace, namespaces)
            add_watch(kind, namespace, NULL);
}

/* Returns the kind at its preferred version, or NULL if it is not served. */
static const struct kind *find_served(const struct kind_informer *kind)
{
    const char *resource = kind->managed->rules->resource;
    const struct kind *served =
        discovery_resolve(kind->informer->discovery, resource, &(struct error){ 0 });
    AUTO_FREE char *name = served ? kind_name(served) : NULL;
    return same(name, resource) ? served : NULL;
}

static bool is_watching(const struct kind_informer *kind)
{
    return kind->watches.count && !kind->failed;
}

static void end_check(struct kind_informer *kind)
{
    if (!kind->checking)
        return;
    kind->checking = false;
    kind->informer->handler->checked(kind->informer->arg);
}

/* Chooses the versions to watch and to patch at. `storage` is NULL if no version is known to be the
 * storage version. */
static void choose_versions(struct kind_informer *kind, const char *storage)
{
    const struct discovery *discovery = kind->informer->discovery;
    struct managed_kind *managed = kind->managed;
    const struct kind *served = find_served(kind);
    const struct kind *stored = served ? discovery_at_version(discovery, served, storage) : NULL;
    if (served && storage && !stored) {
        struct error err;
        error_set(&err, "discovery does not list the storage version of %s yet",
                  managed->rules->resource);
        report_problem(kind->informer, &err);
        rediscover(kind);
        return;
    }
    const struct kind *watched =
        served ? discovery_at_version(discovery, served, managed->rules->version) : NULL;
    watched = watched ? watched : stored;
    /* With no other hint, a watch that works is kept, and one that fails tries the next version. */
    if (!watched && is_watching(kind))
        watched = managed->kind;
    else if (!watched && served)
        watched = kind->watches.count ? discovery_next_version(discovery, managed->kind) : served;
    if (served)
        managed->patched_kind = stored ? stored : watched;
    watch_at(kind, watched);
    end_check(kind);
}

static void on_storage_version(const char *version, const struct error *failure, void *arg)
{
    struct kind_informer *kind = arg;
    kind->lookup = NULL;
    if (failure) {
        report_problem(kind->informer, failure);
        rediscover(kind);
    } else {
        choose_versions(kind, version);
    }
}

static void resolve(struct kind_informer *kind)
{
    struct informer *informer = kind->informer;
    const struct kind *served = find_served(kind);
    /* A kind that is already watched is looked up even if discovery shows only one version, because
     * an API server that has just restarted may not show them all. */
    if (served && (kind->watches.count ? !group_is_built_in(served->group)
                                       : storage_version_may_differ(informer->discovery, served)))
        kind->lookup = storage_version_fetch(informer->kube, informer->discovery, served,
                                             on_storage_version, kind);
    else
        choose_versions(kind, served ? served->version : NULL);
}

static void on_discovered(const struct error *failure, void *arg)
{
    struct kind_informer *kind = arg;
    kind->discovery = NULL;
    /* An API server that is starting may omit a kind from discovery. So if discovery fails,
     * existing watches are left to keep retrying. */
    if (!failure || !kind->watches.count) {
        resolve(kind);
    } else if (kind->checking) {
        report_problem(kind->informer, failure);
        rediscover(kind);
    } else {
        kind->failed = false;
    }
}

static void rediscover(struct kind_informer *kind)
{
    if (!kind->discovery && !kind->lookup)
        kind->discovery = discovery_refresh(kind->informer->discovery, on_discovered, kind);
}

void informer_rediscover(struct informer *informer, const struct managed_kind *managed)
{
    struct kind_informer *kind = find_kind(informer, managed);
    if (kind->state == KIND_NOT_SERVED) {
        kind->state = KIND_PENDING;
        rediscover(kind);
    }
}

static void on_checked(const char *version, const struct error *failure, void *arg)
{
    struct kind_informer *kind = arg;
    kind->lookup = NULL;
    if (failure || kind->failed ||
        (version && !same(version, kind->managed->patched_kind->version)))
        rediscover(kind);
    else
        end_check(kind);
}

void informer_check_storage_versions(struct informer *informer)
{
    VEC_FOREACH (struct kind_informer *, kind, &informer->kinds) {
        if (!kind->watches.count || group_is_built_in(kind->managed->kind->group))
            continue;
        kind->checking = true;
        /* A lookup that is under way may have read the CRD before the upgrade. */
        storage_version_cancel(take(&kind->lookup));
        discovery_cancel(take(&kind->discovery));
        kind->lookup = storage_version_fetch(informer->kube, informer->discovery,
                                             kind->managed->kind, on_checked, kind);
    }
}

bool informer_is_checking(const struct informer *informer, const struct managed_kind *kind)
{
    return find_kind(informer, kind)->checking;
}

enum kind_state informer_kind_state(const struct informer *informer,
                                    const struct managed_kind *kind)
{
    return find_kind(informer, kind)->state;
}

void informer_record(struct informer *informer, struct managed_kind *kind, struct span object)
{
    AUTO_FREE char *api_version = kind_api_version(kind->kind);
    struct span type = scan_get(object, "kind");
    bool same_kind = scan_equals(type, kind->kind->kind);
    bool fit = kind->needs_full_object
                   ? same_kind && scan_equals(scan_get(object, "apiVersion"), api_version)
                   : same_kind || scan_equals(type, "PartialObjectMetadata");
    struct meta meta;
    if (!fit || !meta_read(object, &meta))
        return;
    int64_t now = clock_now();
    struct resource *resource = store_entry(informer->store, kind, meta.namespace, meta.name, now);
    if (!resource || !store_is_newer(resource, &meta))
        return;
    /* If the watch is past this resourceVersion and the store lacks it, the object has since been
     * deleted. */
    VEC_FOREACH (const struct namespace_watch *, watch, &find_kind(informer, kind)->watches)
        if (covers(watch, meta.namespace) && !watch->relist.pending &&
            meta.version <= version_number(watch_position(watch->watch)))
            return;
    store_record(informer->store, resource, object, &meta, now);
}

const char *informer_accept(const struct managed_kind *kind)
{
    return kind->needs_full_object ? TYPE_JSON : ACCEPT_METADATA;
}

bool informer_record_reply(struct informer *informer, struct resource *resource,
                           int64_t version_before, const struct kube_reply *reply)
{
    if (kube_ok(reply)) {
        informer_record(informer, resource->kind, reply->body);
        return true;
    }
    /* An API server that is starting may answer 404 for a whole kind. Only a 404 that names the
     * resource means that it was deleted. */
    if (reply->status != 404 ||
        !scan_equals(scan_path(reply->body, "details.name"), resource->name))
        return false;
    if (resource->api.version == version_before && resource->api.presence != PRESENCE_GONE)
        store_mark_deleted(informer->store, resource, clock_now());
    return true;
}

void informer_relist(struct informer *informer)
{
    VEC_FOREACH (const struct kind_informer *, kind, &informer->kinds) {
        VEC_FOREACH (struct namespace_watch *, watch, &kind->watches)
            relist_request(&watch->relist, watch->watch);
    }
}

bool informer_listed(const struct informer *informer)
{
    VEC_FOREACH (const struct kind_informer *, kind, &informer->kinds)
        if (kind->state == KIND_PENDING || is_listing(kind))
            return false;
    return true;
}

bool informer_all_served(const struct informer *informer)
{
    VEC_FOREACH (const struct kind_informer *, kind, &informer->kinds)
        if (kind->state == KIND_NOT_SERVED)
            return false;
    return true;
}

const char *informer_problem(const struct informer *informer)
{
    return informer->problem.message;
}

void informer_positions(const struct informer *informer, bool sure, json_t *positions)
{
    VEC_FOREACH (const struct kind_informer *, kind, &informer->kinds) {
        const char *name = kind->managed->rules->resource;
        VEC_FOREACH (const struct namespace_watch *, watch, &kind->watches) {
            AUTO_FREE char *key = format("%s%s%s", or_empty(name), watch->namespace ? " " : "",
                                         or_empty(watch->namespace));
            int64_t position = sure ? version_number(watch_position(watch->watch)) : 0;
            if (name)
                json_object_set_new(positions, key, json_integer(position));
        }
    }
}

static void sweep(void *arg)
{
    struct informer *informer = arg;
    store_sweep(informer->store, clock_now());
    timer_after(informer->sweeper, SWEEP_PERIOD);
    VEC_FOREACH (struct kind_informer *, kind, &informer->kinds)
        if (kind->state == KIND_NOT_SERVED && kind->managed->kind)
            rediscover(kind);
}

static struct kind_informer *add_kind(struct informer *informer, struct managed_kind *managed)
{
    struct kind_informer *kind = NEW(struct kind_informer);
    *kind = (struct kind_informer){ .informer = informer, .managed = managed };
    vec_push(&informer->kinds, kind);
    return kind;
}

struct informer *informer_new(struct kube *kube, struct discovery *discovery, struct store *store,
                              const struct informer_handler *handler, void *arg)
{
    struct informer *informer = NEW(struct informer);
    *informer = (struct informer){ kube, discovery, store, handler, .arg = arg };
    informer->sweeper = timer_new(kube_loop(kube), sweep, informer);
    timer_after(informer->sweeper, SWEEP_PERIOD);
    for (size_t i = 0; i < store->profile->kind_count; i++)
        resolve(add_kind(informer, &store->kinds[i]));
    if (store->default_owner) {
        AUTO_FREE char *selector = format("metadata.name=%s", store->default_owner->name);
        add_watch(add_kind(informer, &store->lease_kind), store->default_owner->namespace,
                  selector);
    }
    return informer;
}

void informer_free(struct informer *informer)
{
    if (!informer)
        return;
    VEC_FOREACH (struct kind_informer *, kind, &informer->kinds) {
        stop_watches(kind);
        discovery_cancel(kind->discovery);
        storage_version_cancel(kind->lookup);
    }
    vec_free_all(&informer->kinds);
    timer_free(informer->sweeper);
    free(informer);
}
