/* The controller moves by leaving its ReplicaSet, which starts a replacement while this pod still
 * runs. Whether there is room is thus the scheduler's word, not a guess. */
#include "base/duration.h"
#include "base/text.h"
#include "kube/edit.h"
#include "kube/health.h"
#include "node/sweep.h"

/* For a replacement that the scheduler has turned down. */
#define SCHEDULING_PATIENCE (5 * SECOND)

static const struct peer *self_of(const struct sweep *sweep)
{
    return sweep->view->self ? sweep->view->self->data : NULL;
}

bool controller_is_displaced(const struct sweep *sweep)
{
    return self_of(sweep) && self_of(sweep)->displaced_hash;
}

static void relabel_self(struct sweep *sweep, bool displace)
{
    const struct cached *self = sweep->view->self;
    const struct peer *peer = self->data;
    json_t *metadata = json_build("{s:{s:s?,s:s?},s:{s:s?}}", "labels", "pod-template-hash",
                                  displace ? NULL : peer->displaced_hash, DISPLACED_LABEL,
                                  displace ? peer->hash : NULL, "annotations",
                                  DISPLACED_BY_ANNOTATION, displace ? sweep->spec.name : NULL);
    plan_patch(sweep->plan, "relabel the controller's pod", &kind_pod, self->namespace, self->name,
               metadata_patch(metadata, self->version))
        ->undoing = !displace;
}

static void delete_peer(struct sweep *sweep, const struct cached *peer)
{
    plan_delete(sweep->plan, &kind_pod, peer->namespace, peer->name, peer->uid, peer->version)
        ->undoing = true;
}

void settle_displaced(struct sweep *sweep)
{
    const struct peer *self = self_of(sweep);
    if (controller_is_displaced(sweep)) {
        bool moving = sweep->own && sweep->own->stage == NODE_RELOCATING;
        if (!moving && sweep_answers_for(sweep, self->displaced_by))
            relabel_self(sweep, false);
        return;
    }
    MAP_FOREACH (const struct cached *, entry, sweep->view->peers) {
        const struct peer *peer = entry->data;
        if (self && peer->displaced_hash && !peer->terminating)
            delete_peer(sweep, entry);
    }
}

static bool has_other_place(const struct sweep *sweep)
{
    VEC_FOREACH (const struct host *, host, &sweep->hosts)
        if (!host->own && host->node->ready && node_admits(host->node, self_of(sweep)))
            return true;
    return false;
}

enum relocation relocate(struct sweep *sweep, struct host *host)
{
    const struct peer *self = self_of(sweep);
    const struct cached *ready = NULL, *turned_down = NULL;
    MAP_FOREACH (const struct cached *, entry, sweep->view->peers) {
        const struct peer *peer = entry->data;
        if (peer == self || peer->terminating || peer->displaced_hash)
            continue;
        if (same(peer->node, self->node) && self->displaced_hash)
            delete_peer(sweep, entry); /* the scheduler had not seen the taint yet */
        else if (peer->ready && !same(peer->node, self->node))
            ready = entry;
        else if (peer->unschedulable)
            turned_down = entry;
    }
    const char *obstacle = NULL;
    if (host_waited(sweep, host, sweep->spec.drain_timeout))
        obstacle = "no replacement took over in time";
    else if (ready || sweep->others_due)
        obstacle = NULL;
    else if (!self->hash && !self->displaced_hash)
        obstacle = "its pod is not a Deployment's";
    else if (!has_other_place(sweep))
        obstacle = sweep->hosts.count == 1 ? "this is the only node"
                                           : "every other node is down or tainted";
    else if (turned_down && host_waited(sweep, host, SCHEDULING_PATIENCE))
        obstacle = "the scheduler finds no room for its replacement";
    if (obstacle) {
        host_say(host, "the controller runs here and has nowhere to go: %s", obstacle);
        return RELOCATION_IMPOSSIBLE;
    }

    host_say(host,
             ready ? "the controller hands over to %s"
                   : "waiting for the controller's replacement to be Ready%s",
             ready ? ready->key : "");
    if (!write_cordon(sweep, host, CORDON_TAINT))
        return RELOCATION_WAITING;
    if (ready)
        sweep->plan->yield = true;
    else if (!self->displaced_hash)
        relabel_self(sweep, true);
    return RELOCATION_WAITING;
}
