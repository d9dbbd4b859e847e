#include "rollout/pass.h"

#include <assert.h>

#include "base/duration.h"
#include "base/text.h"

#define DEFAULT_OWNER_STEP "the default owner"

bool member_is_evaluated(const struct rollout_pass *pass, const struct member *member)
{
    if (member->follower)
        return false;
    if (member->was_healthy || map_get(&pass->was_in_flight, member->key) ||
        map_get(&pass->status->unhealthy_periods, member->key))
        return true;
    /* A copy of a moved resource has the desired owner label too, but is newer than the run. */
    return same(member->ownership.desired, pass->spec->to) &&
           member->created_at < current_run(pass)->started_at;
}

static void count_member(struct rollout_pass *pass, const struct member *member)
{
    const struct rollout_spec *spec = pass->spec;
    struct member_counts *counts = &pass->counts;
    enum side side = member_side(member, spec, pass->view);
    if (side == SIDE_NONE) {
        counts->pinned += member->pinned && !member->terminating;
        counts->other += !member->pinned && !member->terminating;
        return;
    }
    bool moved = side == SIDE_NEW;
    counts->total++;
    counts->leaving += side == SIDE_LEAVING;
    counts->returning += moved && same(member->ownership.desired, spec->from);
    ++*(moved ? &counts->new.resources : &counts->old.resources);
    *(moved ? &counts->new.healthy : &counts->old.healthy) += member->health == HEALTH_HEALTHY;
    if (member->follower || (moved && !member_is_evaluated(pass, member)))
        return;
    for (size_t i = 0; i < spec->wave_count; i++) {
        if (wave_selects(&spec->waves[i], member)) {
            counts->waves[i].selected++;
            counts->waves[i].kinds |= side != SIDE_OLD || !member->health ? kind_bit(member) : 0;
            counts->waves[i].moved += moved;
            counts->waves[i].leaving += side == SIDE_LEAVING;
        }
    }
}

static struct owner_status describe_owner(const struct rollout_pass *pass, const char *id,
                                          size_t resources, size_t healthy)
{
    const char *state = operator_owner_state(pass->view->operator_view, id, pass->input->now);
    return (struct owner_status){ id, state, (int64_t)resources, (int64_t)healthy };
}

static void record_counts(struct rollout_pass *pass)
{
    const struct member_counts *counts = &pass->counts;
    struct rollout_status *status = pass->status;
    status->counts.present = true;
    status->counts.total = (int64_t)counts->total;
    status->counts.moved = (int64_t)counts->new.resources;
    status->counts.moving = (int64_t)(counts->leaving + counts->returning);
    status->counts.pinned = (int64_t)counts->pinned;
    status->counts.other = (int64_t)counts->other;
    status->counts.wave_count = pass->spec->wave_count;
    for (size_t i = 0; i < pass->spec->wave_count; i++) {
        const struct wave_counts *wave = &counts->waves[i];
        status->counts.waves[i].size = (int64_t)wave->size;
        status->counts.waves[i].moved = (int64_t)MIN(wave->size, wave->moved);
    }
    status->counts.owners[0] =
        describe_owner(pass, pass->spec->from, counts->old.resources, counts->old.healthy);
    status->counts.owners[1] =
        describe_owner(pass, pass->spec->to, counts->new.resources, counts->new.healthy);
}

/* An owner's state changes when its Lease runs out, and no watch event announces that. */
static void wake_when_leases_expire(struct rollout_pass *pass)
{
    VEC_FOREACH (const struct owner *, owner, &pass->view->operator_view->owner_leases.owners) {
        int64_t changes[] = { owner_alive_until(owner), lease_free_at(&owner->lease) };
        for (size_t i = 0; i < COUNT(changes); i++)
            rollout_wake_at(pass, pass->wall + (changes[i] - pass->input->now));
    }
}

void rollout_count_members(struct rollout_pass *pass)
{
    VEC_FOREACH (struct in_flight *, entry, &pass->status->in_flight)
        map_put(&pass->was_in_flight, entry->resource, entry);
    MAP_FOREACH (const struct member *, member, &pass->view->members)
        count_member(pass, member);
    const struct idle_counts *idle = &pass->view->idle;
    pass->counts.total += idle->old + idle->new;
    pass->counts.old.resources += idle->old;
    pass->counts.old.healthy += idle->old;
    pass->counts.new.resources += idle->new;
    pass->counts.new.healthy += idle->new;
    for (size_t i = 0; i < pass->spec->wave_count; i++) {
        struct wave_counts *wave = &pass->counts.waves[i];
        wave->selected += idle->waves[i].selected;
        wave->moved += idle->waves[i].moved;
        wave->size = wave_size(&pass->spec->waves[i], wave->selected, wave->kinds);
    }
    record_counts(pass);
    wake_when_leases_expire(pass);
}

void rollout_set_message(struct rollout_pass *pass, const char *reason, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    char *message = vformat(template, arguments);
    va_end(arguments);
    free(pass->message);
    pass->message = message;
    pass->reason = reason;
}

void rollout_set_degraded(struct rollout_pass *pass, const char *reason, const char *message)
{
    pass->degraded_reason = reason;
    set_string(&pass->degraded_message, message);
}

void rollout_set_deadline(struct rollout_pass *pass, int64_t wall)
{
    pass->status->deadline = wall;
    rollout_wake_at(pass, wall);
}

void rollout_set_phase(struct rollout_pass *pass, enum rollout_phase phase)
{
    pass->status->phase = current_run(pass)->phase = phase;
}

void rollout_wake_at(struct rollout_pass *pass, int64_t wall)
{
    plan_wake_at(pass->plan, pass->input, wall);
}

struct rollout_run *current_run(const struct rollout_pass *pass)
{
    assert(pass->status->run_count > 0);
    return &pass->status->history[0];
}

void plan_desired_owner(struct rollout_pass *pass, const struct member *member, const char *id)
{
    if (!same(member->ownership.desired, id))
        plan_patch(pass->plan, member->key, member->kind, member->namespace, member->name,
                   desired_owner_patch(&pass->view->operator_view->keys, id, member->version));
}

void plan_default_owner(struct rollout_pass *pass, const char *id)
{
    const struct operator_view *operator_view = pass->view->operator_view;
    struct meta meta;
    if (meta_read(buf_span(&operator_view->default_lease), &meta) &&
        !same(operator_view->default_ownership.desired, id))
        plan_patch(pass->plan, DEFAULT_OWNER_STEP, &kind_lease, meta.namespace, meta.name,
                   desired_owner_patch(&operator_view->keys, id, meta.version));
}

static bool explain(const struct rollout_pass *pass, const char *step,
                    const struct subject *subject, struct diagnosis *ret)
{
    const struct failure *failure = pass_failure(pass->input, step);
    diagnose(subject, pass->view->operator_view, pass->input->now, ret);
    if (failure) {
        *ret = (struct diagnosis){ .reason = "WriteRefused" };
        text_copy(ret->message, sizeof ret->message, failure->message);
    }
    return failure != NULL;
}

bool explain_move(const struct rollout_pass *pass, const struct member *member,
                  struct diagnosis *ret)
{
    struct subject subject = { member->kind, member->namespace, member->name, &member->ownership,
                               false };
    return explain(pass, member->key, &subject, ret);
}

bool explain_default_move(const struct rollout_pass *pass, struct diagnosis *ret)
{
    const struct operator_view *operator_view = pass->view->operator_view;
    AUTO_FREE char *name = default_lease_name(pass->spec->operator_name);
    struct subject subject = { &kind_lease, pass->spec->namespace, name,
                               &operator_view->default_ownership, false };
    return explain(pass, DEFAULT_OWNER_STEP, &subject, ret);
}

struct in_flight *in_flight_add(struct rollout_pass *pass, const struct in_flight *old,
                                const struct member *member, enum in_flight_state state,
                                const char *message)
{
    char shortened[320];
    text_copy(shortened, sizeof shortened, message);
    struct in_flight *entry = rollout_status_alloc(pass->status, sizeof *entry);
    *entry = (struct in_flight){ .resource = member->key,
                                 .state = state,
                                 .since = in_flight_is(old, state) ? old->since : pass->wall,
                                 .message = rollout_status_copy(pass->status, shortened) };
    vec_push(&pass->status->in_flight, entry);
    return entry;
}

void in_flight_remove_last(struct rollout_pass *pass)
{
    assert(pass->status->in_flight.count > 0);
    pass->status->in_flight.count--;
}

bool in_flight_is(const struct in_flight *entry, enum in_flight_state state)
{
    return entry && entry->state == state;
}

void in_flight_rebuild(struct rollout_pass *pass,
                       void (*visit)(struct member *member, const struct in_flight *old, void *arg),
                       void *arg)
{
    AUTO(map_free) struct map visited = { 0 };
    AUTO(vec_free) struct vec listed = pass->status->in_flight;
    pass->status->in_flight = (struct vec){ 0 };
    pass->status->has_in_flight = true;
    VEC_FOREACH (const struct in_flight *, old, &listed) {
        struct member *member = map_get(&pass->view->members, old->resource);
        if (member && !map_put(&visited, member->key, member))
            visit(member, old, arg);
    }
    MAP_FOREACH (struct member *, member, &pass->view->members)
        if (!map_get(&visited, member->key))
            visit(member, NULL, arg);
}
