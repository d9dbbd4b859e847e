#include "rollout/settle.h"

#include "base/text.h"

int64_t brief_period_limit(const struct rollout_spec *spec)
{
    return spec->settle / 5;
}

int64_t soak_end(const struct rollout_pass *pass, const struct wave *wave)
{
    int64_t began = pass->status->soak_started_at, resumed = pass->view->known_since;
    return MAX(began + wave->soak, resumed > began ? resumed + MAX(pass->spec->settle, SECOND) : 0);
}

/* An autoscaler may never leave a resource alone for the whole of health.settle. So each change to
 * a healthy resource starts health.timeout again. */
static void note_change(const struct rollout_pass *pass, const struct member *member,
                        struct in_flight *times)
{
    if (!times->healthy_since || member->changed_at < times->healthy_since ||
        member->changed_at <= times->since + (times->again ? 0 : pass->spec->settle))
        return;
    times->since = member->changed_at;
    times->again = true;
}

static void note_health(struct rollout_pass *pass, bool healthy, struct in_flight *times)
{
    int64_t wall = pass->wall, limit = brief_period_limit(pass->spec);
    if (!healthy && times->healthy_since && !times->unhealthy_since)
        times->unhealthy_since = wall;
    int64_t began = MAX(times->unhealthy_since, pass->view->known_since);
    int64_t unhealthy_ms = times->unhealthy_ms + (times->unhealthy_since ? wall - began : 0);
    if (times->unhealthy_since && unhealthy_ms >= limit) {
        times->healthy_since = times->unhealthy_since = times->unhealthy_ms = 0;
    } else if (healthy) {
        times->unhealthy_since = 0;
        times->unhealthy_ms = unhealthy_ms;
    } else if (times->unhealthy_since) {
        rollout_wake_at(pass, wall + limit - unhealthy_ms);
    }
    if (healthy && !times->healthy_since)
        times->healthy_since = wall;
}

/* A controller that has just started may not know yet that the operator was shown a healthy
 * resource. So for a healthy resource, the timeout counts from when the view became known. An
 * unhealthy one may only have a blip, so it gets health.tolerance from then. */
static bool is_overdue(struct rollout_pass *pass, const struct member *member,
                       const struct in_flight *entry)
{
    const struct rollout_spec *spec = pass->spec;
    int64_t grace =
        member->health == HEALTH_HEALTHY ? spec->timeout : MIN(spec->tolerance, spec->timeout);
    int64_t deadline = MAX(entry->since + spec->timeout, pass->view->known_since + grace);
    rollout_wake_at(pass, deadline);
    return pass->wall >= deadline;
}

struct settling settle_track(struct rollout_pass *pass, const struct in_flight *old,
                             const struct member *member, enum in_flight_state state)
{
    const char *owner = or_empty(member->ownership.owner);
    if (member->awaits_restart && old && !in_flight_is(old, state)) {
        AUTO_FREE char *message = format("the operator of %s acts on it after a restart", owner);
        struct in_flight *entry =
            in_flight_add(pass, old, member, IN_FLIGHT_AWAITING_RESTART, message);
        return (struct settling){ entry, .overdue = is_overdue(pass, member, entry) };
    }
    bool healthy = member->health == HEALTH_HEALTHY && member->shown;
    struct in_flight times = old && in_flight_is(old, state)
                                 ? *old
                                 : (struct in_flight){ .since = pass->wall, .again = !old };
    note_change(pass, member, &times);
    note_health(pass, healthy, &times);
    int64_t settled_at = times.healthy_since + pass->spec->settle;
    if (healthy && pass->wall >= settled_at)
        return (struct settling){ .healthy = true };

    AUTO_FREE char *unseen = format("the operator of %s has not been shown it", owner);
    const char *message = healthy ? NULL : member->health ? member->why : unseen;
    struct in_flight *entry = in_flight_add(pass, old, member, state, message);
    entry->since = times.since;
    entry->again = times.again;
    entry->healthy_since = times.healthy_since;
    entry->unhealthy_since = times.unhealthy_since;
    entry->unhealthy_ms = times.unhealthy_ms;
    if (healthy)
        rollout_wake_at(pass, settled_at);
    return (struct settling){ entry, healthy,
                              !entry->healthy_since && is_overdue(pass, member, entry) };
}

bool settling_takes_slot(const struct settling *settling)
{
    return settling->entry && !settling->overdue && !(settling->entry->again && settling->healthy);
}
