#include "cli/cmd/rollout/rollouts.h"

#include "base/text.h"
#include "cli/cmd/rollout/screen.h"
#include "cli/common/installation.h"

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
    /* A draft with the same `from` and `to` as the last run is refused. The controller would treat
     * it as the same manifest applied again, and do nothing. */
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

const struct baton_kind baton_kind_rollout = {
    .kind = &kind_rollout,
    .noun = "rollout",
    .command = "rollout",
    .no_crd = NO_CRD,
    .none = "there are no rollouts; begin one with `baton rollout start`",
    .phase = rollout_phase,
    .has_ended = rollout_has_ended,
    .check_replaceable = check_replaceable,
    .time = rollout_update_pace,
    .render = rollout_render,
    .summarise = rollout_summarise,
    .print_all = rollouts_print,
};
