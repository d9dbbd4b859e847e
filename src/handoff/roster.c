#include "handoff/roster.h"

#include "base/duration.h"
#include "base/text.h"

char *owner_lease_name(const char *operator, const char * id)
{
    /* An operator's name has no dot, so no two pairs give one name. */
    AUTO_FREE char *part = name_part(id);
    return format("baton-%s.%s", operator, part);
}

char *default_lease_name(const char *operator)
{
    return format("baton-%s", operator);
}

static void drop(struct roster *roster, struct owner *owner)
{
    vec_remove(&roster->owners, owner);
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

struct owner *roster_see(struct roster *roster, struct span lease, bool gone, int64_t now,
                         int64_t wall)
{
    struct meta meta;
    char id[LABEL_VALUE_SIZE];
    meta_read(lease, &meta);
    if (!scan_copy(scan_get(meta.labels, OWNER_ID_LABEL), id, sizeof id) || !*id)
        return NULL;
    struct owner *owner = roster_find(roster, id);
    if (gone) {
        if (owner)
            drop(roster, owner);
        return NULL;
    }
    if (!owner) {
        owner = NEW(struct owner);
        text_copy(owner->id, sizeof owner->id, id);
        vec_push(&roster->owners, owner);
    }
    lease_see(&owner->lease, lease, now, wall);
    owner->created = time_in(meta.created);
    owner->created_tiebreak = time_in(scan_get(meta.annotations, CREATED_ANNOTATION));
    owner->listed = true;
    free(owner->report);
    owner->report = scan_dup(scan_get(meta.annotations, REPORT_ANNOTATION));
    vec_sort(&roster->owners, by_age);
    return owner;
}

void roster_list_begin(struct roster *roster)
{
    VEC_FOREACH (struct owner *, owner, &roster->owners)
        owner->listed = false;
}

void roster_list_end(struct roster *roster)
{
    for (size_t i = roster->owners.count; i-- > 0;) {
        struct owner *owner = roster->owners.items[i];
        if (!owner->listed)
            drop(roster, owner);
    }
}

void roster_doubt(struct roster *roster, int64_t now)
{
    VEC_FOREACH (struct owner *, owner, &roster->owners)
        owner->lease.unchanged_since = now;
}

void roster_free(struct roster *roster)
{
    while (roster->owners.count)
        drop(roster, roster->owners.items[0]);
    vec_free(&roster->owners);
}

struct owner *roster_find(const struct roster *roster, const char *id)
{
    VEC_FOREACH (struct owner *, owner, &roster->owners)
        if (same(owner->id, id))
            return owner;
    return NULL;
}

const char *roster_newest(const struct roster *roster)
{
    size_t count = roster->owners.count;
    return count ? ((const struct owner *)roster->owners.items[count - 1])->id : NULL;
}

enum liveness owner_liveness(const struct owner *owner, int64_t now)
{
    if (!owner)
        return OWNER_UNLEASED;
    if (!owner->lease.holder[0])
        return OWNER_STOPPED;
    const char *pod = after_prefix(owner->lease.holder, owner->id);
    return pod && *pod == '/' && now < lease_alive_until(&owner->lease) ? OWNER_RUNNING
                                                                        : OWNER_SILENT;
}

bool owner_alive(const struct owner *owner, int64_t now)
{
    return !owner || owner_liveness(owner, now) == OWNER_RUNNING;
}

const char *liveness_name(enum liveness liveness)
{
    static const char *const names[] = { [OWNER_UNLEASED] = "NoLease",
                                         [OWNER_RUNNING] = "Running",
                                         [OWNER_STOPPED] = "Stopped",
                                         [OWNER_SILENT] = "Silent" };
    return names[liveness];
}
