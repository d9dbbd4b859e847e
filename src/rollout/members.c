#include "rollout/members.h"

#include "base/text.h"
#include "rollout/status.h"
#include "runtime/window.h"

static bool restart_is_pending(const struct owner *owner)
{
    return owner && (scan_equals(scan_get(report_get(owner->report, "restart"), "reason"),
                                 "ResourceGained") ||
                     span_is(report_get(owner->report, "restarting"), "true"));
}

void members_gather(struct map *resources, const struct cache *cache, const struct kind *kind,
                    const struct operator_view *operator_view)
{
    /* Another installation of the operator may serve the same kind in other namespaces, under the
     * same ids. */
    AUTO_STRINGS struct vec namespaces = { 0 };
    bool confined = operator_namespaces(operator_view, kind, &namespaces);
    MAP_FOREACH (const struct cached *, entry, cache_entries(cache)) {
        struct member *member = entry->data;
        if (confined && !strings_have(&namespaces, entry->namespace))
            continue;
        map_put(resources, member->key, member);
    }
}

void members_reset(const struct map *resources, const struct operator_view *operator_view)
{
    MAP_FOREACH (struct member *, member, resources) {
        member->has_workloads = member->updating = member->awaits_restart = false;
        member->health = member->own_health;
        member->failed = member->own_failed;
        member->why = member->own_why;
        if (member->shown)
            continue;
        const struct owner *owner =
            owner_leases_find(&operator_view->owner_leases, member->ownership.owner);
        member->awaits_restart = restart_is_pending(owner);
        member->shown = !owner || (!member->awaits_restart &&
                                   report_shown(owner->report, member->kind, member->namespace,
                                                member->name, member->owned_since));
    }
}

static bool parent_may_exist(const struct member *member, const struct vec *watched)
{
    if (!member->parent_key)
        return false;
    AUTO_FREE char *kind = xstrndup(member->parent_key, strcspn(member->parent_key, " "));
    return !strings_have(watched, kind);
}

void members_join_dependents(const struct map *resources, const struct vec *watched,
                             struct rollout_view *view)
{
    MAP_FOREACH (struct member *, member, resources) {
        struct member *root = member_root(resources, member);
        if (root == member && !parent_may_exist(member, watched))
            map_put(&view->members, member->key, member);
        if (root == member || member->terminating)
            continue;
        root->has_workloads |= member->has_workloads;
        root->updating |= member->updating;
        root->changed_at = MAX(root->changed_at, member->changed_at);
        member_worsen(root, member->health, member->why);
    }
}

static const char *keep(struct vec *texts, char *text)
{
    vec_push(texts, text);
    return text;
}

static void mark_unhealthy_if_owned(struct member *member, const struct owner *owner,
                                    const char *why)
{
    if (member && same(member->ownership.owner, owner->id))
        member_worsen(member, HEALTH_UNHEALTHY, why);
}

/* Applies the faults that a sidecar reports. A fault that the old version has on most resources is
 * ignored, because it says nothing about the new version or about one resource. */
static void add_faults(struct rollout_view *view, const struct owner *owner, const json_t *usual,
                       struct vec *texts)
{
    for (struct scan it = scan_array(report_get(owner->report, "faults")); scan_next(&it);) {
        AUTO_FREE char *pattern = scan_dup(scan_get(it.value, "pattern"));
        AUTO_FREE char *key = scan_dup(scan_get(it.value, "resource"));
        AUTO_FREE char *message = scan_dup(scan_get(it.value, "message"));
        if (!pattern || !message || json_array_has(usual, pattern))
            continue;
        const char *why = keep(texts, take(&message));
        if (key) {
            mark_unhealthy_if_owned(map_get(&view->members, key), owner, why);
            continue;
        }
        MAP_FOREACH (struct member *, member, &view->members)
            mark_unhealthy_if_owned(member, owner, why);
    }
}

static bool restarts_for_refused_write(const struct owner *owner)
{
    const char *restart =
        span_is(report_get(owner->report, "restarting"), "true") ? "lastRestart" : "restart";
    return scan_equals(scan_get(report_get(owner->report, restart), "reason"), "WriteRefused");
}

/* The sidecar refuses a delete until the operator has been restarted. What this version does to its
 * resources is not known before that restart. */
static void await_refused_write(struct rollout_view *view, const struct owner *owner,
                                struct vec *texts)
{
    if (!restarts_for_refused_write(owner))
        return;
    const char *why =
        keep(texts, format("the operator of %s needs a restart before a refused write can pass",
                           owner->id));
    /* Waiting does not help if the sidecar has no way to restart the operator. */
    bool impossible = span_is(scan_get(report_get(owner->report, "restart"), "impossible"), "true");
    MAP_FOREACH (struct member *, member, &view->members) {
        if (!same(member->ownership.owner, owner->id))
            continue;
        member_worsen(member, impossible ? HEALTH_UNHEALTHY : HEALTH_STALE, why);
        member->failed |= impossible;
    }
}

static json_t *usual_faults(const struct owner *old)
{
    return old ? json_parse(report_get(old->report, "commonFaults")) : NULL;
}

void members_touch_faulty(struct working_set *set, const struct operator_view *operator_view,
                          const struct rollout_spec *spec)
{
    json_auto_t *usual = usual_faults(owner_leases_find(&operator_view->owner_leases, spec->from));
    VEC_FOREACH (const struct owner *, owner, &operator_view->owner_leases.owners) {
        if (!same(owner->id, spec->from) && !same(owner->id, spec->to))
            continue;
        if (restarts_for_refused_write(owner))
            working_set_invalidate(set);
        for (struct scan it = scan_array(report_get(owner->report, "faults")); scan_next(&it);) {
            AUTO_FREE char *key = scan_dup(scan_get(it.value, "resource"));
            AUTO_FREE char *pattern = scan_dup(scan_get(it.value, "pattern"));
            if (!pattern || json_array_has(usual, pattern))
                continue;
            if (key)
                working_set_touch(set, map_get(&set->resources, key));
            else
                working_set_invalidate(set);
        }
    }
}

void members_restore(const struct map *members, const struct rollout_spec *spec,
                     const json_t *status)
{
    bool rolling_back =
        same(json_string_at(status, "phase"), rollout_phase_name(PHASE_ROLLING_BACK));
    const char *key;
    json_t *spec_hash;
    json_object_foreach (json_at(status, "hadWorkloads"), key, spec_hash) {
        struct member *member = map_get(members, key);
        if (!member || member->evaluated || member->spec_hash != json_integer_value(spec_hash))
            continue;
        member->had_workloads = true;
        member->returned = rolling_back && same(member->ownership.owner, spec->from);
    }
}

void members_evaluate(struct rollout_view *view, const struct rollout_spec *spec, struct vec *texts)
{
    const struct owner_leases *owner_leases = &view->operator_view->owner_leases;
    const struct owner *old = owner_leases_find(owner_leases, spec->from),
                       *new = owner_leases_find(owner_leases, spec->to);
    json_auto_t *usual = usual_faults(old);
    if (old)
        add_faults(view, old, usual, texts);
    if (new) {
        add_faults(view, new, usual, texts);
        await_refused_write(view, new, texts);
    }
    MAP_FOREACH (struct member *, member, &view->members) {
        member->evaluated = true;
        if (!same(member->ownership.owner, spec->to) &&
            (!member->returned || member->has_workloads))
            member->had_workloads = member->has_workloads;
        else if (member->had_workloads && !member->has_workloads)
            member_worsen(member, HEALTH_UNHEALTHY, "its workloads are gone, or scaled to zero");
        member->was_healthy |= member->health == HEALTH_HEALTHY;
    }
}

/* Returns why the maintenance window is closed, or NULL. The caller frees the text. */
static char *explain_window(const json_t *window, int64_t wall)
{
    struct error err;
    bool open;
    if (window_is_open_at(window, wall, &open, &err) < 0)
        return xstrdup(err.message);
    AUTO_FREE char *text = open ? NULL : window_describe(window);
    return open ? NULL : format("the window is %s", text);
}

static char *explain_annotation(const char *annotation, int64_t wall)
{
    struct error err;
    json_auto_t *window = window_parse(annotation, &err);
    return window ? explain_window(window, wall)
                  : format("the annotation " WINDOW_ANNOTATION ": %s", err.message);
}

/* A resource that a preview found unchanged, and that has not been edited since, needs no window.
 */
static void exempt_unchanged(struct rollout_view *view, const struct rollout_spec *spec)
{
    AUTO(map_free) struct map revisions = { 0 };
    size_t index;
    json_t *entry;
    json_array_foreach (spec->unchanged, index, entry)
        map_put(&revisions, or_empty(json_string_value(entry)), entry);
    MAP_FOREACH (struct member *, member, &view->members)
        if (member->window_closed && map_get(&revisions, or_empty(member->revision)))
            member->window_closed = NULL;
}

void members_apply_windows(struct rollout_view *view, const struct rollout_spec *spec, int64_t wall,
                           struct vec *texts)
{
    AUTO(map_free) struct map by_annotation = { 0 };
    char *closed = explain_window(spec->window, wall);
    view->window_closed = closed ? keep(texts, closed) : NULL;
    view->has_windows = spec->window != NULL;
    MAP_FOREACH (struct member *, member, &view->members) {
        view->has_windows |= member->window != NULL;
        const struct member *alike =
            member->window ? map_get(&by_annotation, member->window) : NULL;
        member->window_closed = alike ? alike->window_closed : view->window_closed;
        if (!member->window || alike)
            continue;
        closed = explain_annotation(member->window, wall);
        member->window_closed = closed ? keep(texts, closed) : NULL;
        map_put(&by_annotation, member->window, member);
    }
    exempt_unchanged(view, spec);
}
