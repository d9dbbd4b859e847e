#include "handoff/owner_leases.h"

#include "base/duration.h"
#include "base/text.h"
#include "handoff/report.h"

char *owner_lease_name(const char *operator_name, const char *id)
{
    /* An operator's name has no dot, so two different pairs of operator and id never give the same
     * name. */
    AUTO_FREE char *part = name_part(id);
    return format("baton-%s.%s", operator_name, part);
}

char *default_lease_name(const char *operator_name)
{
    return format("baton-%s", operator_name);
}

static void drop(struct owner_leases *owner_leases, struct owner *owner)
{
    vec_remove(&owner_leases->owners, owner);
    free(owner->report);
    free(owner);
}

static int64_t time_in(struct span value)
{
    char text[48];
    int64_t ms = 0;
    scan_copy(value, text, sizeof text);
    parse_time(text, &ms);
    return ms;
}

static int by_age(const void *a, const void *b)
{
    const struct owner *first = *(struct owner *const *)a, *second = *(struct owner *const *)b;
    if (first->created != second->created)
        return first->created < second->created ? -1 : 1;
    if (first->created_tiebreak != second->created_tiebreak)
        return first->created_tiebreak < second->created_tiebreak ? -1 : 1;
    return strcmp(first->id, second->id);
}

struct owner *owner_leases_observe(struct owner_leases *owner_leases, struct span lease, bool gone,
                                   int64_t now, int64_t wall)
{
    struct meta meta;
    char id[LABEL_VALUE_SIZE];
    meta_read(lease, &meta);
    if (!scan_copy(scan_get(meta.labels, OWNER_ID_LABEL), id, sizeof id) || !*id)
        return NULL;
    struct owner *owner = owner_leases_find(owner_leases, id);
    if (gone) {
        if (owner)
            drop(owner_leases, owner);
        return NULL;
    }
    if (!owner) {
        owner = NEW(struct owner);
        text_copy(owner->id, sizeof owner->id, id);
        vec_push(&owner_leases->owners, owner);
    }
    lease_observe(&owner->lease, lease, now, wall);
    owner->created = time_in(meta.created);
    owner->created_tiebreak = time_in(scan_get(meta.annotations, CREATED_ANNOTATION));
    free(owner->report);
    owner->report = scan_dup(scan_get(meta.annotations, REPORT_ANNOTATION));
    vec_sort(&owner_leases->owners, by_age);
    return owner;
}

void owner_leases_retain(struct owner_leases *owner_leases, const struct vec *ids)
{
    for (size_t i = owner_leases->owners.count; i-- > 0;) {
        struct owner *owner = owner_leases->owners.items[i];
        if (!strings_have(ids, owner->id))
            drop(owner_leases, owner);
    }
}

void owner_leases_mark_stale(struct owner_leases *owner_leases, int64_t now)
{
    VEC_FOREACH (struct owner *, owner, &owner_leases->owners)
        owner->lease.unchanged_since = now;
}

void owner_leases_free(struct owner_leases *owner_leases)
{
    while (owner_leases->owners.count)
        drop(owner_leases, owner_leases->owners.items[0]);
    vec_free(&owner_leases->owners);
}

struct owner *owner_leases_find(const struct owner_leases *owner_leases, const char *id)
{
    VEC_FOREACH (struct owner *, owner, &owner_leases->owners)
        if (same(owner->id, id))
            return owner;
    return NULL;
}

int64_t owner_alive_until(const struct owner *owner)
{
    bool restarting =
        !owner->lease.holder[0] && span_is(report_get(owner->report, "restarting"), "true");
    return restarting ? owner->lease.renewed_at + RESTART_GRACE : lease_alive_until(&owner->lease);
}

enum liveness owner_liveness(const struct owner *owner, int64_t now)
{
    if (!owner)
        return OWNER_NO_LEASE;
    if (!owner->lease.holder[0])
        return now < owner_alive_until(owner) ? OWNER_RESTARTING : OWNER_STOPPED;
    const char *pod = after_prefix(owner->lease.holder, owner->id);
    return pod && *pod == '/' && now < lease_alive_until(&owner->lease) ? OWNER_RUNNING
                                                                        : OWNER_EXPIRED;
}

bool owner_alive(const struct owner *owner, int64_t now)
{
    enum liveness liveness = owner_liveness(owner, now);
    return liveness != OWNER_STOPPED && liveness != OWNER_EXPIRED;
}

const char *liveness_name(enum liveness liveness)
{
    static const char *const names[] = { [OWNER_NO_LEASE] = "NoLease",
                                         [OWNER_RUNNING] = "Running",
                                         [OWNER_RESTARTING] = "Restarting",
                                         [OWNER_STOPPED] = "Stopped",
                                         [OWNER_EXPIRED] = "Silent" };
    return names[liveness];
}
