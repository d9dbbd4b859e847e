#include "kube/informer/cache.h"

#include "base/clock.h"
#include "base/text.h"
#include "kube/informer/relist.h"

struct cache {
    struct cache_handler handler;
    void *arg;
    char *group_prefix, *api_version, *kind;
    struct watch *watch;
    struct map entries;
    struct relist relist;
    bool listed, filtered;
    int64_t awaited_version, awaited_since; /* of the last write at another API version */
    struct error problem;
};

static void entry_free(const struct cache *cache, struct cached *entry)
{
    if (entry)
        (cache->handler.release ? cache->handler.release : free)(entry->data);
    free(entry);
}

static void drop(struct cache *cache, struct cached *entry)
{
    map_remove(&cache->entries, entry->key);
    cache->handler.changed(entry, true, cache->arg);
    entry_free(cache, entry);
}

static struct cached *entry_new(const char *key, const struct meta *meta, void *data)
{
    size_t size = strlen(key) + strlen(meta->namespace) + strlen(meta->uid) + 3;
    struct cached *entry = xcalloc(1, sizeof *entry + size);
    char *key_end = stpcpy(entry->key, key), *namespace_end = stpcpy(key_end + 1, meta->namespace);
    stpcpy(namespace_end + 1, meta->uid);
    entry->name = key_end - strlen(meta->name);
    entry->namespace = key_end + 1;
    entry->uid = namespace_end + 1;
    entry->version = meta->version;
    entry->data = data;
    entry->received_at = clock_now();
    return entry;
}

static void store(struct cache *cache, const char *key, struct span object, const struct meta *meta)
{
    struct cached *old = map_get(&cache->entries, key);
    const void *kept = old && same(old->uid, meta->uid) ? old->data : NULL;
    void *data = cache->handler.extract ? cache->handler.extract(object, meta, kept, cache->arg)
                                        : xstrndup(object.data, object.size);
    if (data) {
        struct cached *entry = entry_new(key, meta, data);
        entry_free(cache, map_put(&cache->entries, entry->key, entry));
        cache->handler.changed(entry, false, cache->arg);
    } else if (old) {
        drop(cache, old);
    }
}

static void on_object(struct span object, bool gone, void *arg)
{
    struct cache *cache = arg;
    struct meta meta;
    meta_read(object, &meta);
    AUTO_FREE char *key = object_key(meta.namespace, meta.name);
    struct cached *old = map_get(&cache->entries, key);
    bool stale = old && (gone ? meta.version < old->version : meta.version <= old->version);
    bool applies = !stale || relist_overrules(&cache->relist, old->received_at);
    if (applies && !gone)
        store(cache, key, object, &meta);
    else if (applies && old)
        drop(cache, old);
    struct cached *entry = cache->relist.pending ? map_get(&cache->entries, key) : NULL;
    if (entry)
        entry->listed = true;
}

void cache_write_through(struct cache *cache, struct span object)
{
    struct meta meta;
    if (!scan_equals(scan_get(object, "kind"), cache->kind) || !meta_read(object, &meta))
        return;
    AUTO_FREE char *api_version = scan_dup(scan_get(object, "apiVersion"));
    if (!same(api_version, cache->api_version)) {
        if (after_prefix(api_version, cache->group_prefix)) {
            cache->awaited_version = MAX(cache->awaited_version, meta.version);
            cache->awaited_since = clock_now();
        }
        return;
    }
    AUTO_FREE char *key = object_key(meta.namespace, meta.name);
    const struct cached *old = map_get(&cache->entries, key);
    /* If the watch has passed this version and the cache lacks the object, the object has since
     * been deleted. */
    bool is_new = !old && !cache->filtered && cache_listed(cache) &&
                  meta.version > version_number(watch_position(cache->watch));
    if (old ? meta.version > old->version : is_new)
        store(cache, key, object, &meta);
}

int64_t cache_awaits_write_since(const struct cache *cache)
{
    bool awaits = version_number(watch_position(cache->watch)) < cache->awaited_version;
    return awaits ? cache->awaited_since : 0;
}

void cache_write_through_creates(struct cache *cache)
{
    cache->filtered = false;
}

static void on_list_begin(void *arg)
{
    struct cache *cache = arg;
    relist_begin(&cache->relist, cache->watch);
    /* The list holds that write, unless etcd was restored. */
    if (watch_list_asked_at(cache->watch) > cache->awaited_since)
        cache->awaited_version = 0;
}

static void on_list_end(void *arg)
{
    struct cache *cache = arg;
    /* The list stays pending while the handler is told of the deletions. */
    struct relist ended = cache->relist;
    relist_end(&ended, cache->watch);
    MAP_FOREACH (struct cached *, entry, &cache->entries) {
        bool listed = entry->listed;
        entry->listed = false;
        if (relist_omitted(&ended, entry->received_at, entry->version, listed))
            drop(cache, entry);
    }
    cache->listed = true;
    cache->relist = ended;
    cache->problem.message[0] = '\0';
    cache->handler.changed(NULL, false, cache->arg);
}

static void on_failed(const struct error *err, void *arg)
{
    struct cache *cache = arg;
    cache->problem = *err;
    cache->handler.changed(NULL, false, cache->arg);
}

static void on_resumed(void *arg)
{
    struct cache *cache = arg;
    cache->problem.message[0] = '\0';
    cache->handler.changed(NULL, false, cache->arg);
}

struct cache *cache_new(struct kube *kube, const struct watch_options *options,
                        const struct cache_handler *handler, void *arg)
{
    static const struct watch_handler watching = { on_list_begin, on_object, on_list_end, on_failed,
                                                   on_resumed };
    struct cache *cache = NEW(struct cache);
    *cache = (struct cache){ *handler,
                             arg,
                             format("%s/", options->kind->group),
                             kind_api_version(options->kind),
                             xstrdup(options->kind->kind),
                             .filtered = options->namespace || options->label_selector ||
                                         options->field_selector,
                             .watch = watch_start(kube, options, &watching, cache) };
    return cache;
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    watch_stop(cache->watch);
    MAP_FOREACH (struct cached *, entry, &cache->entries)
        entry_free(cache, entry);
    map_free(&cache->entries);
    free(cache->group_prefix);
    free(cache->api_version);
    free(cache->kind);
    free(cache);
}

struct cache *cache_observed_new(struct kube *kube, const struct watch_options *options,
                                 const struct cache_handler *handler, void *arg,
                                 const struct cache_observer *observer)
{
    struct cache *cache = cache_new(kube, options, handler, arg);
    if (observer->cache)
        observer->cache(cache, true, observer->arg);
    return cache;
}

void cache_observed_free(struct cache *cache, const struct cache_observer *observer)
{
    if (cache && observer->cache)
        observer->cache(cache, false, observer->arg);
    cache_free(cache);
}

bool cache_listed(const struct cache *cache)
{
    /* A watch whose position has expired has lost events, and reports no failure. */
    bool expired = !watch_current(cache->watch) && !cache->problem.message[0];
    return cache->listed && !cache->relist.pending && !expired;
}

int64_t cache_read_at(const struct cache *cache)
{
    return cache_listed(cache) && watch_current(cache->watch) ? watch_list_asked_at(cache->watch)
                                                              : 0;
}

void cache_relist(struct cache *cache)
{
    relist_request(&cache->relist, cache->watch);
}

struct watch *cache_watch(const struct cache *cache)
{
    return cache->watch;
}

const char *cache_problem(const struct cache *cache)
{
    return cache->problem.message[0] && !watch_current(cache->watch) ? cache->problem.message
                                                                     : NULL;
}

const struct cached *cache_get(const struct cache *cache, const char *key)
{
    return map_get(&cache->entries, key);
}

const struct map *cache_entries(const struct cache *cache)
{
    return &cache->entries;
}
