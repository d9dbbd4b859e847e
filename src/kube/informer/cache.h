/* A cache of one collection, which a watch keeps up to date. For each object, the cache stores the
 * identity and whatever the user's callback extracts from the JSON text. */
#ifndef BATON_KUBE_INFORMER_CACHE_H
#define BATON_KUBE_INFORMER_CACHE_H

#include "base/map.h"
#include "kube/informer/watch.h"
#include "kube/object/meta.h"

struct cache;

struct cached {
    const char *namespace, *name, *uid;
    int64_t version;
    void *data;
    int64_t received_at; /* This and `listed` are for relist.h. */
    bool listed;
    char key[]; /* The key has the form that object_key() returns. */
};

struct cache_handler {
    /* Returns the data to store for an object, or NULL to leave the object out. `old` is the data
     * stored for the same object before, or NULL, and is released afterwards. If this callback is
     * NULL, the whole JSON text is stored. */
    void *(*extract)(struct span object, const struct meta *meta, const void *old, void *arg);
    void (*release)(void *data); /* Frees the result of `extract`. NULL means free(). */
    /* Runs when an entry was added or changed, or with `gone` just before the entry is freed. It
     * also runs with a NULL entry after each list, and when cache_problem() changes. It must not
     * free the cache. */
    void (*changed)(const struct cached *entry, bool gone, void *arg);
};

struct cache *cache_new(struct kube *kube, const struct watch_options *options,
                        const struct cache_handler *handler, void *arg);
void cache_free(struct cache *cache); /* accepts NULL */

/* The callbacks of a reconciler that reads from a changing set of caches. */
struct cache_observer {
    void (*changed)(void *arg);
    /* This optional callback runs when a cache has been created (`present`) or is about to be
     * freed. The observer can then pass the replies to its writes to cache_write_through(). */
    void (*cache)(struct cache *cache, bool present, void *arg);
    void *arg;
};

/* These work like cache_new() and cache_free(), and also notify the observer. */
struct cache *cache_observed_new(struct kube *kube, const struct watch_options *options,
                                 const struct cache_handler *handler, void *arg,
                                 const struct cache_observer *observer);
void cache_observed_free(struct cache *cache, const struct cache_observer *observer);

/* True if a list has completed and no other list is pending. */
bool cache_listed(const struct cache *cache);
/* Returns the clock_now() time at which the cache's list was requested, or 0 unless the cache has
 * listed and is up to date. */
int64_t cache_read_at(const struct cache *cache);
void cache_relist(struct cache *cache);
/* The watch that feeds the cache, for watch_current() and the like. Never stop or relist it. */
struct watch *cache_watch(const struct cache *cache);
/* Returns why the cache is not up to date, or NULL. */
const char *cache_problem(const struct cache *cache);
const struct cached *cache_get(const struct cache *cache, const char *key);
const struct map *cache_entries(const struct cache *cache); /* Each value is a struct cached. */

/* Stores the reply to a write, so that the writer sees its own change before the watch delivers it.
 * A cache that is limited to a namespace or by a selector only updates objects that it already
 * holds. */
void cache_write_through(struct cache *cache, struct span object);
/* A reply at another API version cannot be stored. Returns the time of that write, or 0 once the
 * watch has delivered it. Use this only for a cache with no namespace or selector. */
int64_t cache_awaits_write_since(const struct cache *cache);
/* Lets cache_write_through() add new objects to a cache with a namespace or a selector. Use this
 * only if the cache's `extract` leaves out every object that the namespace and selectors
 * exclude. */
void cache_write_through_creates(struct cache *cache);

#endif
