#include "cli/cmd/hosted/plane_pods.h"

#include "base/text.h"
#include "cli/common/object.h"
#include "hosted/hosted.h"
#include "kube/object/health.h"

#define MAX_NAMED 5

static const char *cause_of(const json_t *pod)
{
    static const char *const lists[] = { "status.initContainerStatuses",
                                         "status.containerStatuses" };
    json_t *container;
    size_t index;
    for (size_t i = 0; i < COUNT(lists); i++)
        json_array_foreach (json_at(pod, lists[i]), index, container)
            if (json_string_at(container, "state.waiting.reason"))
                return json_string_at(container, "state.waiting.reason");
    const char *unscheduled = condition_text(pod, "PodScheduled", "message");
    return is_empty(unscheduled) ? json_text_at(pod, "status.phase") : unscheduled;
}

void control_plane_add_unready_pods(struct kube *kube, const json_t *cluster, json_t *sentences)
{
    const char *namespace = json_string_at(cluster, "status.namespace");
    if (!namespace || !same(json_string_at(cluster, "kind"), kind_hosted_cluster.kind))
        return;
    struct error ignored;
    json_auto_t *pods =
        object_list(kube, &(struct watch_options){ &kind_pod, .namespace = namespace }, &ignored);
    json_t *pod;
    size_t index, named = 0;
    json_array_foreach (pods, index, pod) {
        if (same(json_string_at(pod, "status.phase"), "Succeeded") ||
            condition_is_true(pod, "Ready") || named++ >= MAX_NAMED)
            continue;
        AUTO_FREE char *sentence = format("the pod %s/%s is not Ready: %s", namespace,
                                          json_text_at(pod, "metadata.name"), cause_of(pod));
        json_array_append_new(sentences, json_printable(sentence));
    }
}
