/* The caches of every plane's objects. All HostedClusters share them, so that the number of watches
 * does not grow with the number of planes. */
#ifndef BATON_HOSTED_CONTROLLER_INVENTORY_H
#define BATON_HOSTED_CONTROLLER_INVENTORY_H

#include "hosted/plan/view.h"
#include "kube/informer/cache.h"

struct inventory;
struct subscription;

/* Subscribes `observer` to changes in the objects of one HostedCluster. The first subscription
 * creates *inventory, and ending the last subscription frees it. */
struct subscription *inventory_subscribe(struct inventory **inventory, struct kube *kube,
                                         const json_t *cluster,
                                         const struct cache_observer *observer);
void inventory_unsubscribe(struct subscription *subscription);

/* Fills in the view's placement, and the objects in the plane's namespace. The view borrows from
 * the caches, so it is valid only until the event loop runs again. `clusters` has every
 * HostedCluster. */
void inventory_view(struct subscription *subscription, const json_t *cluster,
                    const struct map *clusters, struct hosted_view *view);
void inventory_view_free(struct hosted_view *view);

#endif
