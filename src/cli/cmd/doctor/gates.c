/* Finds OLM gates that hold back an upgrade and need a person. */
#include "cli/cmd/gate/gates.h"
#include "cli/cmd/doctor/checks.h"

int check_gates(struct doctor *doctor, struct error *err)
{
    if (!cluster_has_olm(doctor->session))
        return 0;
    json_auto_t *gates = gates_describe(doctor->session, NULL, NULL, err);
    json_t *gate;
    size_t index;
    json_array_foreach (gates, index, gate)
        if (json_string_at(gate, "wayOut"))
            findings_add(doctor, gate_is_abandoned(gate) ? FINDING_PROBLEM : FINDING_WARNING,
                         json_text_at(gate, "wayOut"), "%s/%s: %s", json_text_at(gate, "namespace"),
                         json_text_at(gate, "name"), json_text_at(gate, "message"));
    return gates ? 0 : -1;
}
