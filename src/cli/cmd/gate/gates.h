/* Describes OperatorConditions for `baton gate status`, `baton why` and `baton doctor`. */
#ifndef BATON_CLI_CMD_GATE_GATES_H
#define BATON_CLI_CMD_GATE_GATES_H

#include "cli/common/session.h"

bool cluster_has_olm(const struct session *session);

/* Returns an array that describes each gate as `baton gate status -o json` does. A NULL `namespace`
 * or `name` means all. Asking by name needs only the `get` permission that OLM grants. */
json_t *gates_describe(const struct session *session, const char *namespace, const char *name,
                       struct error *err);
/* `gate` is an element of the array from gates_describe(). */
bool gate_is_abandoned(const json_t *gate);

/* Prints the gates for `baton gate status`. A NULL `namespace` or `name` means all. Fails if a gate
 * is abandoned. */
int show_gates(const struct session *session, const char *namespace, const char *name,
               const char *output, struct error *err);

/* True for OperatorCondition, and for ClusterServiceVersion, whose objects have the same names. */
bool is_gate_kind(const struct kind *kind);
/* Prints one gate for `baton why`. */
int explain_gate(const struct session *session, const char *name, const char *output,
                 struct error *err);

#endif
