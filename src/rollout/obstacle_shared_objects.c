/* The obstacles of objects that belong to no single resource, as the sidecars report them. Both
 * versions use such an object, so no wave can try out a change to it. */
#include "rollout/obstacle.h"

#include "base/text.h"

static struct scan reported(const struct rollout_view *view, const char *id, const char *list)
{
    const struct owner *owner = owner_leases_find(&view->operator_view->owner_leases, id);
    return scan_array(report_get(owner ? owner->report : NULL, list));
}

/* Returns the printable name of a report entry's object, which the caller frees. Returns NULL if a
 * promotion has accepted the object. */
static char *unaccepted_name(struct span entry, const struct vec *accepted)
{
    AUTO_FREE char *object = scan_dup(scan_get(entry, "object"));
    AUTO_BUF struct buf name = { 0 };
    buf_add_printable(&name, or_empty(object));
    return object && !strings_have(accepted, buf_text(&name)) ? xstrdup(buf_text(&name)) : NULL;
}

static void find_untied(const struct rollout_spec *spec, const struct rollout_view *view,
                        const struct vec *accepted, struct rollout_obstacle *ret)
{
    AUTO_FREE char *hint = NULL;
    for (struct scan it = reported(view, spec->from, "untied"); scan_next(&it);) {
        char *name = unaccepted_name(it.value, accepted);
        if (name && !ret->names.count)
            hint = scan_dup(scan_get(it.value, "hint"));
        if (name)
            vec_push(&ret->names, name);
    }
    size_t count = ret->names.count;
    if (!count)
        return;
    AUTO_FREE char *more =
        count > 1 ? format(" and %zu more (see `baton status`)", count - 1) : NULL;
    ret->reason = "UntiedObjects";
    ret->message =
        format("%s writes objects that are tied to no resource, and such writes are refused "
               "while two versions have resources: %s%s. Tie them with %s, or declare them "
               "with --shared, on both versions",
               spec->from, (const char *)ret->names.items[0], or_empty(more),
               hint ? hint : "--child-label or --child-annotation");
}

static void find_held_back(const struct rollout_view *view, const char *id, bool dry_runs_count,
                           const struct vec *accepted, struct rollout_obstacle *ret)
{
    for (struct scan it = reported(view, id, "shared"); !ret->reason && scan_next(&it);) {
        bool refused = scan_integer(scan_get(it.value, "refused"), 0) > 0;
        AUTO_FREE char *name = unaccepted_name(it.value, accepted);
        if (!name || !span_is(scan_get(it.value, "wouldChange"), "true") ||
            (!refused && !dry_runs_count))
            continue;
        strings_add(&ret->names, name);
        ret->reason = refused ? "SharedObjectRefused" : "SharedObjectChange";
        ret->message =
            refused
                ? format("%s was refused a write to %s, which is not tied to any resource. Tie it "
                         "to its resource, or declare it with --shared, on both versions",
                         id, name)
                : format("%s would change the shared object %s, which both versions use and no "
                         "wave can try",
                         id, name);
    }
}

void find_shared_object_obstacle(const struct rollout_spec *spec, const struct rollout_view *view,
                                 const struct vec *accepted, bool none_moved,
                                 struct rollout_obstacle *ret)
{
    if (none_moved)
        find_untied(spec, view, accepted, ret);
    find_held_back(view, spec->to, true, accepted, ret);
    /* A dry run of the old version is no obstacle: its changes to an object that is declared shared
     * are meant to be dropped. */
    find_held_back(view, spec->from, false, accepted, ret);
}
