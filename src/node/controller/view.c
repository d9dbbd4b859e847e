#include "node/controller/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "inject/inject.h"
#include "kube/object/expression.h"

const struct autoscaler autoscalers[AUTOSCALERS] = {
    { "clusterAutoscaler", "cluster-autoscaler.kubernetes.io/scale-down-disabled" },
    { "karpenter", "karpenter.sh/do-not-disrupt" },
};

static char *text_of(struct span value)
{
    return xstrndup(value.data, value.size);
}

static bool is_true(struct span object, const char *name)
{
    return span_is(scan_get(object, name), "true");
}

/* Recognises the role labels of current and older kubeadm releases, k3s and RKE. */
static bool is_control_plane(struct span labels)
{
    static const char *const roles[] = { "node-role.kubernetes.io/control-plane",
                                         "node-role.kubernetes.io/controlplane",
                                         "node-role.kubernetes.io/master",
                                         "node-role.kubernetes.io/etcd" };
    for (size_t i = 0; i < COUNT(roles); i++)
        if (scan_get(labels, roles[i]).data)
            return true;
    return false;
}

static void add_volume(struct vec *volumes, struct span name)
{
    AUTO_FREE char *text = scan_dup(name);
    if (text)
        strings_add(volumes, text);
}

static void *extract_node(struct span object, const struct meta *meta, const void *old UNUSED,
                          void *arg UNUSED)
{
    struct span spec = scan_get(object, "spec"), taints = scan_get(spec, "taints");
    AUTO_FREE char *cordon = scan_dup(scan_get(meta->annotations, CORDON_ANNOTATION));
    struct node *node = NEW(struct node);
    *node = (struct node){
        .labels = text_of(meta->labels),
        .taints = text_of(taints),
        .boot_id = scan_dup(scan_path(object, "status.nodeInfo.bootID")),
        .ready = expression_holds("Ready", object),
        .unschedulable = is_true(spec, "unschedulable"),
        .cordoned_by = scan_dup(scan_get(span_of(cordon), "rollout")),
        .own_cordon = is_true(span_of(cordon), "unschedulable"),
        .own_exclusion = is_true(span_of(cordon), "loadBalancers"),
        .changed_in = scan_dup(scan_get(span_of(cordon), "changedIn")),
        .left_cordoned = scan_get(meta->annotations, LEFT_CORDONED_ANNOTATION).data != NULL,
        .control_plane = is_control_plane(meta->labels),
    };
    for (size_t i = 0; i < AUTOSCALERS; i++) {
        node->protections[i].present =
            scan_equals(scan_get(meta->annotations, autoscalers[i].annotation), "true");
        node->protections[i].own = is_true(span_of(cordon), autoscalers[i].name);
    }
    for (struct scan it = scan_array(scan_path(object, "status.volumesInUse")); scan_next(&it);)
        add_volume(&node->volumes, it.value);
    for (struct scan it = scan_array(scan_path(object, "status.volumesAttached")); scan_next(&it);)
        add_volume(&node->volumes, scan_get(it.value, "name"));
    for (struct scan it = scan_array(taints); scan_next(&it);)
        node->tainted |= scan_equals(scan_get(it.value, "key"), UPDATING_TAINT);
    return node;
}

static void node_free(void *data)
{
    struct node *node = data;
    free(node->labels);
    free(node->taints);
    free(node->boot_id);
    free(node->cordoned_by);
    free(node->changed_in);
    vec_free_all(&node->volumes);
    free(node);
}

static void *extract_node_update(struct span object, const struct meta *meta UNUSED,
                                 const void *old UNUSED, void *arg UNUSED)
{
    struct node_update *update = NEW(struct node_update);
    *update = node_update_read(object);
    return update;
}

static void release_node_update(void *data)
{
    node_update_free(data);
    free(data);
}

/* True for an emptyDir volume whose data an eviction would lose. The volumes of Baton's injected
 * sidecar do not count, because a new pod needs nothing from them. */
static bool holds_local_data(struct span volume)
{
    struct span name = scan_get(volume, "name");
    return scan_get(volume, "emptyDir").data && !scan_equals(name, INJECT_STATE_VOLUME) &&
           !scan_equals(name, INJECT_ACCESS_VOLUME);
}

static bool is_finished(struct span pod)
{
    struct span phase = scan_path(pod, "status.phase");
    return scan_equals(phase, "Succeeded") || scan_equals(phase, "Failed");
}

static void set_run_hash(struct span object, const struct meta *meta, struct pod *pod)
{
    static const char *const paths[] = { "containerID", "restartCount", "state.running.startedAt" };
    uint64_t hash = hash_text(meta->uid);
    for (struct scan it = scan_array(scan_path(object, "status.containerStatuses"));
         scan_next(&it);) {
        for (size_t i = 0; i < COUNT(paths); i++)
            hash = hash_more(hash, scan_path(it.value, paths[i]));
        snprintf(pod->run_hash, sizeof pod->run_hash, "%016" PRIx64, hash);
    }
}

static bool is_mirror_pod(const struct meta *meta)
{
    return scan_get(meta->annotations, "kubernetes.io/config.mirror").data != NULL;
}

/* Returns the daemon name of a DaemonSet's pod or a static pod, and "" for any other pod. Like
 * `kubectl drain`, Baton evicts neither: a DaemonSet would recreate its pod, and only the kubelet
 * can stop a static pod. */
static char *daemon_name_of(const struct meta *meta, bool finished)
{
    static const struct kind daemon_sets = { .group = "apps", .kind = "DaemonSet" };
    if (is_mirror_pod(meta))
        return format("static pod %s/%s", meta->namespace, meta->name);
    for (struct scan it = scan_array(meta->owners); !finished && scan_next(&it);) {
        AUTO_FREE char *name = scan_dup(scan_get(it.value, "name"));
        if (is_true(it.value, "controller") && kind_is_referred_to(&daemon_sets, it.value))
            return format("pod of the DaemonSet %s/%s", meta->namespace, or_empty(name));
    }
    return xstrdup("");
}

static void *extract_pod(struct span object, const struct meta *meta, const void *old UNUSED,
                         void *arg UNUSED)
{
    bool finished = is_finished(object);
    AUTO_FREE char *daemon_name = daemon_name_of(meta, finished);
    struct pod *pod = xcalloc(1, sizeof *pod + strlen(daemon_name) + 1);
    *pod = (struct pod){ .terminating = meta->terminating,
                         .bare = !finished,
                         .labels = finished ? NULL : text_of(meta->labels),
                         .ready = !meta->terminating && expression_holds("Ready", object),
                         .stays = !is_empty(daemon_name),
                         .is_static = is_mirror_pod(meta) };
    stpcpy(pod->daemon_name, daemon_name);
    set_run_hash(object, meta, pod);
    for (struct scan it = scan_array(meta->owners); scan_next(&it);)
        pod->bare &= !is_true(it.value, "controller");
    for (struct scan it = scan_array(scan_path(object, "spec.volumes")); scan_next(&it);) {
        pod->empty_dir |= !finished && holds_local_data(it.value);
        pod->claims += scan_get(it.value, "persistentVolumeClaim").data ||
                       scan_get(it.value, "ephemeral").data || scan_get(it.value, "iscsi").data ||
                       scan_get(it.value, "fc").data;
    }
    return pod;
}

static void pod_free(void *data)
{
    free(((struct pod *)data)->labels);
    free(data);
}

/* Returns the node name of an agent pod that is not Ready, and NULL for other agent pods. A pod
 * that has finished or is terminating does not count, because it is about to be replaced. */
static void *extract_stopped_agent(struct span object, const struct meta *meta,
                                   const void *old UNUSED, void *arg UNUSED)
{
    return meta->terminating || is_finished(object) || expression_holds("Ready", object)
               ? NULL
               : scan_dup(scan_path(object, "spec.nodeName"));
}

static void *extract_controller_pod(struct span object, const struct meta *meta,
                                    const void *old UNUSED, void *arg UNUSED)
{
    struct controller_pod *peer = NEW(struct controller_pod);
    *peer = (struct controller_pod){
        .node = scan_dup(scan_path(object, "spec.nodeName")),
        .hash = scan_dup(scan_get(meta->labels, "pod-template-hash")),
        .displaced_hash = scan_dup(scan_get(meta->labels, DISPLACED_LABEL)),
        .displaced_by = scan_dup(scan_get(meta->annotations, DISPLACED_BY_ANNOTATION)),
        .tolerations = text_of(scan_path(object, "spec.tolerations")),
        .ready = expression_holds("Ready", object),
        .unschedulable = scan_equals(scan_get(object_condition(object, "PodScheduled"), "reason"),
                                     "Unschedulable"),
        .terminating = meta->terminating,
    };
    return peer;
}

static void controller_pod_free(void *data)
{
    struct controller_pod *peer = data;
    free(peer->node);
    free(peer->hash);
    free(peer->displaced_hash);
    free(peer->displaced_by);
    free(peer->tolerations);
    free(peer);
}

const struct cache_handler node_reader = { extract_node, node_free, NULL };
const struct cache_handler node_update_reader = { extract_node_update, release_node_update, NULL };
const struct cache_handler pod_reader = { extract_pod, pod_free, NULL };
const struct cache_handler stopped_agent_reader = { extract_stopped_agent, NULL, NULL };
const struct cache_handler controller_pod_reader = { extract_controller_pod, controller_pod_free,
                                                     NULL };

/* True if the toleration and the taint have the same value for `member`. If `optional` is true, an
 * empty value in the toleration matches anything. */
static bool member_matches(struct span toleration, struct span taint, const char *member,
                           bool optional)
{
    AUTO_FREE char *wanted = scan_dup(scan_get(toleration, member)),
                   *had = scan_dup(scan_get(taint, member));
    return (optional && is_empty(wanted)) || same(wanted, had);
}

bool pod_tolerates_all(struct span pod)
{
    for (struct scan it = scan_array(scan_path(pod, "spec.tolerations")); scan_next(&it);) {
        struct span effect = scan_get(it.value, "effect");
        if (!scan_get(it.value, "key").data && (!effect.data || scan_equals(effect, "NoSchedule")))
            return true;
    }
    return false;
}

bool node_admits(const struct node *node, const struct controller_pod *peer)
{
    for (struct scan taint = scan_array(span_of(node->taints)); scan_next(&taint);) {
        bool tolerated = scan_equals(scan_get(taint.value, "effect"), "PreferNoSchedule");
        for (struct scan it = scan_array(span_of(peer->tolerations)); scan_next(&it);) {
            bool exists = scan_equals(scan_get(it.value, "operator"), "Exists");
            tolerated |= member_matches(it.value, taint.value, "effect", true) &&
                         member_matches(it.value, taint.value, "key", exists) &&
                         (exists || member_matches(it.value, taint.value, "value", false));
        }
        if (!tolerated)
            return false;
    }
    return true;
}
