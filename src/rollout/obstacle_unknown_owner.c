/* The obstacle of an unhealthy workload whose owner is of a kind that the controller may not list.
 * The workload may belong to a moved resource, so the rollout cannot call that resource healthy. */
#include "rollout/obstacle.h"

#include "base/text.h"

void find_unknown_owner_obstacle(const struct rollout_view *view, const struct vec *accepted,
                                 struct rollout_obstacle *ret)
{
    const char *first = NULL;
    VEC_FOREACH (const char *, kind, &view->unreadable_kinds)
        if (!strings_have(accepted, kind) && (!first || strcmp(kind, first) < 0))
            first = kind;
    if (!first)
        return;
    strings_add(&ret->names, first);
    ret->reason = "UnknownWorkloadOwner";
    ret->message = format("an unhealthy workload may belong to a moved resource through %s, which "
                          "the controller may not list. Allow that with `baton install --resource "
                          "%s`, or promote if that kind is another operator's",
                          first, first);
}
