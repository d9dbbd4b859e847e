#include "node/controller/heartbeat.h"

#include "base/scan.h"
#include "base/text.h"

struct heartbeat {
    const struct cache_observer *observer;
    struct cache *cache;
    bool listed, seen;
};

static void *extract_renewal(struct span object, const struct meta *meta UNUSED, const void *old,
                             void *arg)
{
    struct heartbeat *heartbeat = arg;
    char *renewed_at = scan_dup(scan_path(object, "spec.renewTime"));
    heartbeat->seen |= heartbeat->listed && renewed_at && !same(renewed_at, old);
    return renewed_at;
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    struct heartbeat *heartbeat = arg;
    heartbeat->listed |= cache_listed(heartbeat->cache);
    heartbeat->observer->changed(heartbeat->observer->arg);
}

struct heartbeat *heartbeat_new(struct kube *kube, const char *node,
                                const struct cache_observer *observer)
{
    struct heartbeat *heartbeat = NEW(struct heartbeat);
    AUTO_FREE char *selector = format("metadata.name=%s", node);
    struct watch_options options = { &kind_lease, "kube-node-lease", .field_selector = selector };
    heartbeat->observer = observer;
    heartbeat->cache = cache_new(
        kube, &options, &(struct cache_handler){ extract_renewal, NULL, on_changed }, heartbeat);
    return heartbeat;
}

void heartbeat_free(struct heartbeat *heartbeat)
{
    if (!heartbeat)
        return;
    cache_free(heartbeat->cache);
    free(heartbeat);
}

bool heartbeat_seen(const struct heartbeat *heartbeat)
{
    return heartbeat->seen;
}

const char *heartbeat_problem(const struct heartbeat *heartbeat)
{
    return cache_problem(heartbeat->cache);
}
