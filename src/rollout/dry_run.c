/* Works out what a rollout would do, for --dry-run. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "rollout/obstacle.h"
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
    uint64_t kinds = 0, tried = 0;
    VEC_FOREACH (const struct member *, member, members) {
        bool has_moved = map_get(moved, member->key) != NULL;
        tried |= has_moved ? kind_bit(member) : 0;
        if (!wave_selects(wave, member))
            continue;
        selected++;
        have += has_moved;
        kinds |= has_moved || !member->health ? kind_bit(member) : 0;
    }
    size_t size = wave_size(wave, selected, kinds);
    json_t *entry =
        json_build("{s:I,s:i,s:[],s:s,s:b}", "size", (json_int_t)size, "adds", 0, "first", "soak",
                   format_duration(wave->soak).text, "pause", wave->pause);
    VEC_FOREACH (struct member *, member, members) {
        size_t reserved = (size_t)__builtin_popcountll(kinds & ~tried);
        bool wanted = have + reserved < size || !(tried & kind_bit(member));
        if (wanted && member->health == HEALTH_HEALTHY && wave_selects(wave, member) &&
            !map_put(moved, member->key, member)) {
            have++;
            tried |= kind_bit(member);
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
        if (side != SIDE_NONE && !member->follower)
            vec_push(&members, member);
        if (side == SIDE_NEW)
            map_put(&moved, member->key, member);
        if (side != SIDE_NONE && side != SIDE_NEW && member->health != HEALTH_HEALTHY) {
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
    const struct owner *owner = owner_leases_find(&view->operator_view->owner_leases, id);
    if (!owner && view->operator_view->owner_leases.owners.count)
        add_obstacle(preview, "the %s owner %s is not running: it has no Lease in %s", role, id,
                     view->operator_view->namespace);
    else if (!owner_alive(owner, clock_now()))
        add_obstacle(preview, "the %s owner %s is not running", role, id);
    else if (owner && !span_is(report_get(owner->report, "watching"), "true"))
        add_obstacle(preview, "the operator of the %s owner %s has no watch open", role, id);
}

json_t *rollout_dry_run(struct kube *kube, struct discovery *discovery, const json_t *object)
{
    bool changed = false;
    struct rollout_tracker *tracker = rollout_tracker_new(
        kube, discovery, object, &(struct cache_observer){ .changed = set_flag, .arg = &changed });
    AUTO(rollout_spec_free) struct rollout_spec spec = { 0 };
    rollout_spec_read(&spec, object);
    /* A dry run skips the checks, which need the controller's network and Secrets. */
    spec.checks = NULL;
    const struct rollout_view *view;
    while (view = rollout_tracker_view(tracker, &spec, NULL, clock_wall()),
           !view->known && !view->problem) {
        changed = false;
        loop_run_until(kube_loop(kube), &changed);
    }
    json_t *preview =
        json_build("{s:i,s:i,s:i,s:{s:i,s:[]},s:[],s:[]}", "total", 0, "pinned", 0, "other", 0,
                   "sickBefore", "count", 0, "names", "waves", "obstacles");
    if (view->known) {
        if (!view->operator_view->owner_leases.owners.count)
            add_obstacle(preview, "no sidecar of the operator %s has a Lease in %s",
                         spec.operator_name, spec.namespace);
        check_owner(preview, view, spec.to, "new");
        check_owner(preview, view, spec.from, "old");
        if (view->invalid)
            add_obstacle(preview, "%s", view->invalid);
        else
            preview_waves(preview, &spec, view);
        AUTO(rollout_obstacle_free) struct rollout_obstacle obstacle = { 0 };
        rollout_obstacle_find(&spec, view, &(struct vec){ 0 }, true, &obstacle);
        if (obstacle.reason)
            add_obstacle(preview, "%s", obstacle.message);
    } else {
        add_obstacle(preview, "%s", view->problem);
    }
    rollout_tracker_free(tracker);
    return preview;
}
