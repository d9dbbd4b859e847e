/* A collection that a watch keeps up to date. Of each object it holds the identity, and whatever
 * its user picks out of the JSON text. */
#ifndef BATON_KUBE_CACHE_H
#define BATON_KUBE_CACHE_H

#include "base/map.h"
#include "kube/meta.h"
#include "kube/watch.h"

struct cache;

struct cached {
    const char *namespace, *name, *uid;
    int64_t version;
    void *data;
    int64_t heard_at;
    bool listed;
    char key[]; /* as object_key() */
};

struct cache_handler {
    /* Returns what to keep, or NULL to leave the object out. `old` is what was kept of the same
     * object, or NULL, and is released afterwards. Without this, the whole text is kept. */
    void *(*extract)(struct span object, const struct meta *meta, const void *old, void *arg);
    void (*release)(void *data); /* free() if NULL */
    /* An entry has come or changed, or, with `gone`, is about to go. After each list, and when the
     * problem changes, it is called with no entry. It must not free the cache. */
    void (*changed)(const struct cached *entry, bool gone, void *arg);
};

struct cache *cache_new(struct kube *kube, const struct watch_options *options,
                        const struct cache_handler *handler, void *arg);
void cache_free(struct cache *cache); /* accepts NULL */

/* Whoever decides from a set of caches that come and go. */
struct cache_observer {
    void (*changed)(void *arg);
    /* Optional. A cache that should learn from the observer's writes has come, or is about to go.
     */
    void (*cache)(struct cache *cache, bool present, void *arg);
    void *arg;
};

/* cache_new() and cache_free(), which tell the observer. */
struct cache *cache_observed_new(struct kube *kube, const struct watch_options *options,
                                 const struct cache_handler *handler, void *arg,
                                 const struct cache_observer *observer);
void cache_observed_free(struct cache *cache, const struct cache_observer *observer);

bool cache_listed(const struct cache *cache);
/* When its list was asked for, by clock_now(); 0 unless it has listed and is up to date. */
int64_t cache_read_at(const struct cache *cache);
void cache_relist(struct cache *cache);
/* Why it is not up to date, or NULL. */
const char *cache_problem(const struct cache *cache);
const struct cached *cache_get(const struct cache *cache, const char *key);
const struct map *cache_entries(const struct cache *cache); /* of struct cached */

/* Takes the reply to a write, so that a writer sees its own change before the watch brings
 * it. A cache with a namespace or a selector takes only objects that it holds already. */
void cache_learn(struct cache *cache, struct span object);
/* Lifts that limit, for a cache whose `extract` leaves out all that its selectors do. */
void cache_learn_new_objects(struct cache *cache);

#endif
