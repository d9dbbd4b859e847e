#include "cli/why_node.h"

#include "base/text.h"
#include "cli/nodes.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/table.h"

bool is_node_kind(const struct session *session, const struct kind *kind)
{
    return (same(kind->group, BATON_GROUP) && same(kind->kind, kind_node_update.kind)) ||
           (is_empty(kind->group) && same(kind->kind, kind_node.kind) &&
            own_is_served(&own_node_rollout, session));
}

static void add_if_set(struct table *table, const char *title, const json_t *holder,
                       const char *member)
{
    if (json_string_at(holder, member))
        table_row(table, title, json_string_at(holder, member), NULL);
}

static void print_node(const json_t *node, const json_t *rollout)
{
    AUTO_TABLE struct table table = { 0 };
    const json_t *due = json_at(node, "due");
    add_if_set(&table, "Node:", node, "name");
    add_if_set(&table, "Version:", node, "currentVersion");
    table_row(&table, "Update due:",
              json_is_null(due)   ? "unknown"
              : json_is_true(due) ? "yes"
                                  : "no",
              NULL);
    add_if_set(&table, "Target:", node, "targetVersion");
    add_if_set(&table, "Stage:", node, "stage");
    add_if_set(&table, "Reason:", node, "reason");
    add_if_set(&table, "Message:", node, "message");
    if (json_string_at(node, "reason")) {
        table_row(&table, "Way out:", NULL);
        table_cell(&table, "mend that, then run `baton node retry %s`",
                   json_string_at(node, "name"));
    }
    table_row(&table, "Rollout:", NULL);
    table_cell(&table, "%s (%s): %s", json_string_at(rollout, "name"),
               json_string_at(rollout, "phase"), json_text_at(rollout, "message"));
    table_print(&table);
}

int explain_node(const struct session *session, const char *name, const char *output,
                 struct error *err)
{
    json_auto_t *record = NULL;
    if (object_find(session->kube, &kind_node_update, NULL, name, &record, err) < 0)
        return -1;
    if (!record) {
        json_auto_t *node = object_get(session->kube, &kind_node, NULL, name, err);
        return node ? fail(err,
                           "the node %s has no NodeUpdate: no NodeRollout selects it, or no "
                           "controller runs the node part",
                           name)
                    : -1;
    }
    json_auto_t *rollouts =
        own_read(&own_node_rollout, session, json_text_at(record, "spec.rollout"), NULL, err);
    if (!rollouts)
        return fail_in(err, "the rollout of the node %s", name);
    json_auto_t *records = json_build("[O]", record), *fleet = fleet_describe(rollouts, records);
    if (!json_array_size(json_at(fleet, "nodes")))
        return fail(err, "the NodeUpdate %s names no rollout", name);
    if (output)
        print_document(fleet, output);
    else
        print_node(json_array_get(json_at(fleet, "nodes"), 0),
                   json_array_get(json_at(fleet, "rollouts"), 0));
    return 0;
}
