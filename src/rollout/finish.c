/* What follows the last wave. A rollout is complete only once the old version could be deleted. */
#include <inttypes.h>

#include "base/text.h"
#include "rollout/wave_progress.h"

/* Returns true if the new version is the default owner, or the operator has no default owner. */
static bool move_default_owner(struct rollout_pass *pass)
{
    const struct operator_view *operator_view = pass->view->operator_view;
    const char *to = pass->spec->to;
    if (!operator_view->default_lease.size || same(operator_view->default_ownership.owner, to))
        return true;
    struct diagnosis why;
    bool refused = explain_default_move(pass, &why);
    bool asked = same(operator_view->default_ownership.desired, to);
    if (!asked && pass->view->window_closed) {
        rollout_set_message(pass, "OutsideWindow", "%s is yet to become the default owner; %s", to,
                            pass->view->window_closed);
        return false;
    }
    plan_default_owner(pass, to);
    rollout_set_message(pass, "Finishing", "making %s the default owner%s%s", to,
                        asked || refused ? ": " : "", asked || refused ? why.message : "");
    return false;
}

/* A resource that is being deleted stays with its owner, which knows its finalizers. The new
 * version still becomes its desired owner, so that the new version takes over if the old one stops.
 * Returns true while the old version has such a resource. */
static bool await_deletions(struct rollout_pass *pass)
{
    const struct rollout_spec *spec = pass->spec;
    AUTO(vec_free) struct vec first = { 0 };
    MAP_FOREACH (struct member *, member, &pass->view->members) {
        if (member->terminating && !member->pinned && same(member->ownership.owner, spec->from)) {
            plan_desired_owner(pass, member, spec->to);
            keep_first_members(&first, 1, member);
        }
    }
    if (first.count)
        rollout_set_message(pass, "AwaitingDeletion",
                            "%s is still deleting %s; `baton why` names its finalizers", spec->from,
                            ((struct member *)first.items[0])->key);
    return first.count > 0;
}

/* Returns true while the old version's sidecar reports that it owns something. The sidecar also
 * counts followers, and the kinds that the rollout does not watch. */
static bool await_old_owner(struct rollout_pass *pass)
{
    const struct rollout_spec *spec = pass->spec;
    const struct owner *owner =
        owner_leases_find(&pass->view->operator_view->owner_leases, spec->from);
    if (!owner || !owner_alive(owner, pass->input->now))
        return false;
    struct scan it = scan_object(report_get(owner->report, "owned"));
    if (!scan_next(&it))
        return false;
    AUTO_FREE char *kind = scan_dup(it.key);
    rollout_set_message(pass, "AwaitingOldOwner",
                        "%s still owns %" PRId64 " of %s; if that lasts, move them with `baton "
                        "handoff %s -A --all --to %s`, or pin them",
                        spec->from, scan_integer(it.value, 0), kind, kind, spec->to);
    return true;
}

void plan_finish(struct wave_progress *progress)
{
    struct rollout_pass *pass = progress->pass;
    AUTO_FREE char *summary = format("moving the last %zu", pass->counts.old.resources);
    /* The default owner moves at the same time as the last resources. If it moved later, new
     * resources would keep going to the old version. */
    bool is_default = move_default_owner(pass);
    wave_progress_start_moves(progress, SIZE_MAX, 0);
    if (progress->slots_taken || progress->candidates.count)
        wave_progress_report(progress, "Finishing", summary);
    else if (progress->outside_window.count)
        wave_progress_report_window(progress, summary);
    else if (is_default && !await_deletions(pass) && !await_old_owner(pass))
        rollout_set_phase(pass, PHASE_COMPLETED);
}
