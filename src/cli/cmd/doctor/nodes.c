/* Finds agents that do not work, and node updates that wait for a person. */
#include "cli/cmd/node/nodes.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"
#include "cli/cmd/node/agent_health.h"
#include "cli/common/object.h"
#include "kube/object/health.h"

#define MAX_NAMED 5

static json_t *list_all(const struct doctor *doctor, const struct kind *kind, struct error *err)
{
    return object_list(doctor->session->kube, &(struct watch_options){ .kind = kind }, err);
}

static void note_rollouts(struct doctor *doctor, const json_t *rollouts)
{
    json_t *rollout;
    size_t index;
    json_array_foreach (rollouts, index, rollout) {
        if (!condition_is_true(rollout, "Degraded"))
            continue;
        const char *name = json_text_at(rollout, "metadata.name");
        AUTO_FREE char *fix = format("see `baton why noderollout/%s`", name);
        bool halted = same(json_string_at(rollout, "status.phase"), "Halted");
        findings_add(doctor, halted ? FINDING_PROBLEM : FINDING_WARNING, fix,
                     "the node rollout %s %s: %s", name, halted ? "has halted" : "is Degraded",
                     or_empty(condition_text(rollout, "Degraded", "message")));
    }
}

static void note_left_cordoned(struct doctor *doctor, const json_t *node)
{
    if (node_was_left_cordoned(node))
        findings_add(doctor, FINDING_PROBLEM, "repair and reboot the host, then uncordon it",
                     "the node %s was left cordoned, as its update was unfinished",
                     json_text_at(node, "metadata.name"));
}

static void note_agents(struct doctor *doctor, const json_t *records, const json_t *nodes,
                        const json_t *pods)
{
    AUTO(map_free) struct map by_name = { 0 };
    json_t *item;
    size_t index, unhealthy = 0;
    json_array_foreach (nodes, index, item) {
        map_put(&by_name, json_text_at(item, "metadata.name"), item);
        note_left_cordoned(doctor, item);
    }
    json_array_foreach (records, index, item) {
        const char *name = json_text_at(item, "metadata.name");
        const json_t *node = map_get(&by_name, name);
        AUTO_FREE char *problem = node ? agent_problem(item, node, pods, clock_wall()) : NULL;
        if (problem && unhealthy++ < MAX_NAMED)
            findings_add(doctor, FINDING_PROBLEM, AGENT_FIX, "the agent of %s: %s", name, problem);
    }
    if (unhealthy > MAX_NAMED)
        findings_add(doctor, FINDING_PROBLEM, "see `baton why node/NAME`",
                     "%zu agents in all do not work", unhealthy);
}

static bool reboots_by_signal(const json_t *daemon_set)
{
    const json_t *container =
        json_array_get(json_at(daemon_set, "spec.template.spec.containers"), 0);
    json_t *word;
    size_t index;
    json_array_foreach (json_at(container, "args"), index, word)
        if (after_prefix(json_string_value(word), "--reboot-signal"))
            return true;
    return false;
}

static int check_daemon_sets(struct doctor *doctor, const json_t *pods, struct error *err)
{
    json_auto_t *sets =
        object_list(doctor->session->kube,
                    &(struct watch_options){ &kind_daemon_set, .label_selector = AGENT_PODS }, err);
    json_t *set;
    size_t index;
    json_array_foreach (sets, index, set) {
        AUTO_FREE char *key =
            object_key(json_text_at(set, "metadata.namespace"), json_text_at(set, "metadata.name"));
        if (!json_array_size(pods))
            findings_add(doctor, FINDING_PROBLEM,
                         "read its Events: Pod Security must allow privileged pods there, and GKE "
                         "wants a ResourceQuota for the PriorityClass system-node-critical",
                         "the agents' DaemonSet %s has no pod", key);
        if (reboots_by_signal(set))
            findings_add(doctor, FINDING_WARNING,
                         "on hosts with systemd, install the agent again without --reboot-signal",
                         "the agents of %s reboot by a signal, so the kubelet cannot stop the "
                         "remaining pods gracefully",
                         key);
    }
    return sets ? 0 : -1;
}

int check_nodes(struct doctor *doctor, struct error *err)
{
    if (!session_serves(doctor->session, &kind_node_rollout))
        return 0;
    json_auto_t *rollouts = list_all(doctor, &kind_node_rollout, err);
    note_rollouts(doctor, rollouts);
    json_auto_t *records = rollouts ? list_all(doctor, &kind_node_update, err) : NULL;
    json_auto_t *nodes = records ? list_all(doctor, &kind_node, err) : NULL;
    if (!nodes)
        return -1;
    json_auto_t *pods = agent_pods(doctor->session, err);
    note_agents(doctor, records, nodes, pods);
    return pods ? check_daemon_sets(doctor, pods, err) : -1;
}
