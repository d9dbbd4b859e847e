#include "handoff/operator.h"

#include "base/text.h"

static void read_default_marks(struct operator_view *view)
{
    struct meta meta;
    meta_read(buf_span(&view->default_lease), &meta);
    ownership_keys_read(&view->default_ownership, &view->keys, &meta);
}

void operator_set_default_lease(struct operator_view *view, struct span lease)
{
    buf_free(&view->default_lease);
    if (lease.data)
        buf_add_span(&view->default_lease, lease);
    read_default_marks(view);
}

void operator_observe(struct operator_view *view, struct span lease, bool gone, int64_t now,
                      int64_t wall)
{
    AUTO_FREE char *default_name = default_lease_name(view->name);
    if (scan_equals(scan_path(lease, "metadata.name"), default_name))
        operator_set_default_lease(view, gone ? span_of(NULL) : lease);
    else
        owner_leases_observe(&view->owner_leases, lease, gone, now, wall);
}

int operator_use_prefix(struct operator_view *view, const char *prefix, struct error *err)
{
    AUTO_FREE char *reported = NULL;
    for (size_t i = view->owner_leases.owners.count; i-- > 0 && !reported;) {
        const struct owner *owner = view->owner_leases.owners.items[i];
        reported = scan_dup(report_get(owner->report, "keyPrefix"));
    }
    if (keys_init(&view->keys, prefix ? prefix : reported, err) < 0)
        return prefix
                   ? -1
                   : fail_in(err, "give --key-prefix, as %s reports an invalid prefix", view->name);
    read_default_marks(view);
    return 0;
}

void operator_view_free(struct operator_view *view)
{
    free(view->name);
    free(view->namespace);
    free(view->hidden);
    owner_leases_free(&view->owner_leases);
    buf_free(&view->default_lease);
    ownership_keys_free(&view->default_ownership);
    *view = (struct operator_view){ 0 };
}

void operator_reported(const struct operator_view *view, const char *member, struct vec *names)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        for (struct scan it = scan_array(report_get(owner->report, member)); scan_next(&it);) {
            AUTO_FREE char *name = scan_dup(it.value);
            if (name)
                strings_add(names, name);
        }
}

void operator_kinds(const struct operator_view *view, struct vec *names)
{
    operator_reported(view, "resources", names);
    operator_reported(view, "followers", names);
}

bool operator_covers(const struct operator_view *view, const struct kind *kind)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        if (report_covers(owner->report, kind))
            return true;
    return false;
}

bool operator_follows(const struct operator_view *view, const struct kind *kind)
{
    AUTO_STRINGS struct vec followers = { 0 };
    AUTO_FREE char *name = kind_name(kind);
    operator_reported(view, "followers", &followers);
    return strings_have(&followers, name);
}

bool owner_namespaces(const struct owner *owner, const struct kind *kind, struct vec *namespaces)
{
    AUTO_FREE char *name = kind_name(kind);
    bool confined = false;
    for (struct scan it = scan_object(report_get(owner->report, "positions")); scan_next(&it);) {
        AUTO_FREE char *key = scan_dup(it.key);
        const char *rest = after_prefix(key, name);
        if (rest && !*rest)
            return false;
        if (rest && *rest == ' ') {
            strings_add(namespaces, rest + 1);
            confined = true;
        }
    }
    return confined;
}

bool operator_namespaces(const struct operator_view *view, const struct kind *kind,
                         struct vec *namespaces)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        if (!owner_namespaces(owner, kind, namespaces))
            return false;
    return view->owner_leases.owners.count > 0;
}

void owner_election_leases(const struct owner *owner, struct vec *keys)
{
    AUTO_FREE char *part = name_part(owner->id);
    AUTO_FREE char *suffix = format("-%s", part);
    for (struct scan it = scan_array(report_get(owner->report, "electionLeases"));
         scan_next(&it);) {
        AUTO_FREE char *key = scan_dup(it.value);
        if (key && strchr(key, '/') && has_suffix(key, suffix))
            strings_add(keys, key);
    }
}

char *lease_path(const char *key)
{
    size_t length = strcspn(key, "/");
    AUTO_FREE char *namespace = xstrndup(key, length);
    return kind_path(&kind_lease, namespace, after_prefix(key + length, "/"));
}

bool operator_shares_unowned(const struct operator_view *view)
{
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        if (scan_equals(report_get(owner->report, "unowned"), "shared"))
            return true;
    return !view->owner_leases.owners.count && keys_share_unowned(&view->keys);
}

bool operator_id_is_gone(const struct operator_view *view, const char *id)
{
    AUTO_STRINGS struct vec native = { 0 };
    if (is_empty(id) || !view->owner_leases.owners.count ||
        owner_leases_find(&view->owner_leases, id))
        return false;
    operator_reported(view, "nativeOwners", &native);
    return !strings_have(&native, id) && !operator_shares_unowned(view);
}

bool operator_id_is_alive(const struct operator_view *view, const char *id, int64_t now)
{
    return owner_alive(owner_leases_find(&view->owner_leases, id), now) &&
           !operator_id_is_gone(view, id);
}

const char *operator_owner_state(const struct operator_view *view, const char *id, int64_t now)
{
    return view->hidden
               ? "Unknown"
               : liveness_name(owner_liveness(owner_leases_find(&view->owner_leases, id), now));
}

const char *owner_pod(const struct owner *owner)
{
    return owner ? after_prefix(after_prefix(owner->lease.holder, owner->id), "/") : NULL;
}
