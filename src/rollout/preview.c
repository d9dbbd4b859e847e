/* What a rollout would do, for a dry run. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "rollout/rollout.h"
#include "rollout/tracker.h"

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct member *const *)a)->key, (*(struct member *const *)b)->key);
}

static void add_name(json_t *holder, const char *list, const struct member *member)
{
    json_t *names = json_ensure_array(holder, list);
    if (json_array_size(names) < FIRST_NAMES)
        json_array_append_new(names, json_printable(member->key));
}

static void count(json_t *holder, const char *name)
{
    json_object_set_new(holder, name, json_integer(json_integer_at(holder, name) + 1));
}

static PRINTF(2, 3) void add_obstacle(json_t *preview, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *text = vformat(template, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(preview, "obstacles"), json_printable(text));
}

static void preview_wave(json_t *preview, const struct wave *wave, const struct vec *members,
                         struct map *moved)
{
    size_t selected = 0, have = 0;
    VEC_FOREACH (const struct member *, member, members) {
        selected += wave_selects(wave, member);
        have += wave_selects(wave, member) && map_get(moved, member->key);
    }
    size_t size = wave_size(wave, selected);
    json_t *entry =
        json_build("{s:I,s:i,s:[],s:s,s:b}", "size", (json_int_t)size, "adds", 0, "first", "soak",
                   format_duration(wave->soak).text, "pause", wave->pause);
    VEC_FOREACH (struct member *, member, members) {
        if (have < size && member->health == HEALTH_WELL && wave_selects(wave, member) &&
            !map_put(moved, member->key, member)) {
            have++;
            count(entry, "adds");
            add_name(entry, "first", member);
        }
    }
    json_t *waves = json_object_get(preview, "waves");
    json_array_append_new(waves, entry);
    if (!have && members->count)
        add_obstacle(preview,
                     selected ? "wave %zu has no healthy resource; check the health condition"
                              : "the selector of wave %zu matches no resource",
                     json_array_size(waves));
}

static void preview_waves(json_t *preview, const struct rollout_spec *spec,
                          const struct rollout_view *view)
{
    AUTO(vec_free) struct vec all = { 0 }, members = { 0 };
    AUTO(map_free) struct map moved = { 0 };
    MAP_FOREACH (struct member *, member, &view->members)
        if (!member->terminating)
            vec_push(&all, member);
    vec_sort(&all, by_key);
    VEC_FOREACH (struct member *, member, &all) {
        enum side side = member_side(member, spec, view);
        count(preview, side != SIDE_NONE ? "total" : member->pinned ? "pinned" : "other");
        if (side != SIDE_NONE)
            vec_push(&members, member);
        if (side == SIDE_NEW)
            map_put(&moved, member->key, member);
        if (side != SIDE_NONE && side != SIDE_NEW && member->health != HEALTH_WELL) {
            count(json_object_get(preview, "sickBefore"), "count");
            add_name(json_object_get(preview, "sickBefore"), "names", member);
        }
    }
    for (size_t i = 0; i < spec->wave_count; i++)
        preview_wave(preview, &spec->waves[i], &members, &moved);
    if (!members.count && json_integer_at(preview, "other"))
        add_obstacle(preview, "no resource is owned by %s; `baton status` shows the owners",
                     spec->from);
}

static void check_owner(json_t *preview, const struct rollout_view *view, const char *id,
                        const char *role)
{
    const struct owner *owner = roster_find(&view->operator->roster, id);
    if (!owner && view->operator->roster.owners.count)
        add_obstacle(preview, "the %s owner %s is not running: it has no Lease in %s", role, id,
                     view->operator->namespace);
    else if (!owner_alive(owner, clock_now()))
        add_obstacle(preview, "the %s owner %s is not running", role, id);
    else if (owner && !span_is(report_get(owner->report, "watching"), "true"))
        add_obstacle(preview, "the operator of the %s owner %s has no watch open", role, id);
}

json_t *rollout_preview(struct kube *kube, struct discovery *discovery, const json_t *object)
{
    bool changed = false;
    struct tracker *tracker = tracker_new(
        kube, discovery, object, &(struct cache_observer){ .changed = set_flag, .arg = &changed });
    const struct rollout_view *view;
    while (view = tracker_view(tracker), !view->known && !view->problem) {
        changed = false;
        loop_run_until(kube_loop(kube), &changed);
    }
    AUTO(rollout_spec_free) struct rollout_spec spec = { 0 };
    rollout_spec_read(&spec, object);
    json_t *preview =
        json_build("{s:i,s:i,s:i,s:{s:i,s:[]},s:[],s:[]}", "total", 0, "pinned", 0, "other", 0,
                   "sickBefore", "count", 0, "names", "waves", "obstacles");
    if (view->known) {
        if (!view->operator->roster.owners.count)
            add_obstacle(preview, "no sidecar of the operator %s has a Lease in %s", spec.operator,
                         spec.namespace);
        check_owner(preview, view, spec.to, "new");
        check_owner(preview, view, spec.from, "old");
        preview_waves(preview, &spec, view);
    } else {
        add_obstacle(preview, "%s", view->problem);
    }
    tracker_free(tracker);
    return preview;
}
