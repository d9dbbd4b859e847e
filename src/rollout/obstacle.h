/* An obstacle is a risk that no wave can test. A rollout pauses at each obstacle until someone
 * accepts it with a promotion, and status.acknowledged records what was accepted. Pure. */
#ifndef BATON_ROLLOUT_OBSTACLE_H
#define BATON_ROLLOUT_OBSTACLE_H

#include "rollout/view.h"

struct rollout_obstacle {
    const char *reason; /* NULL if there is no obstacle */
    char *message;
    struct vec names; /* the objects or kinds that a promotion would accept; printable strings */
};

/* Finds the first obstacle whose name is not in `accepted`, a vec of strings. `none_moved` is true
 * while the old version has all the resources. */
void rollout_obstacle_find(const struct rollout_spec *spec, const struct rollout_view *view,
                           const struct vec *accepted, bool none_moved,
                           struct rollout_obstacle *ret);
void rollout_obstacle_free(struct rollout_obstacle *obstacle);
/* True if a rollout whose Progressing condition has this reason is paused at an obstacle. */
bool is_obstacle_reason(const char *reason);

/* rollout_obstacle_find() asks these sources in turn. Each expects `ret` to be empty. */
void find_shared_object_obstacle(const struct rollout_spec *spec, const struct rollout_view *view,
                                 const struct vec *accepted, bool none_moved,
                                 struct rollout_obstacle *ret);
void find_unknown_owner_obstacle(const struct rollout_view *view, const struct vec *accepted,
                                 struct rollout_obstacle *ret);

#endif
