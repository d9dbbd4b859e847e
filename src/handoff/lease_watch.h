/* Watches the Leases of one operator, and keeps a struct owner_leases up to date with them. The
 * sidecar, the rollout controller and `baton handoff --wait` all follow the owners in this way. */
#ifndef BATON_HANDOFF_LEASE_WATCH_H
#define BATON_HANDOFF_LEASE_WATCH_H

#include "handoff/owner_leases.h"
#include "kube/informer/cache.h"

/* Each callback is optional, and must not stop the watch. */
struct lease_watch_handler {
    /* A Lease other than the default owner's has changed, and the owners have been updated. `owner`
     * is NULL if the Lease was deleted or has no owner id. */
    void (*owner_changed)(const struct owner *owner, void *arg);
    /* Receives the default owner's Lease, or an absent span if that Lease does not exist. */
    void (*default_changed)(struct span lease, void *arg);
    /* A list has ended, or the watch has failed or resumed. The cache says which. */
    void (*state_changed)(void *arg);
};

struct lease_watch {
    /* The caller sets these fields and then calls lease_watch_start(). All are borrowed. */
    const char *namespace, *operator_name;
    struct owner_leases *owners; /* may already hold owners from an earlier list */
    const struct lease_watch_handler *handler;
    void *arg;
    bool list_only;                        /* do not watch; the caller polls with cache_relist() */
    const struct cache_observer *observer; /* optional: writes its replies through to the cache */

    struct cache *cache; /* holds the text of each Lease; NULL unless the watch is started */
};

void lease_watch_start(struct lease_watch *watch, struct kube *kube);
/* Does nothing if the watch is not started. The owners stay as they are. */
void lease_watch_stop(struct lease_watch *watch);

#endif
