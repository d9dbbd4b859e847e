#include "unit.h"

#include "sidecar/fence.h"
#include "sidecar/plan.h"

#define CLAIM(id) "{\"owner\":\"" id "\",\"claimedAt\":\"2026-01-02T03:04:05Z\"}"
#define NOW 100000
#define UP .me = "me", .active = true, .living = true, .version = 5
#define LEAVING UP, .marks = { "me", "x", CLAIM("x") }, .desired_alive = true
#define COMING UP, .watched = true, .marks = { "x", "me", CLAIM("me") }

static const struct move_limits limits = { 1000, 10000, 60000, 5000 };

TEST(plans)
{
    static const struct {
        const char *name;
        struct move_view view;
        enum move_step step;
        enum move_wait wait;
        bool closed;
        int64_t wake_at;
        const char *heir;
    } cases[] = {
        { "an idle resource goes at once", { LEAVING }, MOVE_RELEASE, .closed = true, .heir = "x" },
        { "a dead claimant gets nothing",
          { UP, .marks = { "me", "x", CLAIM("x") } },
          .step = MOVE_NONE },
        { "it is served until it is quiet",
          { LEAVING, .last_write_at = NOW - 400 },
          .wait = WAIT_QUIET,
          .wake_at = NOW + 600 },
        { "but not past the deadline",
          { LEAVING, .last_write_at = NOW, .state = { 1, NOW - 10000 } },
          MOVE_RELEASE,
          .closed = true,
          .heir = "x" },
        { "no deadline cuts a write short",
          { LEAVING, .writes = 1, .state = { 1, 1 } },
          .wait = WAIT_WRITES,
          .closed = true },
        { "nor one of unknown outcome",
          { LEAVING, .unsettled_until = NOW + 7, .state = { 1, 1 } },
          .wait = WAIT_UNKNOWN_WRITE,
          .closed = true,
          .wake_at = NOW + 7 },
        { "a busy one stays",
          { LEAVING, .busy = true },
          .wait = WAIT_BUSY,
          .wake_at = NOW + 60000 },
        { "the last write made it busy",
          { LEAVING, .busy = true, .state = { NOW, NOW, true } },
          .wait = WAIT_BUSY,
          .wake_at = NOW + 60000 },
        { "an open exec is busy",
          { LEAVING, .tunnels = 1 },
          .wait = WAIT_TUNNEL,
          .wake_at = NOW + 60000 },
        { "busy has a deadline",
          { LEAVING, .busy = true, .state = { 1 } },
          MOVE_RELEASE,
          .closed = true,
          .heir = "x" },
        { "a terminating one stays", { LEAVING, .terminating = true }, .wait = WAIT_TERMINATING },
        { "a refused release is rehearsed with the fence open",
          { LEAVING, .blocked = true },
          MOVE_REHEARSE,
          WAIT_BLOCKED,
          .heir = "x" },
        { "a changed desire opens the fence",
          { UP, .marks = { "me", "me", NULL }, .state = { 1, 1, true } },
          .step = MOVE_NONE },
        { "a release in doubt keeps it closed",
          { UP, .marks = { "me" }, .state = { 1, 1, true, 5, NOW + 9 } },
          .wait = WAIT_UNKNOWN_WRITE,
          .closed = true,
          .wake_at = NOW + 9 },
        { "until a live read",
          { UP, .marks = { "me" }, .state = { 1, 1, true, 5, NOW } },
          MOVE_REFRESH,
          .closed = true },
        { "or a newer version",
          { UP, .marks = { "me" }, .state = { 1, 1, true, 4, NOW + 9 } },
          .step = MOVE_NONE },

        { "no claim without a watch", { UP, .marks = { "x", "me" } }, .step = MOVE_NONE },
        { "no claim without the Lease",
          { .me = "me", .living = true, .version = 5, .watched = true, .marks = { "x", "me" } },
          .step = MOVE_NONE },
        { "claim", { UP, .watched = true, .marks = { "x", "me" } }, .step = MOVE_CLAIM },
        { "a claim goes when the watch does",
          { UP, .marks = { "x", "me", CLAIM("me") }, .owner_alive = true },
          .step = MOVE_WITHDRAW },
        { "but not while it reconnects",
          { UP, .marks = { "x", "me", CLAIM("me") }, .owner_alive = true, .reconnecting = true },
          .step = MOVE_NONE },
        { "a dead owner's orphan is taken over, not just taken",
          { UP, .follower = true, .orphan = true, .guardian = "me", .marks = { "x" } },
          .wait = WAIT_TAKEOVER },
        { "a living owner is waited for", { COMING, .owner_alive = true }, .step = MOVE_NONE },
        { "a dead one's Lease comes first", { COMING }, .wait = WAIT_TAKEOVER },
        { "then its labels", { COMING, .holds_owners_lease = true }, MOVE_TAKE_OVER, .heir = "me" },
        { "a missed write is made up for",
          { UP, .marks = { "me" }, .missed = true },
          .step = MOVE_NUDGE },

        { "the default owner adopts",
          { UP, .watched = true, .guardian = "me" },
          MOVE_LABEL,
          .heir = "me" },
        { "only what it watches", { UP, .guardian = "me" }, .step = MOVE_NONE },
        { "another does not", { UP, .watched = true, .guardian = "x" }, .step = MOVE_NONE },
        { "nor anyone when shared",
          { UP, .watched = true, .guardian = "me", .share_unowned = true },
          .step = MOVE_NONE },
        { "a dropped label is put back",
          { UP, .last_owner = "me", .last_owner_alive = true, .unlabelled_at = NOW },
          MOVE_LABEL,
          .heir = "me" },
        { "and not taken by the default owner",
          { UP, .watched = true, .guardian = "me", .last_owner = "x", .last_owner_alive = true,
            .unlabelled_at = NOW },
          .wake_at = NOW + 5000 },
        { "who restores it for a dead one",
          { UP, .watched = true, .guardian = "me", .last_owner = "x", .unlabelled_at = NOW },
          MOVE_LABEL,
          .heir = "x" },
        { "a follower goes to its leader's owner",
          { UP, .follower = true, .guardian = "me", .marks = { "x" } },
          MOVE_LABEL,
          .heir = "me" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct move_plan plan = plan_move(&cases[i].view, &limits, NOW);
        if (plan.step != cases[i].step || plan.wait != cases[i].wait ||
            plan.state.closed != cases[i].closed || plan.wake_at != cases[i].wake_at ||
            !same(plan.heir, cases[i].heir))
            fail_msg("%s: step %d, wait %d, closed %d, wake %lld", cases[i].name, plan.step,
                     plan.wait, plan.state.closed, (long long)plan.wake_at);
    }
}

TEST(the_fence_of_a_resource)
{
    static const struct {
        struct subject_view view;
        enum ruling update, delete;
    } cases[] = {
        { { .mine = true }, RULING_PASS, RULING_PASS },
        { { .mine = false }, RULING_REFUSE, RULING_REFUSE },
        { { .arriving = true }, RULING_HOLD, RULING_REFUSE },
        { { .mine = true, .closed = true }, RULING_REFUSE, RULING_REFUSE },
        { { .mine = true, .false_absence = true }, RULING_PASS, RULING_REFUSE },
        { { .mine = true, .gone = true }, RULING_PASS, RULING_PASS },
        { { .gone = true }, RULING_REFUSE, RULING_REFUSE },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(fence_subject(&cases[i].view, ACTION_UPDATE).ruling, cases[i].update);
        assert_int_equal(fence_subject(&cases[i].view, ACTION_DELETE).ruling, cases[i].delete);
    }
}

TEST(the_fence_of_a_shared_object)
{
    static const struct {
        struct shared_view view;
        enum ruling update, delete, connect;
    } cases[] = {
        { { .hidden = false }, RULING_PASS, RULING_PASS, RULING_PASS },
        { { .hidden = true }, RULING_DRY_RUN, RULING_REFUSE, RULING_REFUSE },
        { { .hidden = true, .writer = true }, RULING_PASS, RULING_REFUSE, RULING_PASS },
        { { .false_absence = true }, RULING_PASS, RULING_REFUSE, RULING_PASS },
        { { .unsure = true }, RULING_PASS, RULING_HOLD, RULING_PASS },
        { { .hidden = true, .writer = true, .blind = true },
          RULING_REFUSE,
          RULING_REFUSE,
          RULING_REFUSE },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(fence_shared(&cases[i].view, ACTION_CREATE).ruling,
                         cases[i].view.blind ? RULING_REFUSE : RULING_PASS);
        assert_int_equal(fence_shared(&cases[i].view, ACTION_UPDATE).ruling, cases[i].update);
        assert_int_equal(fence_shared(&cases[i].view, ACTION_DELETE).ruling, cases[i].delete);
        assert_int_equal(fence_shared(&cases[i].view, ACTION_CONNECT).ruling, cases[i].connect);
    }
    assert_int_equal(fence_standing(STANDING_STANDBY, ACTION_UPDATE, true).ruling, RULING_DRY_RUN);
    assert_int_equal(fence_standing(STANDING_STANDBY, ACTION_UPDATE, false).ruling, RULING_REFUSE);
    assert_int_equal(fence_standing(STANDING_STANDBY, ACTION_CREATE, true).ruling, RULING_REFUSE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans),
        cmocka_unit_test(the_fence_of_a_resource),
        cmocka_unit_test(the_fence_of_a_shared_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
