/* Watches the Lease of one node's kubelet. A Node stays Ready for most of a minute after its
 * kubelet has stopped, so after an update without a reboot only a renewal shows that it runs. */
#ifndef BATON_NODE_CONTROLLER_HEARTBEAT_H
#define BATON_NODE_CONTROLLER_HEARTBEAT_H

#include "kube/informer/cache.h"

struct heartbeat *heartbeat_new(struct kube *kube, const char *node,
                                const struct cache_observer *observer);
void heartbeat_free(struct heartbeat *heartbeat); /* accepts NULL */
/* True if the kubelet has renewed its Lease since heartbeat_new(). */
bool heartbeat_seen(const struct heartbeat *heartbeat);
/* Returns why the Lease cannot be watched, or NULL. */
const char *heartbeat_problem(const struct heartbeat *heartbeat);

#endif
