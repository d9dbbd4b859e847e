#include "node/view.h"

#include "base/text.h"
#include "kube/probe.h"

static char *text_of(struct span value)
{
    return xstrndup(value.data, value.size);
}

static bool is_true(struct span object, const char *name)
{
    return span_is(scan_get(object, name), "true");
}

static void *read_node(struct span object, const struct meta *meta, const void *old UNUSED,
                       void *arg UNUSED)
{
    struct span spec = scan_get(object, "spec"), taints = scan_get(spec, "taints");
    AUTO_FREE char *cordon = scan_dup(scan_get(meta->annotations, CORDON_ANNOTATION));
    struct node *node = NEW(struct node);
    *node = (struct node){
        .labels = text_of(meta->labels),
        .taints = text_of(taints),
        .boot_id = scan_dup(scan_path(object, "status.nodeInfo.bootID")),
        .ready = probe_holds("Ready", object),
        .unschedulable = is_true(spec, "unschedulable"),
        .cordoned_by = scan_dup(scan_get(span_of(cordon), "rollout")),
        .own_cordon = is_true(span_of(cordon), "unschedulable"),
        .own_exclusion = is_true(span_of(cordon), "loadBalancers"),
    };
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
    free(node);
}

static int position_in(struct span value, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (scan_equals(value, names[i]))
            return (int)i;
    return 0;
}

static void *read_record(struct span object, const struct meta *meta, const void *old UNUSED,
                         void *arg UNUSED)
{
    static const char *const actions[] = { "Wait", "Prepare", "Update" };
    static const char *const steps[] = { "",          "Preparing", "Prepared", "Applying",
                                         "Rebooting", "Rebooted",  "Failed" };
    struct span spec = scan_get(object, "spec"), status = scan_get(object, "status");
    struct span due = scan_get(status, "updateAvailable");
    struct scan owners = scan_array(meta->owners);
    struct record *record = NEW(struct record);
    *record = (struct record){
        .rollout = scan_dup(scan_get(spec, "rollout")),
        .attempt = scan_dup(scan_get(spec, "attempt")),
        .roll_call = scan_dup(scan_get(spec, "rollCall")),
        .node_uid = scan_next(&owners) ? scan_dup(scan_get(owners.value, "uid")) : NULL,
        .allowed =
            (enum action_allowed)position_in(scan_get(spec, "action"), actions, COUNT(actions)),
        .due = !due.data              ? DUE_UNKNOWN
               : span_is(due, "true") ? DUE_YES
                                      : DUE_NO,
        .answered = scan_dup(scan_get(status, "rollCall")),
        .reason = scan_dup(scan_get(status, "reason")),
        .message = scan_dup(scan_get(status, "message")),
        .reboot_from = scan_dup(scan_get(status, "rebootFrom")),
    };
    if (scan_equals(scan_get(status, "attempt"), record->attempt))
        record->step = (enum agent_step)position_in(scan_get(status, "step"), steps, COUNT(steps));
    return record;
}

static void record_free(void *data)
{
    struct record *record = data;
    char *strings[] = { record->rollout,  record->attempt, record->roll_call, record->node_uid,
                        record->answered, record->reason,  record->message,   record->reboot_from };
    for (size_t i = 0; i < COUNT(strings); i++)
        free(strings[i]);
    free(record);
}

/* kubectl's filters. A DaemonSet's pod would only come back, and a mirror pod is the kubelet's. */
static void *read_pod(struct span object, const struct meta *meta, const void *old UNUSED,
                      void *arg UNUSED)
{
    static const struct kind daemon_sets = { .group = "apps", .kind = "DaemonSet" };
    struct span phase = scan_path(object, "status.phase");
    bool finished = scan_equals(phase, "Succeeded") || scan_equals(phase, "Failed");
    struct pod pod = { .terminating = meta->terminating, .bare = !finished };
    if (scan_get(meta->annotations, "kubernetes.io/config.mirror").data)
        return NULL;
    for (struct scan it = scan_array(meta->owners); scan_next(&it);) {
        if (is_true(it.value, "controller") && kind_is_referred_to(&daemon_sets, it.value) &&
            !finished)
            return NULL;
        pod.bare &= !is_true(it.value, "controller");
    }
    for (struct scan it = scan_array(scan_path(object, "spec.volumes")); scan_next(&it);)
        pod.empty_dir |= !finished && scan_get(it.value, "emptyDir").data;
    return memcpy(NEW(struct pod), &pod, sizeof pod);
}

static void *read_peer(struct span object, const struct meta *meta, const void *old UNUSED,
                       void *arg UNUSED)
{
    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){
        .node = scan_dup(scan_path(object, "spec.nodeName")),
        .hash = scan_dup(scan_get(meta->labels, "pod-template-hash")),
        .displaced_hash = scan_dup(scan_get(meta->labels, DISPLACED_LABEL)),
        .displaced_by = scan_dup(scan_get(meta->annotations, DISPLACED_BY_ANNOTATION)),
        .tolerations = text_of(scan_path(object, "spec.tolerations")),
        .ready = probe_holds("Ready", object),
        .unschedulable = scan_equals(scan_get(object_condition(object, "PodScheduled"), "reason"),
                                     "Unschedulable"),
        .terminating = meta->terminating,
    };
    return peer;
}

static void peer_free(void *data)
{
    struct peer *peer = data;
    free(peer->node);
    free(peer->hash);
    free(peer->displaced_hash);
    free(peer->displaced_by);
    free(peer->tolerations);
    free(peer);
}

const struct cache_handler node_reader = { read_node, node_free, NULL };
const struct cache_handler record_reader = { read_record, record_free, NULL };
const struct cache_handler pod_reader = { read_pod, NULL, NULL };
const struct cache_handler peer_reader = { read_peer, peer_free, NULL };

/* An empty member of a toleration matches anything, if `optional`. */
static bool agree(struct span toleration, struct span taint, const char *member, bool optional)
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

bool node_admits(const struct node *node, const struct peer *peer)
{
    for (struct scan taint = scan_array(span_of(node->taints)); scan_next(&taint);) {
        bool tolerated = scan_equals(scan_get(taint.value, "effect"), "PreferNoSchedule");
        for (struct scan it = scan_array(span_of(peer->tolerations)); scan_next(&it);) {
            bool exists = scan_equals(scan_get(it.value, "operator"), "Exists");
            tolerated |= agree(it.value, taint.value, "effect", true) &&
                         agree(it.value, taint.value, "key", exists) &&
                         (exists || agree(it.value, taint.value, "value", false));
        }
        if (!tolerated)
            return false;
    }
    return true;
}
