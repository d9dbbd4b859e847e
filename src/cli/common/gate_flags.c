/* The flags of the OLM gate, which `baton gate` and `baton controller` share. */
#include "cli/common/flag_groups.h"
#include "gate/gate.h"

#define AT(field) offsetof(struct gate_options, field)

const struct flag gate_flags[] = {
    { "condition", 0, FLAG_STRING, AT(condition), "NAME",
      "The operator's OperatorCondition, in the namespace given by -n (default: "
      "OPERATOR_CONDITION_NAME)" },
    { "echo-timeout", 0, FLAG_DURATION, AT(echo_timeout), "DURATION",
      "How long to wait for OLM to confirm Upgradeable=False in the status" },
    { "quiet-period", 0, FLAG_DURATION, AT(quiet_period), "DURATION",
      "How long all work must have been idle before the upgrade is allowed" },
    { "expiry", 0, FLAG_DURATION, AT(expiry), "DURATION",
      "How long this process's work still counts as busy if the process dies" },
    { 0 },
};
