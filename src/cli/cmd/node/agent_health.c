#include "cli/cmd/node/agent_health.h"

#include "base/duration.h"
#include "base/text.h"
#include "cli/common/object.h"
#include "kube/object/health.h"
#include "runtime/plan.h"

#define FIRST_REPORT_TIMEOUT MINUTE

json_t *agent_pods(const struct session *session, struct error *err)
{
    return object_list(session->kube,
                       &(struct watch_options){ .kind = &kind_pod, .label_selector = AGENT_PODS },
                       err);
}

static bool is_ready(const json_t *object)
{
    return condition_is_true(object, "Ready");
}

/* Returns what is wrong with the agent's pod on the node, or NULL. A cluster with no agent pods at
 * all is fine, because the agents may run as services on the hosts. */
static char *pod_problem(const char *node, const json_t *pods)
{
    const json_t *found = NULL;
    json_t *pod;
    size_t index;
    json_array_foreach (pods, index, pod)
        if (same(json_string_at(pod, "spec.nodeName"), node) && !is_ready(found))
            found = pod;
    if (!json_array_size(pods) || is_ready(found))
        return NULL;
    if (!found)
        return xstrdup("it has no pod; compare the node with the DaemonSet's nodeSelector");
    const json_t *container = json_array_get(json_at(found, "status.containerStatuses"), 0);
    const char *reason = json_string_at(container, "state.waiting.reason");
    return format("its pod %s/%s is not Ready (%s)", json_text_at(found, "metadata.namespace"),
                  json_text_at(found, "metadata.name"),
                  reason ? reason : json_text_at(found, "status.phase"));
}

char *agent_problem(const json_t *record, const json_t *node, const json_t *pods, int64_t wall)
{
    /* An agent cannot report while its node is down, so that is not the agent's fault. */
    if (node && !is_ready(node))
        return NULL;
    const char *reported = json_string_at(record, "status.bootID"),
               *booted = json_string_at(node, "status.nodeInfo.bootID"),
               *message = json_string_at(record, "status.message");
    bool answered = json_at(record, "status.updateAvailable") != NULL;
    char *problem = pod_problem(json_text_at(record, "metadata.name"), pods);
    if (problem)
        return problem;
    if (!answered && !is_empty(message))
        return xstrdup(message);
    if (!is_empty(reported) && !is_empty(booted) && !same(reported, booted))
        return xstrdup("it has not reported since the node booted, or its --boot-id-file is not "
                       "the kubelet's");
    int64_t age = wall - status_time(json_at(record, "metadata"), "creationTimestamp");
    return !answered && age >= FIRST_REPORT_TIMEOUT
               ? xstrdup("it has not said whether an update is due")
               : NULL;
}
