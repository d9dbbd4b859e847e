/* The rules of two sidecars and their operators, around one resource: caches and watches lag,
 * writes land late, replies are lost, teardowns wait in a queue, and processes die. Leases are
 * ideal here; tests/model/ has their protocol. */
#include "chance.h"

#include "sidecar/policy/move.h"
#include "sidecar/policy/restart.h"
#include "sidecar/policy/view.h"
#include "sidecar/policy/write.h"

#define CLAIM(id) "{\"owner\":\"" id "\",\"claimedAt\":\"2026-01-02T03:04:05Z\"}"
#define WRITE_TIMEOUT 20
#define WATCHES 2
#define MAX_VERSIONS 4096
#define UID_HASH 1

static char *const ids[] = { "blue", "green" }, *const claims[] = { CLAIM("blue"), CLAIM("green") };
static const struct move_limits limits = { 3, 10, 30, 5 };
static const struct restart_limits restart_limits = { 25, 3, 10, 30 };

struct revision {
    int64_t version;
    struct ownership_keys marks; /* of literals */
    bool busy;
};

/* It may land until `until`, and its sender may have lost the reply before that. */
struct request {
    int64_t until;
    bool awaited;
};

struct informer {
    int64_t version;
    bool watching; /* else it must list */
    bool cached, marked;
};

struct operator_process {
    struct informer informers[WATCHES];
    bool has_event;
    bool teardown, sweep; /* queued on a false absence */
};

struct pod {
    bool alive, needs_wake, delete_refused;
    struct revision seen;
    struct move_progress move;
    int64_t stale_below, last_write_at, unsettled_until;
    struct request write, patch;
    enum action action;    /* of the write */
    bool write_is_current; /* it answers the last change */
    struct move_plan sent;
    int64_t sent_version;
    struct restart_view restart;
    struct delivered delivered;
    struct operator_process process;
};

struct world {
    int64_t now;
    enum view view;
    bool can_restart;
    struct revision stored;
    const char *owners[MAX_VERSIONS]; /* by version */
    struct pod pods[2];
    bool faults, unreconciled;
    bool obsolete;   /* the resource has a child that its operator ought to delete */
    bool owner_only; /* is started again once the faults have stopped; else the desired owner */
    unsigned restarts;
};

static bool fault(const struct world *world, unsigned odds)
{
    return world->faults && one_in(odds);
}

static void bump(struct world *world)
{
    assert_true(++world->stored.version < MAX_VERSIONS);
    world->owners[world->stored.version] = world->stored.marks.owner;
}

static bool is_mine(const struct world *world, int me)
{
    return same(world->pods[me].seen.marks.owner, ids[me]);
}

static bool needs_restart(const struct world *world, const struct pod *pod)
{
    return world->can_restart && pod->delivered.shown_deleted;
}

static void request_restart(const struct world *world, struct pod *pod)
{
    if (!pod->restart.wanted_since)
        pod->restart.wanted_since = world->now;
}

/* The next event of a watch; or a list, which a lagging cache of the API server may answer. */
static void deliver(struct world *world, int me, struct informer *informer)
{
    struct pod *pod = &world->pods[me];
    enum item_event event = informer->watching ? ITEM_MODIFIED : ITEM_LISTED;
    int64_t listed = world->stored.version - (fault(world, 3) ? below(6) : 0);
    informer->version =
        informer->watching ? informer->version + 1 : MAX(listed, MAX(informer->version, 1));
    informer->watching = true;
    struct item_view item = { world->view,
                              event,
                              informer->version,
                              UID_HASH,
                              same(world->owners[informer->version], ids[me]),
                              world->can_restart,
                              .delivered = pod->delivered };
    struct item_decision decision = decide_item(&item);
    pod->delivered = decision.delivered;
    pod->needs_wake &= !decision.lost;
    if (decision.gained || decision.lost)
        pod->restart.last_activity_at = world->now;
    if (decision.result == ITEM_OMITTED && event == ITEM_MODIFIED)
        return;

    bool present = decision.result == ITEM_KEPT && decision.event != ITEM_DELETED;
    assert_true(present || world->view == VIEW_HIDDEN);
    pod->process.teardown |= !present && informer->cached;
    pod->process.sweep |= !present;
    pod->process.has_event |= present && !decision.marked;
    informer->cached = present;
    informer->marked = decision.marked;
}

/* `write` needs only what the request says. */
static bool passes_fence(struct world *world, int me, struct write_view write)
{
    struct pod *pod = &world->pods[me];
    const struct delivered *delivered = &pod->delivered;
    if (!is_mine(world, me))
        pod->seen = world->stored;
    struct subject_view subject = {
        .mine = is_mine(world, me),
        .closed = pod->move.state.closed,
        .undelivered = world->view == VIEW_PAUSED ? delivered->withheld : needs_restart(world, pod),
        .misled = delivered->shown_deleted ? MISLED_BY_DELETED
                  : delivered->missed      ? MISLED_BY_LIST
                                           : NOT_MISLED,
    };
    write.lease = LEASE_ACTIVE;
    write.can_restart = world->can_restart;
    write.subjects = &subject;
    write.subject_count = 1;
    struct write_decision decision = decide_write(&write);
    if (decision.result == WRITE_PROBE) {
        write.effect = EFFECT_SCALE_TO_ZERO;
        decision = decide_write(&write);
    }
    if (decision.cause == CAUSE_FALSE_ABSENCE) {
        pod->delete_refused = true;
        request_restart(world, pod);
    }
    pod->needs_wake |= decision.cause == CAUSE_MOVING ||
                       (decision.cause == CAUSE_UNDELIVERED && delivered->withheld);
    return decision.result == WRITE_PASS;
}

/* The operator does not try a refused write again. */
static void reconcile(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    pod->process.has_event = false;
    pod->action = world->obsolete && !world->unreconciled ? ACTION_DELETE : ACTION_UPDATE;
    if (!passes_fence(world, me, (struct write_view){ .action = pod->action }))
        return;
    pod->needs_wake = false;
    pod->write = (struct request){ world->now + WRITE_TIMEOUT, true };
    pod->write_is_current = true;
}

/* H5. A job stays in the queue, so that it is tried at every moment. */
static void run_queue(struct world *world, int me)
{
    const struct operator_process *process = &world->pods[me].process;
    struct write_view delete = { .action = ACTION_DELETE };
    struct write_view scale = { .action = ACTION_UPDATE, .may_scale_to_zero = true };
    if (process->sweep || process->teardown)
        assert_false(passes_fence(world, me, one_in(2) ? delete : scale));
    if (!process->teardown)
        return;
    delete.pod = one_in(2);
    delete.created_by_operator = !delete.pod;
    assert_false(passes_fence(world, me, delete));
    if (world->can_restart)
        assert_false(passes_fence(world, me, (struct write_view){ .action = ACTION_UPDATE }));
}

static void serve_write(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    if (pod->write.awaited && fault(world, 8)) {
        pod->write.awaited = false;
        pod->process.has_event = true; /* an error is retried */
        pod->unsettled_until = world->now + WRITE_TIMEOUT;
    }
    if (!pod->write.until || (world->now + 1 < pod->write.until && world->faults && !one_in(6)))
        return;
    assert_string_equal(world->stored.marks.owner, ids[me]); /* H1 */
    if (pod->write_is_current) {
        *(pod->action == ACTION_DELETE ? &world->obsolete : &world->unreconciled) = false;
        pod->process.has_event |= world->obsolete; /* the same reconcile goes on */
    }
    pod->last_write_at = pod->restart.last_activity_at = world->now;
    pod->write = (struct request){ 0 };
}

static void serve_patch(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    struct ownership_keys *marks = &world->stored.marks;
    enum move_step step = pod->sent.step;
    struct move_reply reply = { .step = step, .sent_version = pod->sent_version };
    if (pod->patch.awaited && fault(world, 4)) {
        pod->patch.awaited = false;
        reply.may_be_stored_until = world->now + WRITE_TIMEOUT;
        move_on_reply(&reply, &pod->move, &pod->stale_below);
    }
    if (!pod->patch.until || (world->now + 1 < pod->patch.until && world->faults && !one_in(5)))
        return;
    reply.conflict = pod->sent_version != world->stored.version;
    if (!reply.conflict) {
        marks->claim = step == MOVE_CLAIM || step == MOVE_NUDGE ? claims[me] : NULL;
        if (step == MOVE_RELEASE || step == MOVE_TAKE_OVER) {
            assert_string_equal(pod->sent.new_owner, marks->desired);
            marks->owner = marks->desired;
        }
        bump(world);
        reply.new_version = world->stored.version;
    }
    if (pod->patch.awaited &&
        move_on_reply(&reply, &pod->move, &pod->stale_below) == OUTCOME_PROGRESS)
        pod->needs_wake &= step != MOVE_NUDGE;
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
    const struct delivered *delivered = &pod->delivered;
    struct move_view view = {
        .me = ids[me],
        .active = true,
        .watched = pod->process.informers[0].watching,
        .reconnecting = true,
        .living = true,
        .stale = pod->seen.version < pod->stale_below,
        .busy = pod->seen.busy,
        .version = pod->seen.version,
        .marks = pod->seen.marks,
        .desired_alive = other->alive != fault(world, 10),
        .owner_alive = is_mine(world, me) || other->alive != fault(world, 10),
        .holds_owners_lease = !other->alive && is_quiet(other),
        .writes = pod->write.awaited,
        .last_write_at = pod->last_write_at,
        .unsettled_until = pod->unsettled_until,
        .withheld = delivered->withheld && delivered->withheld_version >= pod->seen.version,
        .needs_restart = needs_restart(world, pod),
        .needs_wake = pod->needs_wake && !delivered->withheld,
        .wake_step = MOVE_NUDGE,
        .state = pod->move.state,
    };
    struct move_plan plan = plan_move(&view, &limits, world->now);
    pod->move.state = plan.state;
    if (plan.wants_restart)
        request_restart(world, pod);
    if (plan.step == MOVE_REFRESH) {
        pod->seen = world->stored;
        pod->stale_below = 0;
        move_on_refresh(&pod->move.state, world->now);
    } else if (plan.step != MOVE_NONE) {
        pod->sent = plan;
        pod->sent_version = view.version;
        pod->patch = (struct request){ world->now + WRITE_TIMEOUT, true };
    }
}

static void review_restart(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    struct restart_view *view = &pod->restart;
    if (!view->wanted_since || !world->can_restart)
        return;
    view->busy = pod->seen.busy && is_mine(world, me) && !pod->delivered.withheld &&
                 !pod->delete_refused && !pod->needs_wake;
    view->writes = pod->write.awaited;
    struct restart_plan plan = plan_restart(view, &restart_limits, world->now);
    view->quiet_began = plan.quiet_began;
    if (plan.wait != RESTART_NOW)
        return;
    assert_int_equal(world->view, VIEW_HIDDEN);
    assert_true(!view->last_restart_at ||
                world->now - view->last_restart_at >= restart_limits.interval);
    assert_true(!view->busy || world->now - view->wanted_since >= restart_limits.busy_timeout);
    *view = (struct restart_view){ .last_restart_at = world->now };
    pod->process = (struct operator_process){ 0 };
    pod->delivered = (struct delivered){ 0 };
    pod->needs_wake = pod->delete_refused = false;
    world->restarts++;
}

static void play_pod(struct world *world, int me)
{
    struct pod *pod = &world->pods[me];
    if (!world->faults || one_in(8))
        pod->seen = world->stored;
    for (unsigned i = 0; i < WATCHES; i++) {
        struct informer *informer = &pod->process.informers[i];
        informer->watching &= !fault(world, 100);
        bool behind = !informer->watching || informer->version < world->stored.version;
        if (behind && (!world->faults || one_in(2 + 10 * i)))
            deliver(world, me, informer);
    }
    if (!pod->patch.until && !fault(world, 3))
        plan(world, me);
    if (!pod->write.until && (pod->process.has_event ? !fault(world, 2) : fault(world, 12)))
        reconcile(world, me);
    if (one_in(4))
        run_queue(world, me);
    review_restart(world, me);
}

/* A new holder of the Lease waits out the last one's writes, and lists afresh. If only the sidecar
 * has died, it finds its record, which has no versions, and the operator's watches go on. */
static void start(struct world *world, struct pod *pod)
{
    if (pod->alive || !is_quiet(&world->pods[0]) || !is_quiet(&world->pods[1]))
        return;
    struct pod old = *pod;
    *pod = (struct pod){ .alive = true, .seen = world->stored };
    if (one_in(2))
        return;
    pod->process = old.process;
    pod->restart.wanted_since = old.restart.wanted_since;
    pod->delivered = old.delivered;
    pod->delivered.shown_version = pod->delivered.shown_since = pod->delivered.withheld_since = 0;
    pod->delivered.withheld_version = old.delivered.withheld ? world->stored.version : 0;
}

static void disturb(struct world *world)
{
    struct revision *stored = &world->stored;
    struct pod *pod = &world->pods[below(2)];
    if (one_in(40)) {
        stored->marks.desired = ids[below(2)];
        bump(world);
    } else if (one_in(40)) {
        stored->busy = one_in(4);
        world->unreconciled = true;
        world->obsolete |= one_in(2);
        world->pods[0].write_is_current = world->pods[1].write_is_current = false;
        bump(world);
    } else if (one_in(150)) {
        pod->alive = false;
    } else if (one_in(300)) {
        pod->process = (struct operator_process){ 0 }; /* and the sidecar does not know */
    } else if (one_in(20)) {
        start(world, pod);
    }
}

static void run_for(struct world *world, int64_t ticks)
{
    for (int64_t end = world->now + ticks; world->now < end; world->now++) {
        const struct ownership_keys *marks = &world->stored.marks;
        const char *needed = world->owner_only ? marks->owner : marks->desired;
        if (world->faults)
            disturb(world);
        else
            start(world, &world->pods[same(needed, "green")]);
        for (int turn = 0, me = (int)below(2); turn < 2; turn++, me = !me) {
            serve_write(world, me);
            serve_patch(world, me);
            if (world->pods[me].alive)
                play_pod(world, me);
        }
    }
}

static void assert_reconciled(const struct world *world)
{
    const struct pod *owner = &world->pods[same(world->stored.marks.owner, "green")];
    assert_false(world->unreconciled); /* H3 */
    assert_true(!world->obsolete || (!world->can_restart && owner->delivered.missed));
    for (unsigned i = 0; i < WATCHES; i++)
        assert_true(owner->process.informers[i].cached && !owner->process.informers[i].marked);
}

static void play(enum view view, bool can_restart)
{
    struct world world = { .now = 1,
                           .view = view,
                           .can_restart = can_restart,
                           .stored = { 0, { ids[0], ids[0] } },
                           .faults = true };
    bump(&world);
    start(&world, &world.pods[0]);
    start(&world, &world.pods[1]);
    run_for(&world, below(600));
    if (one_in(2)) {
        /* H3 and H4: the other version dies at the worst time, just after a refused write. */
        for (int i = 0; i < 400 && !world.pods[0].needs_wake && !world.pods[1].needs_wake; i++)
            run_for(&world, 1);
        world.faults = false;
        world.owner_only = true;
        world.pods[same(world.stored.marks.owner, "blue")].alive = false;
        run_for(&world, 200);
        assert_reconciled(&world);
        world.owner_only = false;
    }
    world.faults = false;
    run_for(&world, 200);
    assert_string_equal(world.stored.marks.owner, world.stored.marks.desired);
    assert_reconciled(&world);

    int64_t version = world.stored.version;
    unsigned restarts = world.restarts;
    run_for(&world, 2 * restart_limits.interval);
    assert_int_equal(world.stored.version, version);
    assert_int_equal(world.restarts, restarts);
}

PROPERTY(hidden_moves_have_one_writer_and_lose_nothing, 1000)
{
    play(VIEW_HIDDEN, true);
}

PROPERTY(hidden_moves_lose_nothing_without_restarts, 1000)
{
    play(VIEW_HIDDEN, false);
}

PROPERTY(paused_moves_lose_nothing_and_need_no_restart, 1000)
{
    play(VIEW_PAUSED, true);
}

PROPERTY(visible_moves_lose_nothing_and_need_no_restart, 1000)
{
    play(VIEW_VISIBLE, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(hidden_moves_have_one_writer_and_lose_nothing),
        property_test(hidden_moves_lose_nothing_without_restarts),
        property_test(paused_moves_lose_nothing_and_need_no_restart),
        property_test(visible_moves_lose_nothing_and_need_no_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
