#include "rollout/view.h"

#include "base/duration.h"
#include "base/text.h"
#include "kube/selector.h"

void rollout_spec_read(struct rollout_spec *spec, const json_t *object)
{
    const json_t *from = json_object_get(object, "spec"), *waves = json_object_get(from, "waves");
    const char *path = json_string_at(from, "health.path");
    const char *condition = json_string_at(from, "health.condition");
    *spec = (struct rollout_spec){
        .operator= json_text_at(from, "operator.name"),
        .namespace = json_text_at(from, "operator.namespace"),
        .from = json_text_at(from, "from"),
        .to = json_text_at(from, "to"),
        .key_prefix = json_string_at(from, "keyPrefix"),
        .resources = json_object_get(from, "resources"),
        .wave_count = MIN(json_array_size(waves), MAX_WAVES),
        .max_in_flight = (size_t)json_integer_at(from, "maxInFlight"),
        .max_unhealthy = (size_t)json_integer_at(from, "health.maxUnhealthy"),
        .probe = path ? format("%s=%s", path, json_text_at(from, "health.equals"))
                      : xstrdup(condition ? condition : "Ready"),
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
    free(spec->probe);
}

enum side member_side(const struct member *member, const struct rollout_spec *spec,
                      const struct rollout_view *view)
{
    const struct marks *marks = &member->marks;
    if (member->pinned || member->terminating)
        return SIDE_NONE;
    if (same(marks->owner, spec->to))
        return SIDE_NEW;
    if (is_empty(marks->owner) ? !view->share_unowned : !same(marks->owner, spec->from))
        return SIDE_NONE;
    return same(marks->desired, spec->to) ? SIDE_LEAVING : SIDE_OLD;
}

bool wave_selects(const struct wave *wave, const struct member *member)
{
    return labels_match(wave->selector, span_of(member->labels));
}

size_t wave_size(const struct wave *wave, size_t selected)
{
    if (wave->count)
        return MIN((size_t)wave->count, selected);
    return wave->percent ? (selected * (size_t)wave->percent + 99) / 100 : selected;
}

void offer_member(struct vec *first, size_t limit, struct member *member)
{
    size_t at = first->count;
    while (at && strcmp(member->key, ((struct member *)first->items[at - 1])->key) < 0)
        at--;
    if (at >= limit)
        return;
    if (first->count < limit)
        vec_push(first, member);
    memmove(first->items + at + 1, first->items + at,
            (first->count - 1 - at) * sizeof *first->items);
    first->items[at] = member;
}
