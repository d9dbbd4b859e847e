/* The watches that the operator has open on the handed-off kinds. */
#ifndef BATON_SIDECAR_STORE_WATCHES_H
#define BATON_SIDECAR_STORE_WATCHES_H

#include "kube/object/route.h"
#include "sidecar/store/resource.h"

struct event_base;

/* For `grace_ms` after one of its watches closes, the operator counts as reconnecting. The callback
 * `closed` runs when that period ends. */
struct watches *watches_new(struct event_base *loop, int64_t grace_ms, void (*closed)(void *arg),
                            void *arg);
void watches_free(struct watches *watches); /* Accepts NULL. Every watch must have been removed. */

/* Records a watch that the API server has accepted. */
struct open_watch *watches_add(struct watches *watches, const struct managed_kind *kind,
                               const struct route *route);
void watches_remove(struct watches *watches, struct open_watch *watch); /* accepts NULL */

bool watches_reconnecting(const struct watches *watches);
/* True if the operator has a watch open on a kind that is not a dependent kind. */
bool watches_any(const struct watches *watches);
/* True if an open watch would deliver a change of the resource. */
bool watches_cover(const struct watches *watches, const struct resource *resource);
/* True if a watch that covers the resource was resumed from `version` or later, which means that
 * the operator has already been shown that version. */
bool watches_resumed_after(const struct watches *watches, const struct resource *resource,
                           int64_t version);

#endif
