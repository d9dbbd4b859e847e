/* Reads the state of the gate from an OperatorCondition. Pure. */
#include "base/text.h"
#include "gate/condition.h"
#include "gate/gate.h"

/* A running gate client clears expired keys within one idle poll plus the quiet period. */
#define CLEARING_TIME (15 * SECOND)

static int64_t later_of(int64_t latest, const json_t *holder, const char *name)
{
    int64_t time;
    return parse_time(json_string_at(holder, name), &time) ? MAX(latest, time) : latest;
}

/* Returns the last time at which any gate client is known to have maintained the condition. */
static int64_t last_maintained(const json_t *object, const json_t *condition)
{
    int64_t latest = MAX(later_of(0, condition, "lastTransitionTime"), upgradeable_expiry(object));
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(object, "metadata.managedFields"), index, entry)
        if (same(json_string_at(entry, "manager"), "baton"))
            latest = later_of(latest, entry, "time");
    return latest;
}

struct gate_report gate_evaluate(const json_t *object, int64_t wall)
{
    const json_t *said = upgradeable_in(object, "spec.conditions"),
                 *echo = upgradeable_in(object, "status.conditions"),
                 *override = upgradeable_in(object, "spec.overrides");
    const char *message = json_text_at(said, "message");
    bool closed_by_operator = upgradeable_is_false(object) && !upgradeable_is_ours(object);
    if (override)
        return (struct gate_report){ GATE_OVERRIDDEN, upgradeable_overridden(object),
                                     closed_by_operator, json_text_at(override, "message") };
    bool current = json_integer_at(echo, "observedGeneration") ==
                   json_integer_at(object, "metadata.generation");
    bool upgradeable = !echo || (current && !same(json_string_at(echo, "status"), "False"));
    enum gate_state state = upgradeable ? GATE_OPEN : GATE_AWAITING_OLM;
    if (upgradeable_is_ours(object))
        state = wall > last_maintained(object, said) + CLEARING_TIME ? GATE_ABANDONED
                : upgradeable                                        ? GATE_AWAITING_OLM
                                                                     : GATE_BUSY;
    else if (closed_by_operator)
        state = GATE_HELD_BY_OPERATOR;
    else if (!upgradeable && !said)
        state = GATE_ABANDONED; /* OLM never removes an entry of the status */
    return (struct gate_report){ state, upgradeable, closed_by_operator, message };
}
