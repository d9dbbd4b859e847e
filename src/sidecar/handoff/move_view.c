#include "sidecar/handoff/move_view.h"

#include "base/text.h"
#include "sidecar/owner/election.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/ownership.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/store/informer.h"
#include "sidecar/store/watches.h"

static bool is_alive(const struct sidecar *sidecar, const char *id)
{
    return owner_lease_is_alive(sidecar->lease, id);
}

static bool is_busy(const struct resource *resource, const void *unused UNUSED)
{
    return resource->api.busy != NULL;
}

static bool was_shown_deleted(const struct resource *resource, const void *unused UNUSED)
{
    return resource->delivered.shown_deleted && resource_delivered_is_current(resource);
}

static bool is_watched(const struct sidecar *sidecar, const struct resource *resource)
{
    if (elections_held_without_sidecar(sidecar->elections) ||
        restarter_is_running(sidecar->restarter))
        return false;
    if (resource == sidecar->store.default_owner)
        return watches_any(sidecar->watches) || resource->activity.awaited;
    /* An operator may write for a resource that it has listed, before it opens its watch. */
    return watches_cover(sidecar->watches, resource) ||
           (resource->activity.awaited &&
            ownership_expects(sidecar, resource, resource->api.marks.owner));
}

/* True if this version takes the resource over without being asked. An owner that has stopped but
 * still has a Lease may come back, so it keeps its resources, unless this pod's workload replaced
 * it. */
static bool is_inherited(const struct sidecar *sidecar, const struct resource *resource,
                         const struct move_view *view)
{
    const struct ownership_keys *marks = &resource->api.marks;
    const struct owner_leases *owner_leases = owner_lease_cache(sidecar->lease);
    if (is_empty(marks->owner) || same(marks->owner, view->me) || !owner_leases ||
        (view->dependent && !view->orphan))
        return false;
    if (ownership_is_predecessor(sidecar, marks->owner))
        return true;
    bool awaited_elsewhere =
        ownership_keys_moving(marks) && view->desired_alive && !same(marks->desired, view->me);
    if (view->owner_alive || owner_leases_find(owner_leases, marks->owner) || awaited_elsewhere)
        return false;
    return resource == sidecar->store.default_owner ||
           same(sidecar->store.default_owner->api.marks.owner, view->me);
}

static void view_owner_source(const struct sidecar *sidecar, const struct resource *resource,
                              struct move_view *view)
{
    const struct resource *lease = sidecar->store.default_owner;
    const struct resource *source =
        view->dependent ? ownership_parent(sidecar, resource) : ownership_source(sidecar, resource);
    if (resource == lease) {
        view->owner_source = view->me;
    } else if (source) {
        bool gone = source->api.presence == PRESENCE_GONE && source != lease;
        view->owner_source = gone ? source->api.last_owner : source->api.marks.owner;
        view->owner_source_closed = ownership_is_closed(sidecar, source);
    }
    view->owner_source_alive = is_alive(sidecar, view->owner_source);
}

static void view_delivery(const struct sidecar *sidecar, const struct resource *resource,
                          struct move_view *view)
{
    const struct profile_kind *rules = resource->kind->rules;
    bool can_restart = restarter_is_possible(sidecar->restarter);
    bool undelivered = ownership_is_undelivered(sidecar, resource);
    view->needs_restart = can_restart && family_find(resource, was_shown_deleted, NULL);
    view->withheld = undelivered && resource->delivered.withheld_version >= resource->api.version &&
                     watches_cover(sidecar->watches, resource) &&
                     !ownership_dependent_undelivered(sidecar, resource);
    view->needs_wake = resource->activity.needs_wake && !undelivered;
    view->wake_step = rules->wake_annotation                     ? MOVE_WAKE
                      : rules->restart_after_gain && can_restart ? MOVE_NONE
                                                                 : MOVE_NUDGE;
    /* Waking a dependent is useless while its parent's fence would refuse the writes. */
    const struct resource *parent = ownership_parent(sidecar, resource);
    if (parent && parent != sidecar->store.default_owner)
        view->needs_wake &= store_is_mine(&sidecar->store, parent) && !view->owner_source_closed &&
                            !ownership_is_undelivered(sidecar, parent);
}

struct move_view move_view_of(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct stored *api = &resource->api;
    struct move_view view = {
        .me = sidecar->me,
        .active = owner_lease_state(sidecar->lease) == LEASE_ACTIVE,
        .watched = is_watched(sidecar, resource),
        .reconnecting =
            watches_reconnecting(sidecar->watches) || restarter_awaits_operator(sidecar->restarter),
        .share_unowned = sidecar->store.share_unowned && resource != sidecar->store.default_owner,
        .removing = sidecar->store.removing != NULL,
        .storage_unknown = informer_is_checking(sidecar->informer, resource->kind),
        .living = resource_lives(resource),
        .stale = resource_stale(resource),
        .terminating = api->terminating,
        .busy = family_find(resource, is_busy, NULL) != NULL,
        .version = api->version,
        .marks = api->marks,
        .desired_alive = is_alive(sidecar, api->marks.desired),
        .owner_alive = is_alive(sidecar, api->marks.owner),
        .holds_owners_lease = takeover_holds(resource->move.takeover, api->marks.owner),
        .last_owner = ownership_last_owner(sidecar, resource),
        .last_owner_alive = is_alive(sidecar, api->last_owner),
        .unlabelled_at = api->owner_changed_at,
        .dependent = resource_is_dependent(resource),
        .orphan = ownership_is_orphan(sidecar, resource),
        .writes = resource->activity.writes,
        .tunnels = resource->activity.tunnels,
        .last_write_at = resource->activity.last_write_at,
        .unsettled_until =
            MAX(resource->activity.unsettled_until, owner_lease_crash_settles_at(sidecar->lease)),
        .blocked = resource->move.blocked != NULL,
        .state = resource->move.state,
    };
    view.inherited = is_inherited(sidecar, resource, &view);
    view_owner_source(sidecar, resource, &view);
    view_delivery(sidecar, resource, &view);
    return view;
}

bool move_is_settled(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct ownership_keys *marks = &resource->api.marks;
    const struct move_progress *move = &resource->move;
    if (resource_stale(resource) || move->takeover || move->wait || move->state.began)
        return false;
    if (!resource_lives(resource))
        return resource != sidecar->store.default_owner;
    if (is_empty(marks->owner) || ownership_keys_moving(marks) || marks->claim ||
        resource_is_dependent(resource))
        return false;
    if (same(marks->owner, sidecar->me))
        return !resource->activity.needs_wake && !resource->delivered.withheld &&
               !(resource->delivered.shown_deleted && restarter_is_possible(sidecar->restarter));
    return is_alive(sidecar, marks->owner) && !ownership_is_predecessor(sidecar, marks->owner);
}
