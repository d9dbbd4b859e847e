/* Watches every kind that can be a child, for metadata only, and keeps the objects that point at
 * the old kind or are to be adopted. */
#ifndef BATON_MIGRATION_CHILDREN_H
#define BATON_MIGRATION_CHILDREN_H

#include "kube/discovery.h"
#include "migration/view.h"

struct children;

/* `spec` and `observer` are borrowed. */
struct children *children_new(struct kube *kube, struct discovery *discovery,
                              const struct migration_spec *spec,
                              const struct cache_observer *observer);
void children_free(struct children *children); /* accepts NULL */

/* Finds the kinds again, and with `relist` reads each of them afresh. */
void children_refresh(struct children *children, bool relist);
/* Fills in the view's children, unchecked, children_unknown and read_at. False while it is first
 * listing, or with a message if the spec names a kind that does not exist. */
bool children_view(struct children *children, struct migration_view *view);

#endif
