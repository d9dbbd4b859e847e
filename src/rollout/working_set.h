/* Keeps the cost of a pass independent of the number of resources.
 *
 * Most resources are idle: they are healthy, with one of the two versions, and not listed in the
 * status. A plan counts those, and picks only the first few by key to move. So a view holds just
 * the active resources and the first idle ones of each group, and counts the other idle ones. A
 * change to a counted resource makes it active again. The plan is the same as with every resource.
 *
 * A change that is not followed resource by resource invalidates the set, and the next view then
 * evaluates everything. This code is pure. */
#ifndef BATON_ROLLOUT_WORKING_SET_H
#define BATON_ROLLOUT_WORKING_SET_H

#include "rollout/view.h"

/* A zeroed set is invalid. */
struct working_set {
    bool valid;
    struct map resources; /* every struct member by key, including dependents */
    struct map active;    /* the members that the next view evaluates, without dependents */
    struct map links;     /* struct member_links, by the key of a member that has no parent */
    struct map groups;
};

/* What else the health of a member depends on. Entries that no longer apply do no harm. */
struct member_links {
    struct vec dependents, workloads; /* their keys */
    char key[];
};

/* Empties the set. To make it valid again, fill `resources` and call working_set_reduce(). */
void working_set_invalidate(struct working_set *set);
/* Makes a member active, or the ancestor that it moves with. Accepts NULL. */
void working_set_touch(struct working_set *set, struct member *member);
/* Puts a new state of a resource in the place of its old one. `old` is NULL for a new resource. */
void working_set_replace(struct working_set *set, const struct member *old, struct member *new);
/* Returns the links of the member, or of the ancestor that it moves with. */
struct member_links *working_set_links(struct working_set *set, struct member *member);
/* Adds the active members and their dependents to `resources`. */
void working_set_gather(const struct working_set *set, struct map *resources);

/* Removes from view->members the idle members that the plan does not need, and counts them in
 * view->idle. `listed` has the keys that the status names. If the set is invalid, the view must
 * hold every member, and otherwise the active ones. Returns false if a group has too few members
 * left in the view. The set then has more active members or is invalid, and the caller makes the
 * view again. */
bool working_set_reduce(struct working_set *set, const struct rollout_spec *spec,
                        const struct map *listed, struct rollout_view *view);

#endif
