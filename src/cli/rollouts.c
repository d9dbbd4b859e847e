#include "cli/rollouts.h"

#include "base/text.h"
#include "cli/installation.h"
#include "cli/rollout_screen.h"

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

static int check_replaceable(const json_t *old, const json_t *draft, struct error *err)
{
    const char *name = json_string_at(old, "metadata.name"), *phase = rollout_phase(old);
    const char *from = json_string_at(old, "spec.from"), *to = json_string_at(old, "spec.to");
    if (same(phase, "Pending") && !json_at(old, "status.request"))
        return 0;
    if (!rollout_has_ended(old))
        return fail(err,
                    "the rollout %s from %s to %s is still running; let it finish, or end it with "
                    "`baton rollout abort %s`",
                    name, from, to, name);
    /* The controller would take it for the same manifest applied again, and do nothing. */
    const json_t *run = json_array_get(json_at(old, "status.history"), 0);
    if (!json_equal(json_at(run, "from"), json_at(draft, "spec.from")) ||
        !json_equal(json_at(run, "to"), json_at(draft, "spec.to")))
        return 0;
    if (same(phase, "Completed"))
        return fail(err,
                    "the rollout %s from %s to %s is Completed already; to run it again, first "
                    "`kubectl delete operatorrollout %s`",
                    name, from, to, name);
    return fail(err,
                "the rollout %s from %s to %s has ended as %s; start it again with "
                "`baton rollout retry %s`",
                name, from, to, phase, name);
}

const struct own_kind own_rollout = {
    .kind = &kind_rollout,
    .noun = "rollout",
    .command = "rollout",
    .no_crd = NO_CRD,
    .none = "there are no rollouts; begin one with `baton rollout start`",
    .phase = rollout_phase,
    .has_ended = rollout_has_ended,
    .check_replaceable = check_replaceable,
    .time = pace_see,
    .render = rollout_render,
    .summarise = rollout_summarise,
    .print_all = rollouts_print,
};
