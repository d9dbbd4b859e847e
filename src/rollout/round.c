#include "rollout/round.h"

#include "base/duration.h"
#include "base/text.h"

#define DEFAULT_OWNER_STEP "the default owner"

static void count_member(struct round *round, const struct member *member)
{
    const struct rollout_spec *spec = round->spec;
    struct tally *tally = &round->tally;
    enum side side = member_side(member, spec, round->view);
    if (side == SIDE_NONE) {
        tally->pinned += member->pinned && !member->terminating;
        tally->other += !member->pinned && !member->terminating;
        return;
    }
    bool moved = side == SIDE_NEW;
    tally->total++;
    tally->leaving += side == SIDE_LEAVING;
    tally->returning += moved && same(member->marks.desired, spec->from);
    ++*(moved ? &tally->new.resources : &tally->old.resources);
    *(moved ? &tally->new.healthy : &tally->old.healthy) += member->health == HEALTH_WELL;
    for (size_t i = 0; i < spec->wave_count; i++) {
        if (wave_selects(&spec->waves[i], member)) {
            tally->waves[i].selected++;
            tally->waves[i].moved += moved;
            tally->waves[i].leaving += side == SIDE_LEAVING;
        }
    }
}

static json_t *owner_entry(const struct round *round, const char *id, size_t resources,
                           size_t healthy)
{
    return json_build("{s:s,s:s,s:I,s:I}", "id", id, "state",
                      operator_owner_state(round->view->operator, id, round->pass->now),
                      "resources", (json_int_t)resources, "healthy", (json_int_t)healthy);
}

void round_count(struct round *round)
{
    const struct rollout_spec *spec = round->spec;
    const struct tally *tally = &round->tally;
    MAP_FOREACH (const struct member *, member, &round->view->members)
        count_member(round, member);

    json_t *waves = json_array();
    for (size_t i = 0; i < spec->wave_count; i++) {
        size_t size = wave_size(&spec->waves[i], tally->waves[i].selected);
        json_array_append_new(waves, json_build("{s:I,s:I}", "size", (json_int_t)size, "moved",
                                                (json_int_t)MIN(size, tally->waves[i].moved)));
    }
    json_object_set_new(round->status, "waves", waves);
    json_object_set_new(round->status, "counts",
                        json_build("{s:I,s:I,s:I,s:I,s:I}", "total", (json_int_t)tally->total,
                                   "moved", (json_int_t)tally->new.resources, "moving",
                                   (json_int_t)tally->leaving + (json_int_t)tally->returning,
                                   "pinned", (json_int_t)tally->pinned, "other",
                                   (json_int_t)tally->other));
    json_object_set_new(
        round->status, "owners",
        json_build("[o,o]",
                   owner_entry(round, spec->from, tally->old.resources, tally->old.healthy),
                   owner_entry(round, spec->to, tally->new.resources, tally->new.healthy)));
    VEC_FOREACH (const struct owner *, owner, &round->view->operator->roster.owners) {
        int64_t changes[] = { lease_alive_until(&owner->lease), lease_free_at(&owner->lease) };
        for (size_t i = 0; i < COUNT(changes); i++)
            plan_wake_at(round->plan, round->pass,
                         round->pass->wall + (changes[i] - round->pass->now));
    }
}

void round_say(struct round *round, const char *reason, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    char *message = vformat(template, arguments);
    va_end(arguments);
    free(round->message);
    round->message = message;
    round->reason = reason;
}

void round_trouble(struct round *round, const char *reason, const char *message)
{
    round->trouble = reason;
    set_string(&round->trouble_message, message);
}

void round_deadline(struct round *round, int64_t wall)
{
    status_set_time(round->status, "deadline", wall);
    plan_wake_at(round->plan, round->pass, wall);
}

bool phase_is(const struct round *round, const char *phase)
{
    return same(json_string_at(round->status, "phase"), phase);
}

void set_phase(struct round *round, const char *phase)
{
    status_set_text(round->status, "phase", phase);
    status_set_text(this_run(round), "phase", phase);
}

json_t *this_run(const struct round *round)
{
    return json_array_get(json_object_get(round->status, "history"), 0);
}

void desire(struct round *round, const struct member *member, const char *id)
{
    if (!same(member->marks.desired, id))
        plan_patch(round->plan, member->key, member->kind, member->namespace, member->name,
                   desire_patch(&round->view->operator->keys, id, member->version));
}

void desire_default(struct round *round, const char *id)
{
    const struct operator_view *operator= round->view->operator;
    struct meta meta;
    if (meta_read(buf_span(&operator->default_lease), &meta) &&
        !same(operator->default_marks.desired, id))
        plan_patch(round->plan, DEFAULT_OWNER_STEP, &kind_lease, meta.namespace, meta.name,
                   desire_patch(&operator->keys, id, meta.version));
}

static bool explain(const struct round *round, const char *step, const struct subject *subject,
                    struct diagnosis *ret)
{
    const struct failure *failure = pass_failure(round->pass, step);
    diagnose(subject, round->view->operator, round->pass->now, ret);
    if (failure) {
        *ret = (struct diagnosis){ .reason = "WriteRefused" };
        text_copy(ret->message, sizeof ret->message, failure->message);
    }
    return failure != NULL;
}

bool explain_move(const struct round *round, const struct member *member, struct diagnosis *ret)
{
    struct subject subject = { member->kind, member->namespace, member->name, &member->marks,
                               false };
    return explain(round, member->key, &subject, ret);
}

bool explain_default_move(const struct round *round, struct diagnosis *ret)
{
    const struct operator_view *operator= round->view->operator;
    AUTO_FREE char *name = default_lease_name(round->spec->operator);
    struct subject subject = { &kind_lease, round->spec->namespace, name, &operator->default_marks,
                               false };
    return explain(round, DEFAULT_OWNER_STEP, &subject, ret);
}

json_t *flight_add(struct round *round, json_t *flights, const json_t *old,
                   const struct member *member, const char *state, const char *message)
{
    char brief[320];
    text_copy(brief, sizeof brief, message);
    json_t *flight =
        json_build("{s:o,s:s}", "resource", json_printable(member->key), "state", state);
    bool goes_on = same(json_string_at(old, "state"), state);
    status_set_time(flight, "since", goes_on ? status_time(old, "since") : round->pass->wall);
    status_set_text(flight, "message", brief);
    json_array_append_new(flights, flight);
    return flight;
}

void visit_members(struct round *round,
                   void (*visit)(struct member *member, const json_t *flight, void *arg), void *arg)
{
    AUTO(map_free) struct map visited = { 0 };
    json_t *flight;
    size_t index;
    json_array_foreach (json_object_get(round->status, "inFlight"), index, flight) {
        struct member *member = map_get(&round->view->members, json_text_at(flight, "resource"));
        if (member && !map_put(&visited, member->key, member))
            visit(member, flight, arg);
    }
    MAP_FOREACH (struct member *, member, &round->view->members)
        if (!map_get(&visited, member->key))
            visit(member, NULL, arg);
}
