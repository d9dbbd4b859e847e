/* plan_move() and the fence of two sidecars, around one resource: caches lag, writes land late,
 * replies are lost and sidecars die. Leases are ideal here; tests/model/ has their protocol. */
#include "chance.h"

#include "sidecar/fence.h"
#include "sidecar/plan.h"

#define CLAIM(id) "{\"owner\":\"" id "\",\"claimedAt\":\"2026-01-02T03:04:05Z\"}"
#define WRITE_TIMEOUT 20

static char *const ids[] = { "blue", "green" }, *const claims[] = { CLAIM("blue"), CLAIM("green") };
static const struct move_limits limits = { 3, 10, 30, 5 };

struct resource {
    int64_t version;
    struct marks marks; /* of literals */
    bool busy;
};

/* It may land until `until`, and its sender may have lost the reply before that. */
struct request {
    int64_t until;
    bool awaited;
};

struct pod {
    bool alive, stale, missed, has_event;
    struct resource seen;
    struct move_state state;
    int64_t last_write_at, unsettled_until;
    struct request write, patch;
    bool write_is_current; /* it answers the last change */
    struct move_plan sent;
    int64_t sent_version;
};

struct world {
    int64_t now;
    struct resource stored;
    struct pod pods[2];
    bool faults, unreconciled;
    bool owner_only; /* is started again once the faults have stopped; else the desired owner */
};

static bool fault(const struct world *world, unsigned odds)
{
    return world->faults && one_in(odds);
}

static void bump(struct world *world)
{
    world->stored.version++;
    for (int i = 0; i < 2; i++)
        world->pods[i].has_event = same(world->stored.marks.owner, ids[i]);
}

static void read_live(const struct world *world, struct pod *pod)
{
    pod->seen = world->stored;
    pod->stale = false;
}

/* The operator does not try a refused write again. */
static void operator_writes(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    if (!same(pod->seen.marks.owner, ids[me]))
        read_live(world, pod);
    struct subject_view subject = { .mine = same(pod->seen.marks.owner, ids[me]),
                                    .closed = pod->state.closed };
    pod->has_event = false;
    pod->missed = subject.mine;
    if (fence_subject(&subject, ACTION_UPDATE).ruling != RULING_PASS)
        return;
    pod->missed = false;
    pod->write = (struct request){ world->now + WRITE_TIMEOUT, true };
    pod->write_is_current = true;
}

static void serve_write(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    if (pod->write.awaited && fault(world, 8)) {
        pod->write.awaited = false;
        pod->has_event = true; /* an error is retried */
        pod->unsettled_until = world->now + WRITE_TIMEOUT;
    }
    if (!pod->write.until || (world->now + 1 < pod->write.until && world->faults && !one_in(6)))
        return;
    assert_string_equal(world->stored.marks.owner, ids[me]); /* H1 */
    world->unreconciled &= !pod->write_is_current;
    pod->last_write_at = world->now;
    pod->write = (struct request){ 0 };
}

static void serve_patch(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    struct marks *marks = &world->stored.marks;
    enum move_step step = pod->sent.step;
    bool moves = step == MOVE_RELEASE || step == MOVE_TAKE_OVER;
    if (pod->patch.awaited && moves && fault(world, 4)) {
        pod->patch.awaited = false;
        pod->state.doubt_version = pod->sent_version;
        pod->state.doubt_until = world->now + WRITE_TIMEOUT;
    }
    if (!pod->patch.until || (world->now + 1 < pod->patch.until && world->faults && !one_in(5)))
        return;
    if (pod->sent_version == world->stored.version) {
        marks->claim = step == MOVE_CLAIM || step == MOVE_NUDGE ? claims[me] : NULL;
        if (moves) {
            assert_string_equal(pod->sent.heir, marks->desired);
            marks->owner = marks->desired;
        }
        pod->missed &= step != MOVE_NUDGE;
        bump(world);
    }
    pod->stale |= pod->patch.awaited;
    pod->patch = (struct request){ 0 };
}

static bool is_quiet(const struct pod *pod)
{
    return !pod->write.until && !pod->patch.until;
}

static void plan(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    const struct pod *other = &world->pods[!me];
    bool mine = same(pod->seen.marks.owner, ids[me]);
    struct move_view view = { .me = ids[me],
                              .active = true,
                              .watched = true,
                              .living = true,
                              .stale = pod->stale,
                              .busy = pod->seen.busy,
                              .version = pod->seen.version,
                              .marks = pod->seen.marks,
                              .desired_alive = other->alive != fault(world, 10),
                              .owner_alive = mine || other->alive != fault(world, 10),
                              .holds_owners_lease = !other->alive && is_quiet(other),
                              .writes = pod->write.awaited,
                              .last_write_at = pod->last_write_at,
                              .unsettled_until = pod->unsettled_until,
                              .missed = pod->missed,
                              .state = pod->state };
    struct move_plan plan = plan_move(&view, &limits, world->now);
    pod->state = plan.state;
    if (plan.step == MOVE_REFRESH) {
        read_live(world, pod);
        if (world->now >= pod->state.doubt_until)
            pod->state.doubt_version = 0;
    } else if (plan.step != MOVE_NONE) {
        pod->sent = plan;
        pod->sent_version = view.version;
        pod->patch = (struct request){ world->now + WRITE_TIMEOUT, true };
    }
}

static void play_sidecar(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    if (!world->faults || one_in(8))
        pod->seen = world->stored;
    if (!pod->patch.awaited && !fault(world, 3))
        plan(world, me);
    if (!pod->write.until && (pod->has_event ? !fault(world, 2) : fault(world, 12)))
        operator_writes(world, me);
}

/* A new holder of the Lease waits out the last one's writes, and lists afresh. */
static void restart(struct world *world, struct pod *pod)
{
    if (!pod->alive && is_quiet(&world->pods[0]) && is_quiet(&world->pods[1]))
        *pod = (struct pod){ .alive = true, .has_event = true, .seen = world->stored };
}

static void disturb(struct world *world)
{
    struct resource *stored = &world->stored;
    struct pod *pod = &world->pods[below(2)];
    if (one_in(40)) {
        stored->marks.desired = ids[below(2)];
        bump(world);
    } else if (one_in(40)) {
        stored->busy = one_in(4);
        world->unreconciled = true;
        world->pods[0].write_is_current = world->pods[1].write_is_current = false;
        bump(world);
    } else if (one_in(150)) {
        pod->alive = false;
    } else if (one_in(20)) {
        restart(world, pod);
    }
}

static void run_for(struct world *world, int64_t ticks)
{
    for (int64_t end = world->now + ticks; world->now < end; world->now++) {
        const struct marks *marks = &world->stored.marks;
        const char *needed = world->owner_only ? marks->owner : marks->desired;
        if (world->faults)
            disturb(world);
        else
            restart(world, &world->pods[same(needed, "green")]);
        for (int turn = 0, me = (int)below(2); turn < 2; turn++, me = !me) {
            serve_write(world, me);
            serve_patch(world, me);
            if (world->pods[me].alive)
                play_sidecar(world, me);
        }
    }
}

PROPERTY(a_move_has_one_writer_and_leaves_no_change_unreconciled, 1000)
{
    struct world world = { .now = 1, .stored = { 1, { ids[0], ids[0] } }, .faults = true };
    restart(&world, &world.pods[0]);
    restart(&world, &world.pods[1]);
    run_for(&world, below(400));
    if (one_in(2)) {
        /* H3 and H4: the other version dies at the worst time, just after a refused write. */
        for (int i = 0; i < 400 && !world.pods[0].missed && !world.pods[1].missed; i++)
            run_for(&world, 1);
        world.faults = false;
        world.owner_only = true;
        world.pods[same(world.stored.marks.owner, "blue")].alive = false;
        run_for(&world, 120);
        assert_false(world.unreconciled);
        world.owner_only = false;
    }
    world.faults = false;
    run_for(&world, 120);
    assert_string_equal(world.stored.marks.owner, world.stored.marks.desired);
    assert_false(world.unreconciled); /* H3 */

    int64_t version = world.stored.version;
    run_for(&world, 10);
    assert_int_equal(world.stored.version, version);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_move_has_one_writer_and_leaves_no_change_unreconciled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
