/* Lets only one control-plane node update at a time, across all rollouts, so that etcd keeps its
 * quorum. */
#include "base/text.h"
#include "node/controller/pass.h"

/* A node stays Ready while its etcd member is down, so its static pods count too. */
static char *describe_static_pods(const struct node_pass *pass, const struct host *host)
{
    const struct active_node *listing = map_get(&pass->view->pods, host->entry->name);
    const char *first = NULL;
    if (!listing)
        return NULL;
    if (!listing->pods)
        return format("has pods that cannot be listed: %s", or_empty(listing->problem));
    MAP_FOREACH (const struct cached *, entry, listing->pods) {
        const struct pod *pod = entry->data;
        if (pod->is_static && pod->labels && !pod->ready &&
            (!first || strcmp(pod->daemon_name, first) < 0))
            first = pod->daemon_name;
    }
    return first ? format("has the %s, which is not Ready", first) : NULL;
}

static char *describe_trouble(const struct node_pass *pass, const struct host *host)
{
    const struct node *node = host->node;
    if (!node->ready)
        return xstrdup("is not Ready");
    if (host->stage || node->cordoned_by || (node->left_cordoned && node->unschedulable) ||
        host_has_failed(pass, host) || strings_have(&pass->view->busy_elsewhere, host->entry->name))
        return xstrdup("has not finished its update");
    return describe_static_pods(pass, host);
}

char *control_plane_obstacle(const struct node_pass *pass, const struct host *host)
{
    if (!host->node->control_plane)
        return NULL;
    VEC_FOREACH (const struct host *, other, &pass->control_plane) {
        AUTO_FREE char *trouble = other != host ? describe_trouble(pass, other) : NULL;
        if (trouble)
            return format("%s %s", other->entry->name, trouble);
    }
    return NULL;
}

bool control_plane_blocks(const struct node_pass *pass, const struct host *host)
{
    AUTO_FREE char *obstacle = control_plane_obstacle(pass, host);
    return obstacle != NULL;
}
