#include "rollout/view.h"

#include "base/duration.h"
#include "base/text.h"
#include "kube/object/selector.h"

#define MAX_ANCESTORS 8

void rollout_spec_read(struct rollout_spec *spec, const json_t *object)
{
    const json_t *from = json_object_get(object, "spec"), *waves = json_object_get(from, "waves");
    *spec = (struct rollout_spec){
        .operator_name = json_text_at(from, "operator.name"),
        .namespace = json_text_at(from, "operator.namespace"),
        .from = json_text_at(from, "from"),
        .to = json_text_at(from, "to"),
        .key_prefix = json_string_at(from, "keyPrefix"),
        .resources = json_object_get(from, "resources"),
        .wave_count = MIN(json_array_size(waves), MAX_WAVES),
        .max_in_flight = (size_t)json_integer_at(from, "maxInFlight"),
        .max_unhealthy = (size_t)json_integer_at(from, "health.maxUnhealthy"),
        .health = json_object_get(from, "health"),
        .checks = json_object_get(from, "checks"),
        .window = json_object_get(from, "window"),
        .unchanged = json_object_get(from, "unchanged"),
        .settle = json_duration_at(from, "health.settle"),
        .tolerance = json_duration_at(from, "health.tolerance"),
        .timeout = json_duration_at(from, "health.timeout"),
        .halt = same(json_string_at(from, "onFailure"), "Halt"),
        .paused = json_is_true(json_object_get(from, "paused")),
    };
    for (size_t i = 0; i < spec->wave_count; i++) {
        const json_t *wave = json_array_get(waves, i);
        spec->waves[i] =
            (struct wave){ json_integer_at(wave, "count"), json_integer_at(wave, "percent"),
                           selector_text(json_object_get(wave, "selector")),
                           json_duration_at(wave, "soak"),
                           json_is_true(json_object_get(wave, "pause")) };
    }
}

void rollout_spec_free(struct rollout_spec *spec)
{
    for (size_t i = 0; i < spec->wave_count; i++)
        free(spec->waves[i].selector);
}

void member_worsen(struct member *member, enum health health, const char *why)
{
    bool first = health && health == member->health && member->why != member->own_why &&
                 strcmp(why, member->why) < 0;
    if (health > member->health || first) {
        member->health = health;
        member->why = why;
    }
}

struct member *member_root(const struct map *resources, struct member *member)
{
    for (int depth = 0; depth < MAX_ANCESTORS && member->parent_key; depth++) {
        struct member *parent = map_get(resources, member->parent_key);
        if (!parent)
            break;
        member = parent;
    }
    return member;
}

enum side member_side(const struct member *member, const struct rollout_spec *spec,
                      const struct rollout_view *view)
{
    const struct ownership_keys *ownership = &member->ownership;
    if (member->pinned || member->terminating)
        return SIDE_NONE;
    if (same(ownership->owner, spec->to))
        return SIDE_NEW;
    if (is_empty(ownership->owner) ? !view->share_unowned : !same(ownership->owner, spec->from))
        return SIDE_NONE;
    return same(ownership->desired, spec->to) ? SIDE_LEAVING : SIDE_OLD;
}

bool wave_selects(const struct wave *wave, const struct member *member)
{
    return labels_match(wave->selector, span_of(member->labels));
}

size_t wave_size(const struct wave *wave, size_t selected, uint64_t kinds)
{
    size_t size = wave->count     ? MIN((size_t)wave->count, selected)
                  : wave->percent ? (selected * (size_t)wave->percent + 99) / 100
                                  : selected;
    return MAX(size, (size_t)__builtin_popcountll(kinds));
}

struct member *keep_first_members(struct vec *first, size_t limit, struct member *member)
{
    size_t at = first->count;
    while (at && strcmp(member->key, ((struct member *)first->items[at - 1])->key) < 0)
        at--;
    if (at >= limit)
        return member;
    struct member *left_out = first->count < limit ? NULL : first->items[limit - 1];
    if (!left_out)
        vec_push(first, member);
    memmove(first->items + at + 1, first->items + at,
            (first->count - 1 - at) * sizeof *first->items);
    first->items[at] = member;
    return left_out;
}
