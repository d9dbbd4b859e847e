/* Moves the controller off the node that is about to be updated. The controller takes its own pod
 * out of its ReplicaSet, which then starts a replacement while the old pod still runs. So the
 * scheduler decides whether there is room, and Baton does not have to guess. */
#include "base/duration.h"
#include "base/text.h"
#include "kube/object/edit.h"
#include "kube/object/health.h"
#include "node/controller/pass.h"

/* How long a relocation waits before it gives up on a replacement pod that is Unschedulable. */
#define SCHEDULING_WAIT (5 * SECOND)

static const struct controller_pod *self_of(const struct node_pass *pass)
{
    return pass->view->self ? pass->view->self->data : NULL;
}

bool controller_is_displaced(const struct node_pass *pass)
{
    return self_of(pass) && self_of(pass)->displaced_hash;
}

static void relabel_self(struct node_pass *pass, bool displace)
{
    const struct cached *self = pass->view->self;
    const struct controller_pod *peer = self->data;
    json_t *metadata = json_build("{s:{s:s?,s:s?},s:{s:s?}}", "labels", "pod-template-hash",
                                  displace ? NULL : peer->displaced_hash, DISPLACED_LABEL,
                                  displace ? peer->hash : NULL, "annotations",
                                  DISPLACED_BY_ANNOTATION, displace ? pass->spec.name : NULL);
    plan_patch(pass->plan, "relabel the controller's pod", &kind_pod, self->namespace, self->name,
               metadata_patch(metadata, self->version))
        ->undoing = !displace;
}

static void delete_controller_pod(struct node_pass *pass, const struct cached *peer)
{
    plan_delete(pass->plan, &kind_pod, peer->namespace, peer->name, peer->uid, peer->version)
        ->undoing = true;
}

void clean_up_displaced(struct node_pass *pass)
{
    const struct controller_pod *self = self_of(pass);
    if (controller_is_displaced(pass)) {
        bool moving = pass->own && pass->own->stage == NODE_RELOCATING;
        if (!moving && is_responsible_for(pass, self->displaced_by))
            relabel_self(pass, false);
        return;
    }
    MAP_FOREACH (const struct cached *, entry, pass->view->controller_pods) {
        const struct controller_pod *peer = entry->data;
        if (self && peer->displaced_hash && !peer->terminating)
            delete_controller_pod(pass, entry);
    }
}

static bool has_other_node(const struct node_pass *pass)
{
    VEC_FOREACH (const struct host *, host, &pass->hosts)
        if (!host->own && host->node->ready && node_admits(host->node, self_of(pass)))
            return true;
    return false;
}

enum relocation relocate(struct node_pass *pass, struct host *host)
{
    const struct controller_pod *self = self_of(pass);
    const struct cached *ready = NULL, *unschedulable = NULL;
    MAP_FOREACH (const struct cached *, entry, pass->view->controller_pods) {
        const struct controller_pod *peer = entry->data;
        if (peer == self || peer->terminating || peer->displaced_hash)
            continue;
        if (same(peer->node, self->node) && self->displaced_hash)
            /* The scheduler placed this replacement on the same node before it saw the taint. */
            delete_controller_pod(pass, entry);
        else if (peer->ready && !same(peer->node, self->node))
            ready = entry;
        else if (peer->unschedulable)
            unschedulable = entry;
    }
    const char *obstacle = NULL;
    if (host_waited(pass, host, pass->spec.drain_timeout))
        obstacle = "no replacement pod took over within drain.timeout";
    else if (ready || pass->others_due)
        obstacle = NULL;
    else if (!self->hash && !self->displaced_hash)
        obstacle = "its pod does not belong to a Deployment";
    else if (!has_other_node(pass))
        obstacle = pass->hosts.count == 1 ? "this is the only node"
                                          : "every other node is down or tainted";
    else if (unschedulable && host_waited(pass, host, SCHEDULING_WAIT))
        obstacle = "the scheduler finds no room for its replacement";
    if (obstacle) {
        host_set_message(host, "the controller runs here and has nowhere to go: %s", obstacle);
        return RELOCATION_IMPOSSIBLE;
    }

    host_set_message(host,
                     ready ? "the controller hands over to %s"
                           : "waiting for the controller's replacement to be Ready%s",
                     ready ? ready->key : "");
    if (!write_cordon(pass, host, CORDON_TAINT))
        return RELOCATION_WAITING;
    if (ready)
        pass->plan->yield = true;
    else if (!self->displaced_hash)
        relabel_self(pass, true);
    return RELOCATION_WAITING;
}
