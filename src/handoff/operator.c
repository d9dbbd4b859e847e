#include "handoff/operator.h"

#include "base/text.h"

static void read_default_marks(struct operator_view *view)
{
    struct meta meta;
    meta_read(buf_span(&view->default_lease), &meta);
    marks_read(&view->default_marks, &view->keys, &meta);
}

bool operator_see(struct operator_view *view, struct span lease, bool gone, int64_t now,
                  int64_t wall)
{
    AUTO_FREE char *default_name = default_lease_name(view->name);
    if (!scan_equals(scan_path(lease, "metadata.name"), default_name)) {
        roster_see(&view->roster, lease, gone, now, wall);
        return false;
    }
    buf_free(&view->default_lease);
    if (!gone)
        buf_add_span(&view->default_lease, lease);
    read_default_marks(view);
    return true;
}

int operator_use_prefix(struct operator_view *view, const char *prefix, struct error *err)
{
    AUTO_FREE char *reported = NULL;
    for (size_t i = view->roster.owners.count; i-- > 0 && !reported;) {
        const struct owner *owner = view->roster.owners.items[i];
        reported = scan_dup(report_get(owner->report, "keyPrefix"));
    }
    if (keys_init(&view->keys, prefix ? prefix : reported, err) < 0)
        return prefix ? -1 : fail_in(err, "give --key-prefix, as %s reports a bad one", view->name);
    read_default_marks(view);
    return 0;
}

void operator_view_free(struct operator_view *view)
{
    free(view->name);
    free(view->namespace);
    free(view->hidden);
    roster_free(&view->roster);
    buf_free(&view->default_lease);
    marks_free(&view->default_marks);
    *view = (struct operator_view){ 0 };
}

void operator_reported(const struct operator_view *view, const char *member, struct vec *names)
{
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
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
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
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
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
        if (!owner_namespaces(owner, kind, namespaces))
            return false;
    return view->roster.owners.count > 0;
}

const char *operator_owner_state(const struct operator_view *view, const char *id, int64_t now)
{
    return view->hidden ? "Unknown"
                        : liveness_name(owner_liveness(roster_find(&view->roster, id), now));
}

const char *owner_pod(const struct owner *owner)
{
    return owner ? after_prefix(after_prefix(owner->lease.holder, owner->id), "/") : NULL;
}
