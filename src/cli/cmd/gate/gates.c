#include "cli/cmd/gate/gates.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"
#include "gate/gate.h"
#include "kube/object/health.h"

static const struct {
    const char *name, *meaning;
} states[] = {
    [GATE_OPEN] = { "Open", "OLM may upgrade the operator" },
    [GATE_BUSY] = { "Busy", "work is under way" },
    [GATE_AWAITING_OLM] = { "AwaitingOLM", "OLM has not yet echoed the latest change" },
    [GATE_HELD_BY_OPERATOR] = { "HeldByOperator", "the operator itself says Upgradeable=False" },
    [GATE_OVERRIDDEN] = { "Overridden", "spec.overrides decides, whatever work is under way" },
    [GATE_ABANDONED] = { "Abandoned", "the upgrade is held back, and nobody is left to allow it" },
};

/* True if every Deployment that the OperatorCondition lists is gone. OLM does not recreate the old
 * version's Deployments while an upgrade is held back, so nothing would open the gate. */
static bool has_lost_deployments(struct kube *kube, const json_t *object)
{
    const json_t *names = json_at(object, "spec.deployments");
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_auto_t *deployment = NULL;
        struct error ignored;
        if (object_find(kube, &kind_deployment, json_text_at(object, "metadata.namespace"),
                        or_empty(json_string_value(json_array_get(names, i))), &deployment,
                        &ignored) < 0 ||
            deployment)
            return false;
    }
    return json_array_size(names) > 0;
}

/* Returns what the user can do about a gate in this state, or NULL. The caller frees the text. */
static char *way_out(const json_t *object, const struct gate_report *report)
{
    enum gate_state state = report->state;
    const char *name = json_text_at(object, "metadata.name"),
               *namespace = json_text_at(object, "metadata.namespace");
    if (state == GATE_AWAITING_OLM)
        return xstrdup("if this state lasts, check that OLM is running");
    if (state == GATE_OVERRIDDEN)
        return xstrdup("remove the entry from spec.overrides once it is no longer needed");
    if (state != GATE_ABANDONED)
        return NULL;
    if (report->closed_by_operator)
        return format("make sure that the operator's work is over, and run: kubectl patch "
                      "operatorcondition %s -n %s --type merge -p "
                      "'{\"spec\":{\"overrides\":[{\"type\":\"Upgradeable\",\"status\":\"True\","
                      "\"reason\":\"Approved\",\"message\":\"the operator is gone\"}]}}'",
                      name, namespace);
    return format(
        "make sure that the work is over, and run: baton gate run --condition %s -n %s -- true",
        name, namespace);
}

static json_t *describe(struct kube *kube, const json_t *object, int64_t read_at)
{
    struct gate_report report = gate_evaluate(object, read_at);
    if (report.state == GATE_HELD_BY_OPERATOR && has_lost_deployments(kube, object))
        report.state = GATE_ABANDONED;
    AUTO_FREE char *fix = way_out(object, &report);
    AUTO_FREE char *message =
        format("%s%s%s", states[report.state].meaning, *report.message ? ": " : "", report.message);
    return json_build("{s:o,s:o,s:s,s:b,s:o,s:o}", "namespace",
                      json_printable(json_string_at(object, "metadata.namespace")), "name",
                      json_printable(json_string_at(object, "metadata.name")), "state",
                      states[report.state].name, "upgradeable", report.upgradeable, "message",
                      json_printable(message), "wayOut", json_optional(fix));
}

bool gate_is_abandoned(const json_t *gate)
{
    return same(json_string_at(gate, "state"), states[GATE_ABANDONED].name);
}

bool cluster_has_olm(const struct session *session)
{
    return session_serves(session, &kind_operator_condition);
}

json_t *gates_describe(const struct session *session, const char *namespace, const char *name,
                       struct error *err)
{
    struct watch_options list = { &kind_operator_condition, .namespace = namespace };
    int64_t read_at = clock_wall();
    json_auto_t *found = name ? object_get(session->kube, list.kind, namespace, name, err)
                              : object_list(session->kube, &list, err);
    if (!found)
        return NULL;
    json_t *gates = json_array();
    for (size_t i = 0; i < (name ? 1 : json_array_size(found)); i++)
        json_array_append_new(
            gates, describe(session->kube, name ? found : json_array_get(found, i), read_at));
    return gates;
}

static void print_gates(const json_t *gates)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *gate;
    size_t index;
    table_row(&table, "NAMESPACE", "NAME", "STATE", "UPGRADEABLE", "MESSAGE", NULL);
    json_array_foreach (gates, index, gate) {
        table_row(&table, json_text_at(gate, "namespace"), json_text_at(gate, "name"),
                  json_text_at(gate, "state"),
                  json_is_true(json_at(gate, "upgradeable")) ? "yes" : "no",
                  json_text_at(gate, "message"), NULL);
        if (!json_string_at(gate, "wayOut"))
            continue;
        table_row(&table, "", "", "", "", NULL);
        table_cell(&table, "Way out: %s", json_text_at(gate, "wayOut"));
    }
    table_print(&table);
}

int show_gates(const struct session *session, const char *namespace, const char *name,
               const char *output, struct error *err)
{
    if (!cluster_has_olm(session))
        return fail(err, "the cluster serves no OperatorConditions, so it has no OLM and no gate");
    json_auto_t *gates = gates_describe(session, namespace, name, err);
    if (!gates)
        return -1;
    json_auto_t *document = json_build("{s:O}", "gates", gates);
    if (output)
        print_document(document, output);
    else if (json_array_size(gates))
        print_gates(gates);
    else
        tell("note", "there is no OperatorCondition%s",
             namespace ? "  in this namespace; try -A" : "");
    size_t abandoned = 0;
    for (size_t i = 0; i < json_array_size(gates); i++)
        abandoned += gate_is_abandoned(json_array_get(gates, i));
    return abandoned ? fail(err, "nobody will open %zu gate%s", abandoned, plural(abandoned)) : 0;
}

bool is_gate_kind(const struct kind *kind)
{
    return kind_same(kind, &kind_operator_condition) ||
           (same(kind->group, kind_operator_condition.group) &&
            same(kind->plural, "clusterserviceversions"));
}

int explain_gate(const struct session *session, const char *name, const char *output,
                 struct error *err)
{
    json_auto_t *gates = gates_describe(session, kube_namespace(session->kube), name, err);
    const json_t *gate = json_array_get(gates, 0);
    if (!gate)
        return -1;
    if (output) {
        print_document(gate, output);
        return 0;
    }
    AUTO_TABLE struct table table = { 0 };
    table_row(&table, "Gate:", NULL);
    table_cell(&table, "%s/%s", json_text_at(gate, "namespace"), json_text_at(gate, "name"));
    table_row(&table, "State:", json_text_at(gate, "state"), NULL);
    table_row(&table, "Message:", json_text_at(gate, "message"), NULL);
    if (json_string_at(gate, "wayOut"))
        table_row(&table, "Way out:", json_text_at(gate, "wayOut"), NULL);
    table_print(&table);
    return 0;
}
