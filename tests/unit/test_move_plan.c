#include "unit.h"

#include "sidecar/policy/move.h"
#include "sidecar/policy/restart.h"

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
        const char *new_owner;
        bool restart;
    } cases[] = {
        { "an idle resource goes at once",
          { LEAVING },
          MOVE_RELEASE,
          .closed = true,
          .new_owner = "x" },
        { "a dead claimant gets nothing",
          { UP, .marks = { "me", "x", CLAIM("x") } },
          .step = MOVE_NONE },
        { "it is served until it is quiet",
          { LEAVING, .last_write_at = NOW - 400 },
          .wait = WAIT_QUIET,
          .wake_at = NOW + 600 },
        { "but not past the deadline",
          { LEAVING, .last_write_at = NOW, .state = { .began = 1, .quiet_began = NOW - 10000 } },
          MOVE_RELEASE,
          .closed = true,
          .new_owner = "x" },
        { "no deadline cuts a write short",
          { LEAVING, .writes = 1, .state = { .began = 1, .quiet_began = 1 } },
          .wait = WAIT_WRITES,
          .closed = true },
        { "nor one of unknown outcome",
          { LEAVING, .unsettled_until = NOW + 7, .state = { .began = 1, .quiet_began = 1 } },
          .wait = WAIT_UNKNOWN_WRITE,
          .closed = true,
          .wake_at = NOW + 7 },
        { "a busy one stays",
          { LEAVING, .busy = true },
          .wait = WAIT_BUSY,
          .wake_at = NOW + 60000 },
        { "the last write made it busy",
          { LEAVING, .busy = true, .state = { NOW, NOW, .closed = true } },
          .wait = WAIT_BUSY,
          .wake_at = NOW + 60000 },
        { "an open exec is busy",
          { LEAVING, .tunnels = 1 },
          .wait = WAIT_TUNNEL,
          .wake_at = NOW + 60000 },
        { "busy has a deadline",
          { LEAVING, .busy = true, .state.began = 1 },
          MOVE_RELEASE,
          .closed = true,
          .new_owner = "x" },
        { "a terminating one stays", { LEAVING, .terminating = true }, .wait = WAIT_TERMINATING },
        { "a refused release is tried as a dry run, with the fence open",
          { LEAVING, .blocked = true },
          MOVE_DRY_RUN_RELEASE,
          WAIT_BLOCKED,
          .new_owner = "x" },
        { "a changed desire opens the fence",
          { UP, .marks = { "me", "me", NULL }, .state = { 1, 1, .closed = true } },
          .step = MOVE_NONE },
        { "a release in doubt keeps it closed",
          { UP, .marks = { "me" }, .state = { 1, 1, 5, NOW + 9, true } },
          .wait = WAIT_UNKNOWN_WRITE,
          .closed = true,
          .wake_at = NOW + 9 },
        { "until a live read",
          { UP, .marks = { "me" }, .state = { 1, 1, 5, NOW, true } },
          MOVE_REFRESH,
          .closed = true },
        { "or a newer version",
          { UP, .marks = { "me" }, .state = { 1, 1, 4, NOW + 9, true } },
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
          { UP, .dependent = true, .orphan = true, .owner_source = "me", .marks = { "x" } },
          .wait = WAIT_TAKEOVER },
        { "an orphan whose label was dropped gets it back first",
          { UP, .dependent = true, .orphan = true, .owner_source = "me", .last_owner = "x" },
          MOVE_LABEL,
          .new_owner = "x" },
        { "no patch is sent while the storage version is not known",
          { COMING, .holds_owners_lease = true, .storage_unknown = true },
          .wait = WAIT_STORAGE_VERSION },
        { "a living owner is waited for", { COMING, .owner_alive = true }, .step = MOVE_NONE },
        { "a dead one's Lease comes first", { COMING }, .wait = WAIT_TAKEOVER },
        { "then its labels",
          { COMING, .holds_owners_lease = true },
          MOVE_TAKE_OVER,
          .new_owner = "me" },
        { "a missed write is made up for",
          { UP, .marks = { "me" }, .needs_wake = true, .wake_step = MOVE_NUDGE },
          .step = MOVE_NUDGE },
        { "or by a restart, if nothing else wakes it",
          { UP, .marks = { "me" }, .needs_wake = true },
          .restart = true },
        { "one that was withheld gets a new event",
          { UP, .marks = { "me" }, .withheld = true },
          .step = MOVE_NUDGE },
        { "a process that was shown DELETED claims nothing",
          { UP, .watched = true, .marks = { "x", "me" }, .needs_restart = true },
          .wait = WAIT_RESTART,
          .restart = true },
        { "and takes back a claim",
          { COMING, .needs_restart = true },
          MOVE_WITHDRAW,
          WAIT_RESTART,
          .restart = true },
        { "a standby's is restarted too",
          { .me = "me", .living = true, .version = 5, .marks = { "me" }, .needs_restart = true },
          .restart = true },
        { "a predecessor's resource is taken over unasked",
          { UP, .watched = true, .marks = { "x" }, .inherited = true },
          .wait = WAIT_TAKEOVER },
        { "nothing is labelled while Baton is removed",
          { UP, .watched = true, .owner_source = "me", .removing = true },
          .step = MOVE_NONE },

        { "the default owner adopts",
          { UP, .watched = true, .owner_source = "me" },
          MOVE_LABEL,
          .new_owner = "me" },
        { "only what it watches", { UP, .owner_source = "me" }, .step = MOVE_NONE },
        { "another does not", { UP, .watched = true, .owner_source = "x" }, .step = MOVE_NONE },
        { "nor anyone when shared",
          { UP, .watched = true, .owner_source = "me", .share_unowned = true },
          .step = MOVE_NONE },
        { "a dropped label is put back",
          { UP, .last_owner = "me", .last_owner_alive = true, .unlabelled_at = NOW },
          MOVE_LABEL,
          .new_owner = "me" },
        { "and not taken by the default owner",
          { UP, .watched = true, .owner_source = "me", .last_owner = "x", .last_owner_alive = true,
            .unlabelled_at = NOW },
          .wake_at = NOW + 5000 },
        { "who restores it for a dead one",
          { UP, .watched = true, .owner_source = "me", .last_owner = "x", .unlabelled_at = NOW },
          MOVE_LABEL,
          .new_owner = "x" },
        { "a follower goes to its parent's owner",
          { UP, .dependent = true, .owner_source = "me", .marks = { "x" } },
          MOVE_LABEL,
          .new_owner = "me" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct move_plan plan = plan_move(&cases[i].view, &limits, NOW);
        if (plan.step != cases[i].step || plan.wait != cases[i].wait ||
            plan.state.closed != cases[i].closed || plan.wake_at != cases[i].wake_at ||
            !same(plan.new_owner, cases[i].new_owner) || plan.wants_restart != cases[i].restart)
            fail_msg("%s: step %d, wait %d, closed %d, wake %lld", cases[i].name, plan.step,
                     plan.wait, plan.state.closed, (long long)plan.wake_at);
    }
}

TEST(replies)
{
    static const struct {
        const char *name;
        struct move_reply reply;
        int64_t conflict_below;
        enum move_outcome outcome;
        bool closed;
        int64_t stale_below, unconfirmed_until;
    } cases[] = {
        { "a release keeps the fence closed until the store has it",
          { MOVE_RELEASE, 5, .new_version = 6 },
          .outcome = OUTCOME_PROGRESS,
          .closed = true,
          .stale_below = 6 },
        { "a conflict means a newer version",
          { MOVE_RELEASE, 5, .conflict = true },
          .outcome = OUTCOME_LOOK_AGAIN,
          .closed = true,
          .stale_below = 6 },
        { "a second one at that version does not",
          { MOVE_RELEASE, 5, .conflict = true },
          .conflict_below = 6,
          .outcome = OUTCOME_FAILURE },
        { "a patch that changed nothing has failed",
          { MOVE_RELEASE, 5, .new_version = 5 },
          .outcome = OUTCOME_FAILURE },
        { "an unknown outcome keeps the fence closed",
          { MOVE_RELEASE, 5, .may_be_stored_until = 9 },
          .outcome = OUTCOME_FAILURE,
          .closed = true,
          .unconfirmed_until = 9 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct move_progress move = { .state.closed = true,
                                      .conflict_below = cases[i].conflict_below };
        int64_t stale_below = 0;
        if (move_on_reply(&cases[i].reply, &move, &stale_below) != cases[i].outcome ||
            move.state.closed != cases[i].closed || stale_below != cases[i].stale_below ||
            move.state.unconfirmed_until != cases[i].unconfirmed_until)
            fail_msg("%s", cases[i].name);
    }
}

TEST(restarts)
{
    static const struct restart_limits restart_limits = { 30000, 1000, 10000, 60000 };
    static const struct {
        const char *name;
        struct restart_view view;
        enum restart_wait wait;
        int64_t wake_at;
    } cases[] = {
        { "a quiet operator is restarted", { .wanted_since = NOW - 1000 }, RESTART_NOW, 0 },
        { "more requests may come", { .wanted_since = NOW }, RESTART_NOT_QUIET, NOW + 1000 },
        { "so may more moves", { 1, .last_activity_at = NOW - 400 }, RESTART_NOT_QUIET, NOW + 600 },
        { "a write in flight is waited for", { 1, .writes = 1 }, RESTART_NOT_QUIET, NOW + 1000 },
        { "but not for ever", { 1, .writes = 1, .quiet_began = NOW - 10000 }, RESTART_NOW, 0 },
        { "the rate is bounded",
          { 1, .last_restart_at = NOW - 1 },
          RESTART_RATE_LIMITED,
          NOW + 29999 },
        { "busy resources come first", { NOW - 5000, .busy = true }, RESTART_BUSY, NOW + 55000 },
        { "up to the busy timeout", { NOW - 60000, .busy = true }, RESTART_NOW, 0 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct restart_plan plan = plan_restart(&cases[i].view, &restart_limits, NOW);
        if (plan.wait != cases[i].wait || plan.wake_at != cases[i].wake_at)
            fail_msg("%s: wait %d, wake %lld", cases[i].name, plan.wait, (long long)plan.wake_at);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans),
        cmocka_unit_test(replies),
        cmocka_unit_test(restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
