/* Watches every kind that can be a child, and caches the objects that have an ownerReference to the
 * old kind or match an adopt rule. It reads only metadata, except for kinds whose templates can
 * have ownerReferences. */
#ifndef BATON_MIGRATION_CHILDREN_H
#define BATON_MIGRATION_CHILDREN_H

#include "kube/discovery/discovery.h"
#include "migration/view.h"

struct children;

/* The last three arguments are borrowed. `crds` holds struct definition. */
struct children *children_new(struct kube *kube, struct discovery *discovery,
                              const struct cache *crds, const struct migration_spec *spec,
                              const struct cache_observer *observer);
void children_free(struct children *children); /* accepts NULL */

/* Runs discovery again. With `relist`, it also lists each kind again. */
void children_refresh(struct children *children, bool relist);
/* Fills in the view's children, templates, unchecked, children_unknown and read_at. Returns false
 * during the first list. It also returns false, with a message in the view, if the spec names a
 * kind that does not exist. */
bool children_view(struct children *children, struct migration_view *view);

#endif
