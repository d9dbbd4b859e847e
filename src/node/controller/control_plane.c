/* Lets only one control-plane node update at a time, across all rollouts, so that etcd keeps its
 * quorum. */
#include "node/controller/pass.h"

const struct host *control_plane_blocker(const struct node_pass *pass, const struct host *host)
{
    if (!host->node->control_plane)
        return NULL;
    VEC_FOREACH (const struct host *, other, &pass->control_plane)
        if (other != host && (!other->node->ready || other->stage || other->node->cordoned_by ||
                              (other->node->left_cordoned && other->node->unschedulable) ||
                              host_has_failed(pass, other) ||
                              strings_have(&pass->view->busy_elsewhere, other->entry->name)))
            return other;
    return NULL;
}
