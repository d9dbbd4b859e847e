#include "rollout/obstacle.h"

#include "base/text.h"

bool is_obstacle_reason(const char *reason)
{
    return same(reason, "UnknownWorkloadOwner") || same(reason, "UntiedObjects") ||
           same(reason, "SharedObjectRefused") || same(reason, "SharedObjectChange");
}

void rollout_obstacle_find(const struct rollout_spec *spec, const struct rollout_view *view,
                           const struct vec *accepted, bool none_moved,
                           struct rollout_obstacle *ret)
{
    *ret = (struct rollout_obstacle){ 0 };
    find_shared_object_obstacle(spec, view, accepted, none_moved, ret);
    if (!ret->reason)
        find_unknown_owner_obstacle(view, accepted, ret);
}

void rollout_obstacle_free(struct rollout_obstacle *obstacle)
{
    free(obstacle->message);
    vec_free_all(&obstacle->names);
    *obstacle = (struct rollout_obstacle){ 0 };
}
