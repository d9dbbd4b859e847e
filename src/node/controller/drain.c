/* Drains a node: checks that its pods may be evicted, evicts them, and waits until they are gone
 * and their volumes are detached. */
#include "base/duration.h"
#include "base/text.h"
#include "kube/object/health.h"
#include "kube/object/selector.h"
#include "node/controller/pass.h"

#define DETACH_WAIT MINUTE

static bool is_controller_pod(const struct node_pass *pass, const struct cached *pod)
{
    return map_get(pass->view->controller_pods, pod->key) != NULL;
}

/* True for a controller pod that has been taken out of its ReplicaSet. The drain does not evict
 * such a pod, because the replacement deletes it after becoming the leader. */
static bool is_displaced(const struct node_pass *pass, const struct cached *pod)
{
    const struct cached *peer = map_get(pass->view->controller_pods, pod->key);
    return peer && ((const struct controller_pod *)peer->data)->displaced_hash;
}

/* A single-node cluster is not drained, because evicted pods could run nowhere else. */
static bool skips_drain(const struct node_pass *pass, const struct host *host)
{
    return pass->view->nodes->count == 1 && host->own;
}

/* Returns why the spec forbids evicting the pod, or NULL if the pod does not block the drain. */
static const char *eviction_obstacle(const struct node_pass *pass, const struct host *host,
                                     const struct cached *entry)
{
    const struct pod *pod = entry->data;
    if (pass->spec.blocking_pods && pod->labels &&
        labels_match(pass->spec.blocking_pods, span_of(pod->labels)))
        return "matches drain.blockingPods, so the node waits for it to end";
    if (skips_drain(pass, host) || pod->stays || pod->terminating || is_controller_pod(pass, entry))
        return NULL;
    if (pod->empty_dir && !pass->spec.delete_empty_dir)
        return "would lose its emptyDir data; allow that with drain.deleteEmptyDirData";
    return pod->bare && !pass->spec.force
               ? "has no controller to replace it; allow that with drain.force"
               : NULL;
}

enum drain_result drain_check(struct node_pass *pass, struct host *host)
{
    const struct active_node *listing = map_get(&pass->view->pods, host->entry->name);
    const struct cached *first = NULL;
    if (skips_drain(pass, host) && !pass->spec.blocking_pods)
        return DRAIN_DONE;
    if (!listing || !listing->pods) {
        host_set_message(
            host, "%s", listing && listing->problem ? listing->problem : "listing the node's pods");
        return DRAIN_WAITING;
    }
    MAP_FOREACH (const struct cached *, pod, listing->pods)
        if (eviction_obstacle(pass, host, pod) && (!first || strcmp(pod->key, first->key) < 0))
            first = pod;
    if (first)
        host_set_message(host, "the pod %s %s", first->key, eviction_obstacle(pass, host, first));
    return first ? DRAIN_REFUSED : DRAIN_DONE;
}

/* Returns the name of the step that evicts the pod. The name includes the UID, because a pod that
 * is recreated under the same name is a different pod on a different node. */
static char *eviction_name(const struct cached *pod)
{
    return format("evict the pod %s (%s)", pod->key, pod->uid);
}

static void evict_pod(struct node_pass *pass, const struct cached *pod)
{
    AUTO_FREE char *name = eviction_name(pod),
                   *base = kind_path(&kind_pod, pod->namespace, pod->name);
    AUTO_FREE char *path = format("%s/eviction", base);
    json_auto_t *eviction =
        json_build("{s:s,s:s,s:{s:s,s:s},s:{s:{s:s}}}", "apiVersion", "policy/v1", "kind",
                   "Eviction", "metadata", "name", pod->name, "namespace", pod->namespace,
                   "deleteOptions", "preconditions", "uid", pod->uid);
    plan_step(pass->plan, name, "POST", path, TYPE_JSON, json_text(eviction))->harmless_late = true;
}

/* Waits for the node's volumes to detach. A reboot during a detach can leave a volume locked to
 * this node, where the replacement pod cannot use it. The Node does not say which claim a volume
 * belongs to. So if all remaining volumes could belong to pods that stay, the wait is for a fixed
 * time. */
static enum drain_result await_volumes(struct node_pass *pass, struct host *host,
                                       size_t staying_claims)
{
    const struct vec *volumes = &host->node->volumes;
    if (!volumes->count)
        return DRAIN_DONE;
    if (volumes->count <= staying_claims) {
        host->emptied_at = host->emptied_at ? host->emptied_at : pass->input->wall;
        int64_t until = host->emptied_at + MIN(DETACH_WAIT, pass->spec.drain_timeout / 2);
        plan_wake_at(pass->plan, pass->input, until);
        if (pass->input->wall >= until)
            return DRAIN_DONE;
    }
    host_set_message(host, "waiting for volumes to be detached; the node has %zu, such as %s",
                     volumes->count, (const char *)volumes->items[0]);
    return DRAIN_WAITING;
}

enum drain_result drain_node(struct node_pass *pass, struct host *host, bool evict)
{
    enum drain_result checked = drain_check(pass, host);
    if (checked != DRAIN_DONE || skips_drain(pass, host))
        return checked;
    const struct active_node *listing = map_get(&pass->view->pods, host->entry->name);
    const struct cached *first = NULL;
    const struct failure *refusal = NULL;
    size_t left = 0, staying_claims = 0;
    MAP_FOREACH (const struct cached *, entry, listing->pods) {
        const struct pod *pod = entry->data;
        if (pod->stays || (host->in_place && is_controller_pod(pass, entry))) {
            staying_claims += pod->claims;
            continue;
        }
        bool leaving = pod->terminating || is_displaced(pass, entry);
        AUTO_FREE char *name = eviction_name(entry);
        const struct failure *failure = leaving ? NULL : pass_failure(pass->input, name);
        if (evict && !leaving)
            evict_pod(pass, entry);
        /* For the message, prefer a pod whose eviction was refused to a pod that is only slow to
         * end. */
        if (!left++ ||
            (!failure == !refusal ? strcmp(entry->key, first->key) < 0 : failure != NULL))
            first = entry, refusal = failure;
    }
    if (!left && listing->after_cordon)
        return await_volumes(pass, host, staying_claims);
    if (left)
        host->emptied_at = 0;
    if (refusal)
        host_set_message(host, "cannot evict the pod %s: %s", first->key, refusal->message);
    else if (first)
        host_set_message(host, "waiting for %zu pod%s to end, such as %s", left, plural(left),
                         first->key);
    else
        host_set_message(host, "listing the node's pods");
    return DRAIN_WAITING;
}
