/* Waits for a node's daemon pods, which are its DaemonSet pods and static pods. They run the node's
 * network and storage, and the control plane. A Node can be Ready without them, so an update is
 * complete only when they are Ready again. */
#include "base/text.h"
#include "node/controller/pass.h"

static const struct map *pods_of(const struct node_pass *pass, const struct host *host)
{
    const struct active_node *listing = map_get(&pass->view->pods, host->entry->name);
    return listing ? listing->pods : NULL;
}

static json_t *recorded(const struct host *host)
{
    json_auto_t *before =
        json_parse(span_of(host->update ? or_empty(host->update->pods_before) : ""));
    return json_is_object(before) ? json_incref(before) : json_object();
}

char *daemon_pods_snapshot(const struct node_pass *pass, const struct host *host)
{
    static const struct map none;
    const struct map *pods = pods_of(pass, host);
    /* Keep the snapshot of an earlier attempt, so that a pod which that attempt broke is still
     * awaited. */
    json_auto_t *pods_before = host->changed ? recorded(host) : json_object();
    MAP_FOREACH (const struct cached *, entry, pods ? pods : &none) {
        const struct pod *pod = entry->data;
        if (is_empty(pod->daemon_name) || pod->terminating)
            continue;
        bool expected =
            pod->ready || json_is_string(json_object_get(pods_before, pod->daemon_name));
        json_object_set_new(pods_before, pod->daemon_name,
                            expected ? json_string(pod->run_hash) : json_false());
    }
    return json_text(pods_before);
}

bool daemon_pods_are_ready(const struct node_pass *pass, struct host *host)
{
    const struct map *pods = pods_of(pass, host);
    if (host->pods_accepted)
        return true;
    if (!pods) {
        host_set_message(host, "listing the node's pods");
        return false;
    }
    json_auto_t *awaited = recorded(host);
    AUTO(map_free) struct map back = { 0 };
    MAP_FOREACH (const struct cached *, entry, pods) {
        struct pod *pod = entry->data;
        if (is_empty(pod->daemon_name))
            continue;
        const json_t *before = json_object_get(awaited, pod->daemon_name);
        /* After a reboot, a pod keeps its old Ready condition until the kubelet reports it again.
         * So Ready counts only if the pod's run hash has changed. */
        if (pod->ready && (host_skips_reboot(host) || is_empty(pod->run_hash) ||
                           !same(pod->run_hash, json_string_value(before))))
            map_put(&back, pod->daemon_name, pod);
        else if (!before)
            json_object_set_new(awaited, pod->daemon_name, json_string(""));
    }
    const char *name, *first = NULL;
    json_t *before;
    json_object_foreach (awaited, name, before)
        if (json_is_string(before) && !map_get(&back, name) && (!first || strcmp(name, first) < 0))
            first = name;
    if (first)
        host_set_message(host, "waiting for the %s to be Ready again", first);
    return !first;
}
