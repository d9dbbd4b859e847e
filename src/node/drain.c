#include "base/text.h"
#include "kube/health.h"
#include "node/sweep.h"

static bool is_peer(const struct sweep *sweep, const struct cached *pod)
{
    return map_get(sweep->view->peers, pod->key) != NULL;
}

/* It has no controller, but its replacement leads, and deletes it. */
static bool is_displaced(const struct sweep *sweep, const struct cached *pod)
{
    const struct cached *peer = map_get(sweep->view->peers, pod->key);
    return peer && ((const struct peer *)peer->data)->displaced_hash;
}

static const char *objection(const struct sweep *sweep, const struct cached *entry)
{
    const struct pod *pod = entry->data;
    if (pod->terminating || is_peer(sweep, entry))
        return NULL;
    if (pod->empty_dir && !sweep->spec.delete_empty_dir)
        return "would lose its emptyDir data; allow that with drain.deleteEmptyDirData";
    return pod->bare && !sweep->spec.force
               ? "has no controller to replace it; allow that with drain.force"
               : NULL;
}

/* With one node, nothing that is evicted could run anywhere. */
static bool skips_drain(const struct sweep *sweep, const struct host *host)
{
    return sweep->view->nodes->count == 1 && host->own;
}

enum drain drain_check(struct sweep *sweep, struct host *host)
{
    const struct node_pods *listing = map_get(&sweep->view->pods, host->entry->name);
    const struct cached *first = NULL;
    if (skips_drain(sweep, host))
        return DRAIN_DONE;
    if (!listing || !listing->pods) {
        host_say(host, "%s", listing && listing->problem ? listing->problem : "listing its pods");
        return DRAIN_WAITING;
    }
    MAP_FOREACH (const struct cached *, pod, listing->pods)
        if (objection(sweep, pod) && (!first || strcmp(pod->key, first->key) < 0))
            first = pod;
    if (first)
        host_say(host, "the pod %s %s", first->key, objection(sweep, first));
    return first ? DRAIN_REFUSED : DRAIN_DONE;
}

/* By UID: a pod that has come back under its name is another pod, and is elsewhere. */
static char *eviction_name(const struct cached *pod)
{
    return format("evict the pod %s (%s)", pod->key, pod->uid);
}

static void evict_pod(struct sweep *sweep, const struct cached *pod)
{
    AUTO_FREE char *name = eviction_name(pod),
                   *base = kind_path(&kind_pod, pod->namespace, pod->name);
    AUTO_FREE char *path = format("%s/eviction", base);
    json_auto_t *eviction =
        json_build("{s:s,s:s,s:{s:s,s:s},s:{s:{s:s}}}", "apiVersion", "policy/v1", "kind",
                   "Eviction", "metadata", "name", pod->name, "namespace", pod->namespace,
                   "deleteOptions", "preconditions", "uid", pod->uid);
    plan_step(sweep->plan, name, "POST", path, TYPE_JSON, json_text(eviction))->harmless_late =
        true;
}

enum drain drain_node(struct sweep *sweep, struct host *host, bool evict)
{
    enum drain checked = drain_check(sweep, host);
    if (checked != DRAIN_DONE || skips_drain(sweep, host))
        return checked;
    const struct node_pods *listing = map_get(&sweep->view->pods, host->entry->name);
    const struct cached *first = NULL;
    const struct failure *refusal = NULL;
    size_t left = 0;
    MAP_FOREACH (const struct cached *, entry, listing->pods) {
        if (host->in_place && is_peer(sweep, entry))
            continue;
        bool leaving = ((const struct pod *)entry->data)->terminating || is_displaced(sweep, entry);
        AUTO_FREE char *name = eviction_name(entry);
        const struct failure *failure = leaving ? NULL : pass_failure(sweep->pass, name);
        if (evict && !leaving)
            evict_pod(sweep, entry);
        /* One that is refused says more than one that is only slow. */
        if (!left++ ||
            (!failure == !refusal ? strcmp(entry->key, first->key) < 0 : failure != NULL))
            first = entry, refusal = failure;
    }
    if (!left && listing->after_cordon)
        return DRAIN_DONE;
    if (refusal)
        host_say(host, "cannot evict the pod %s: %s", first->key, refusal->message);
    else if (first)
        host_say(host, "waiting for %zu pod%s to end, such as %s", left, plural(left), first->key);
    else
        host_say(host, "listing its pods");
    return DRAIN_WAITING;
}
