#include "cli/cmd/rollout/phase.h"

#include "base/text.h"
#include "rollout/rollout.h"

const char *rollout_phase(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    return phase && rollout_has_begun(object) ? phase : "Pending";
}

bool rollout_has_begun(const json_t *object)
{
    const json_t *run = json_array_get(json_at(object, "status.history"), 0);
    return same(json_string_at(run, "from"), json_string_at(object, "spec.from")) &&
           same(json_string_at(run, "to"), json_string_at(object, "spec.to"));
}

bool rollout_has_ended(const json_t *object)
{
    return rollout_phase_is_final(rollout_phase(object)) && !json_at(object, "status.request");
}
