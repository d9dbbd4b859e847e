/* The watches that all HostedClusters share, so that their number does not grow with the planes. */
#ifndef BATON_HOSTED_INVENTORY_H
#define BATON_HOSTED_INVENTORY_H

#include "hosted/view.h"
#include "kube/cache.h"

struct inventory;
struct tenant;

/* The first tenant makes *inventory, and the last to leave frees it. */
struct tenant *inventory_join(struct inventory **inventory, struct kube *kube,
                              const json_t *cluster, const struct cache_observer *observer);
void inventory_leave(struct tenant *tenant);

/* Fills in what the view has of the cluster's objects. It borrows until the loop runs again. */
void inventory_view(const struct tenant *tenant, struct hosted_view *view);
void inventory_view_free(struct hosted_view *view);

#endif
