#include "sidecar/owner/ownership.h"

#include "base/clock.h"
#include "base/text.h"
#include "sidecar/owner/lease.h"
#include "sidecar/store/deliveries.h"
#include "sidecar/store/watches.h"

static const struct owner *find_owner(const struct sidecar *sidecar, const char *id)
{
    const struct owner_leases *owner_leases = owner_lease_cache(sidecar->lease);
    return owner_leases ? owner_leases_find(owner_leases, id) : NULL;
}

bool ownership_is_predecessor(const struct sidecar *sidecar, const char *id)
{
    const char *workload = sidecar->options->workload;
    const struct owner *owner = workload && !same(id, sidecar->me) ? find_owner(sidecar, id) : NULL;
    return owner && owner_liveness(owner, clock_now()) != OWNER_RUNNING &&
           scan_equals(report_get(owner->report, "workload"), workload);
}

const char *ownership_last_owner(const struct sidecar *sidecar, const struct resource *resource)
{
    const char *id = resource->api.last_owner;
    bool known = id && (same(id, sidecar->me) || find_owner(sidecar, id) ||
                        owner_lease_was_seen(sidecar->lease, id) ||
                        strings_have(&sidecar->options->native_owners, id));
    return known ? id : NULL;
}

struct resource *ownership_source(const struct sidecar *sidecar, const struct resource *resource)
{
    struct resource *parent = resource->api.parent;
    bool cleaning_up = parent && ownership_last_owner(sidecar, parent) &&
                       owner_lease_is_alive(sidecar->lease, parent->api.last_owner);
    return parent && (parent->api.presence != PRESENCE_GONE || cleaning_up)
               ? parent
               : sidecar->store.default_owner;
}

bool ownership_is_orphan(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct resource *parent = resource->api.parent;
    bool has_owner = !is_empty(resource->api.marks.owner) ||
                     (!sidecar->store.share_unowned && ownership_last_owner(sidecar, resource));
    return resource_is_dependent(resource) && has_owner &&
           (!parent || parent->api.presence == PRESENCE_GONE);
}

struct resource *ownership_parent(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct store *store = &sidecar->store;
    if (!resource_lives(resource) || !resource_is_dependent(resource))
        return NULL;
    /* Sidecars may remember a deleted parent differently, so only an orphan's own label counts. */
    if (ownership_is_orphan(sidecar, resource))
        return owner_lease_is_alive(sidecar->lease, resource->api.last_owner)
                   ? NULL
                   : store->default_owner;
    struct resource *parent = ownership_source(sidecar, resource);
    return parent == store->default_owner && store_shares_unowned(store) ? NULL : parent;
}

static bool is_me_or_predecessor(const struct sidecar *sidecar, const char *id)
{
    return same(id, sidecar->me) || ownership_is_predecessor(sidecar, id);
}

static bool expects_stored(const struct sidecar *sidecar, const struct resource *resource)
{
    if (resource->api.presence == PRESENCE_UNKNOWN && resource != sidecar->store.default_owner)
        return ownership_expects_new(sidecar, NULL);
    if (resource_lives(resource) && resource != sidecar->store.default_owner)
        return ownership_expects(sidecar, resource, resource->api.marks.owner);
    return is_me_or_predecessor(sidecar, resource->api.last_owner);
}

bool ownership_expects_new(const struct sidecar *sidecar, const char *label)
{
    if (!is_empty(label))
        return is_me_or_predecessor(sidecar, label);
    return store_shares_unowned(&sidecar->store) ||
           expects_stored(sidecar, sidecar->store.default_owner);
}

bool ownership_expects(const struct sidecar *sidecar, const struct resource *resource,
                       const char *label)
{
    const struct resource *parent = resource->api.parent;
    if (is_me_or_predecessor(sidecar, label))
        return true;
    if (resource_is_dependent(resource) && resource_lives(parent))
        return expects_stored(sidecar, parent) && (is_empty(label) || !parent->move.state.closed);
    if (!is_empty(label) || store_shares_unowned(&sidecar->store))
        return is_empty(label);
    /* A removed owner label is restored to its last value. */
    if (ownership_last_owner(sidecar, resource))
        return is_me_or_predecessor(sidecar, resource->api.last_owner);
    return expects_stored(sidecar, ownership_source(sidecar, resource));
}

bool ownership_is_closed(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct stored *api = &resource->api;
    /* A crashed sidecar may have sent a release. That patch is conditional, so it can only apply to
     * the first resourceVersion that this sidecar saw. */
    return resource->move.state.closed ||
           (api->version == api->gained_version && ownership_keys_moving(&api->marks) &&
            ownership_keys_claimed(&api->marks) && same(api->marks.owner, sidecar->me) &&
            clock_now() < owner_lease_crash_settles_at(sidecar->lease));
}

bool ownership_is_shown(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct delivered *delivered = &resource->delivered;
    bool current = resource_delivered_is_current(resource);
    if (current &&
        (delivered->withheld || (delivered->gained && resource->kind->rules->restart_after_gain)))
        return false;
    /* After a sidecar crash no resourceVersions are on record, so a watch that resumed after the
     * gain also proves that the operator was shown the resource. */
    return (current && delivered->shown_version >= resource->api.gained_version) ||
           watches_resumed_after(sidecar->watches, resource, resource->api.gained_version);
}

bool ownership_is_undelivered(const struct sidecar *sidecar, const struct resource *resource)
{
    return resource->delivered.withheld && resource_delivered_is_current(resource) &&
           (watches_cover(sidecar->watches, resource) || watches_reconnecting(sidecar->watches));
}

bool ownership_dependent_undelivered(const struct sidecar *sidecar, const struct resource *resource)
{
    VEC_FOREACH (const struct resource *, dependent, &resource->api.referrers)
        if (resource_is_dependent(dependent) && ownership_is_undelivered(sidecar, dependent))
            return true;
    return false;
}

enum misled ownership_misled(const struct resource *resource)
{
    const struct delivered *delivered = &resource->delivered;
    if (!delivered->missed)
        return NOT_MISLED;
    /* The operator is not misled about a resource that is deleted or terminating: cleaning up is
     * then its job. But the store may lag behind the operator's watch, so a resource that the store
     * lacks counts as deleted only if the store has caught up. */
    bool same_object = resource->api.uid && delivered->uid_hash == hash_text(resource->api.uid);
    bool ended = resource_lives(resource)
                     ? resource->api.terminating || !same_object
                     : same_object || delivered->withheld_version <= resource->api.version;
    if (ended)
        return NOT_MISLED;
    return delivered->shown_deleted ? MISLED_BY_DELETED : MISLED_BY_LIST;
}

static bool owns_any(const struct sidecar *sidecar, const char *id)
{
    MAP_FOREACH (const struct resource *, resource, &sidecar->store.resources)
        if (same(resource->api.marks.owner, id))
            return true;
    return false;
}

/* Returns the newest version's id. A version that is briefly down still counts while it owns
 * resources. */
static const char *newest_owner(const struct sidecar *sidecar)
{
    if (!find_owner(sidecar, sidecar->me))
        return NULL;
    const struct vec *owners = &owner_lease_cache(sidecar->lease)->owners;
    for (size_t i = owners->count; i-- > 0;) {
        const struct owner *owner = owners->items[i];
        if (same(owner->id, sidecar->me))
            break;
        if (!ownership_is_predecessor(sidecar, owner->id) &&
            (owner_alive(owner, clock_now()) || owns_any(sidecar, owner->id)))
            return owner->id;
    }
    return sidecar->me;
}

const char *ownership_writer(const struct sidecar *sidecar, enum shared_rule rule)
{
    const struct resource *lease = sidecar->store.default_owner;
    const char *id = lease->api.marks.owner;
    if (rule == SHARED_NEWEST)
        return newest_owner(sidecar);
    bool changing = ownership_is_closed(sidecar, lease) || ownership_is_predecessor(sidecar, id);
    return is_empty(id) || changing ? NULL : id;
}

static bool is_hidden(const struct sidecar *sidecar, const struct resource *resource)
{
    if (resource->kind->rules->view != VIEW_HIDDEN)
        return false;
    if (resource->delivered.withheld &&
        (resource_delivered_is_current(resource) || ownership_misled(resource)))
        return true;
    /* Another owner's resource counts as hidden even before its event reaches this operator,
     * because the other version may already have acted on it. */
    return resource_lives(resource) && !is_empty(resource->api.marks.owner) &&
           !expects_stored(sidecar, resource);
}

struct view_gaps ownership_view_gaps(const struct sidecar *sidecar)
{
    struct view_gaps gaps = { 0 };
    if (!sidecar->store.has_seen_other_owner && !deliveries_any_withheld(sidecar->deliveries))
        return gaps;
    MAP_FOREACH (const struct resource *, resource, &sidecar->store.resources) {
        if (is_hidden(sidecar, resource))
            return (struct view_gaps){ .hidden = resource };
        if (ownership_misled(resource) > (gaps.misled ? ownership_misled(gaps.misled) : NOT_MISLED))
            gaps.misled = resource;
    }
    return gaps;
}
