#include "cli/cmd/why/node.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/node/agent_health.h"
#include "cli/cmd/node/nodes.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

bool is_node_kind(const struct session *session, const struct kind *kind)
{
    return (same(kind->group, BATON_GROUP) && same(kind->kind, kind_node_update.kind)) ||
           (is_empty(kind->group) && same(kind->kind, kind_node.kind) &&
            session_serves(session, &kind_node_rollout));
}

static void print_node(const json_t *node, const json_t *rollout)
{
    AUTO_TABLE struct table table = { 0 };
    const json_t *due = json_at(node, "due");
    table_row_if_set(&table, "Node:", json_string_at(node, "name"));
    table_row_if_set(&table, "Version:", json_string_at(node, "currentVersion"));
    table_row(&table, "Update due:",
              json_is_null(due)   ? "unknown"
              : json_is_true(due) ? "yes"
                                  : "no",
              NULL);
    table_row_if_set(&table, "Target:", json_string_at(node, "targetVersion"));
    table_row_if_set(&table, "Stage:", json_string_at(node, "stage"));
    table_row_if_set(&table, "Reason:", json_string_at(node, "reason"));
    table_row_if_set(&table, "Message:", json_string_at(node, "message"));
    table_row_if_set(&table, "Agent:", json_string_at(node, "agentProblem"));
    if (json_string_at(node, "agentProblem"))
        table_row(&table, "", AGENT_FIX, NULL);
    if (same(json_string_at(node, "reason"), PODS_NOT_READY)) {
        table_row(&table, "Way out:", NULL);
        table_cell(&table, "fix that pod, or accept the node without it with `baton node retry %s`",
                   json_string_at(node, "name"));
    } else if (json_string_at(node, "reason")) {
        table_row(&table, "Way out:", NULL);
        table_cell(&table, "fix the cause, then run `baton node retry %s`",
                   json_string_at(node, "name"));
    }
    table_row(&table, "Rollout:", NULL);
    table_cell(&table, "%s (%s): %s", json_string_at(rollout, "name"),
               json_string_at(rollout, "phase"), json_text_at(rollout, "message"));
    table_print(&table);
}

/* Returns the agent's problem, or JSON null. A Node or pods that the user may not read are left out
 * of the diagnosis. */
static json_t *describe_agent(const struct session *session, const json_t *record)
{
    struct error ignored;
    json_auto_t *node = object_get(session->kube, &kind_node, NULL,
                                   json_text_at(record, "metadata.name"), &ignored);
    json_auto_t *pods = agent_pods(session, &ignored);
    AUTO_FREE char *problem = agent_problem(record, node, pods, clock_wall());
    return json_optional(problem);
}

int explain_node(const struct session *session, const char *name, const char *output,
                 struct error *err)
{
    json_auto_t *record = NULL;
    if (object_find(session->kube, &kind_node_update, NULL, name, &record, err) < 0)
        return -1;
    if (!record) {
        json_auto_t *node = object_get(session->kube, &kind_node, NULL, name, err);
        if (node_was_left_cordoned(node))
            return fail(err,
                        "the node %s was left cordoned, as its update was unfinished; repair and "
                        "reboot the host, then uncordon it",
                        name);
        return node ? fail(err,
                           "the node %s has no NodeUpdate: no NodeRollout selects it, or no "
                           "controller runs the node part",
                           name)
                    : -1;
    }
    json_auto_t *rollouts = baton_kind_read(&baton_kind_node_rollout, session,
                                            json_text_at(record, "spec.rollout"), NULL, err);
    if (!rollouts)
        return fail_in(err, "the rollout of the node %s", name);
    json_auto_t *records = json_build("[O]", record),
                *fleet = node_report_describe(rollouts, records);
    if (!json_array_size(json_at(fleet, "nodes")))
        return fail(err, "the NodeUpdate %s names no rollout", name);
    json_object_set_new(json_array_get(json_at(fleet, "nodes"), 0), "agentProblem",
                        describe_agent(session, record));
    if (output)
        print_document(fleet, output);
    else
        print_node(json_array_get(json_at(fleet, "nodes"), 0),
                   json_array_get(json_at(fleet, "rollouts"), 0));
    return 0;
}
