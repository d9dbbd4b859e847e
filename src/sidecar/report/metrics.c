#include "sidecar/report/metrics.h"

#include "base/clock.h"
#include "sidecar/owner/election.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/peers.h"
#include "sidecar/report/reporter.h"

static const char *const cause_names[] = {
    [CAUSE_NOT_OWNER] = "not_owner",     [CAUSE_MOVING] = "moving",
    [CAUSE_UNDELIVERED] = "not_shown",   [CAUSE_FALSE_ABSENCE] = "false_absence",
    [CAUSE_NO_LEASE] = "no_lease",       [CAUSE_SHARED] = "shared",
    [CAUSE_OWN_ADDRESS] = "own_address",
};

static const char *const step_names[] = {
    [MOVE_LABEL] = "label",     [MOVE_CLAIM] = "claim",        [MOVE_WITHDRAW] = "withdraw",
    [MOVE_RELEASE] = "release", [MOVE_TAKE_OVER] = "takeover", [MOVE_NUDGE] = "nudge",
    [MOVE_WAKE] = "wake",
};

static void add_counters(struct buf *out, const char *name, const char *help, const char *label,
                         const char *const *values, const size_t *counts, size_t count)
{
    metric_head(out, name, "counter", help);
    for (size_t i = 0; i < count; i++)
        if (values[i])
            metric_line(out, name, (double)counts[i], label, values[i], NULL);
}

static void add_resources(const struct sidecar *sidecar, struct buf *out)
{
    size_t owned = 0, others = 0, unclaimed = 0, orphaned = 0, waits[WAIT_RESTART + 1] = { 0 };
    int64_t now = clock_now(),
            oldest = earlier(now, sidecar->store.default_owner->move.state.began);
    waits[sidecar->store.default_owner->move.wait]++;
    MAP_FOREACH (const struct resource *, resource, &sidecar->store.resources) {
        if (!resource_lives(resource))
            continue;
        bool mine = store_is_mine(&sidecar->store, resource);
        ++*(mine ? &owned : &others);
        unclaimed += mine && !resource_is_dependent(resource) &&
                     ownership_keys_moving(&resource->api.marks) && !resource->move.state.began;
        orphaned += reporter_is_orphaned(sidecar, resource);
        waits[resource->move.wait]++;
        oldest = earlier(oldest, resource->move.state.began);
    }
    metric(out, "baton_sidecar_owned_resources", "gauge", "Resources that this version owns.",
           (double)owned);
    metric(out, "baton_sidecar_hidden_resources", "gauge",
           "Resources that this version does not own, in any view.", (double)others);
    metric(out, "baton_sidecar_unclaimed_resources", "gauge",
           "Owned resources that are to move, but that their desired owner has not claimed.",
           (double)unclaimed);
    metric(out, "baton_sidecar_orphaned_resources", "gauge", "Resources with no living owner.",
           (double)orphaned);
    metric_head(out, "baton_sidecar_waiting_resources", "gauge",
                "Moves that are waiting in this sidecar.");
    for (enum move_wait wait = WAIT_BUSY; wait <= WAIT_RESTART; wait++)
        metric_line(out, "baton_sidecar_waiting_resources", (double)waits[wait], "reason",
                    wait_reason(wait), NULL);
    metric(out, "baton_sidecar_longest_wait_seconds", "gauge",
           "The age of the oldest move that is waiting in this sidecar.",
           (double)(now - oldest) / SECOND);
}

void sidecar_metrics(const struct sidecar *sidecar, struct buf *out)
{
    const struct reporter *reporter = sidecar->reporter;
    int64_t wanted_since = restarter_wanted_since(sidecar->restarter);
    metric(out, "baton_sidecar_active", "gauge", "1 while this pod may write for its owner id.",
           owner_lease_state(sidecar->lease) == LEASE_ACTIVE);
    add_resources(sidecar, out);
    metric(out, "baton_sidecar_restart_pending_seconds", "gauge",
           "For how long the operator has needed a restart; 0 if it needs none.",
           wanted_since ? (double)(clock_now() - wanted_since + 1) / SECOND : 0);
    metric(out, "baton_sidecar_operator_without_sidecar", "gauge",
           "1 while an instance of this operator runs without a sidecar.",
           elections_held_without_sidecar(sidecar->elections) ||
               peers_without_sidecar(sidecar->peers));
    add_counters(out, "baton_sidecar_steps_total", "The sidecar's own writes to resources.", "step",
                 step_names, reporter->steps, COUNT(step_names));
    add_counters(out, "baton_sidecar_refused_writes_total", "Writes that the fence refused.",
                 "cause", cause_names, reporter->refused, COUNT(cause_names));
    metric(out, "baton_sidecar_dry_runs_total", "counter",
           "Updates of declared shared objects that were made dry runs.",
           (double)reporter->dry_runs);
}
