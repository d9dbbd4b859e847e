#include "handoff/lease_watch.h"

#include <assert.h>

#include "base/clock.h"
#include "base/text.h"

static bool is_default_lease(const struct lease_watch *watch, const struct cached *entry)
{
    AUTO_FREE char *name = default_lease_name(watch->operator_name);
    return same(entry->name, name);
}

/* The caller may have listed the Leases before the watch began. The cache never held a Lease that
 * was deleted in between, so it cannot report that deletion. */
static void drop_missing_leases(const struct lease_watch *watch)
{
    AUTO_STRINGS struct vec ids = { 0 };
    bool has_default = false;
    MAP_FOREACH (const struct cached *, entry, cache_entries(watch->cache)) {
        struct span labels = scan_path(span_of(entry->data), "metadata.labels");
        char *id = scan_dup(scan_get(labels, OWNER_ID_LABEL));
        if (id)
            vec_push(&ids, id);
        has_default |= is_default_lease(watch, entry);
    }
    owner_leases_retain(watch->owners, &ids);
    if (!has_default && watch->handler->default_changed)
        watch->handler->default_changed(span_of(NULL), watch->arg);
}

static void on_changed(const struct cached *entry, bool gone, void *arg)
{
    const struct lease_watch *watch = arg;
    const struct lease_watch_handler *handler = watch->handler;
    if (!entry) {
        if (cache_listed(watch->cache))
            drop_missing_leases(watch);
        if (handler->state_changed)
            handler->state_changed(watch->arg);
    } else if (is_default_lease(watch, entry)) {
        if (handler->default_changed)
            handler->default_changed(span_of(gone ? NULL : entry->data), watch->arg);
    } else {
        const struct owner *owner = owner_leases_observe(watch->owners, span_of(entry->data), gone,
                                                         clock_now(), clock_wall());
        if (handler->owner_changed)
            handler->owner_changed(owner, watch->arg);
    }
}

static const struct cache_observer *observer_of(const struct lease_watch *watch)
{
    static const struct cache_observer none;
    return watch->observer ? watch->observer : &none;
}

void lease_watch_start(struct lease_watch *watch, struct kube *kube)
{
    static const struct cache_handler handler = { .changed = on_changed };
    assert(!watch->cache);
    AUTO_FREE char *selector = format(OPERATOR_LABEL "=%s", watch->operator_name);
    struct watch_options options = { .kind = &kind_lease,
                                     .namespace = watch->namespace,
                                     .label_selector = selector,
                                     .list_only = watch->list_only };
    watch->cache = cache_observed_new(kube, &options, &handler, watch, observer_of(watch));
}

void lease_watch_stop(struct lease_watch *watch)
{
    cache_observed_free(take(&watch->cache), observer_of(watch));
}
