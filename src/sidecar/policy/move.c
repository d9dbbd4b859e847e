#include "sidecar/policy/move.h"

#include "base/duration.h"
#include "base/text.h"

static struct move_plan step(enum move_step which, const char *new_owner)
{
    return (struct move_plan){ .step = which, .new_owner = new_owner };
}

static struct move_plan wait_for(enum move_wait wait, struct move_state state, int64_t wake_at)
{
    return (struct move_plan){ .wait = wait, .state = state, .wake_at = wake_at };
}

static struct move_plan plan_unlabelled(const struct move_view *view,
                                        const struct move_limits *limits, int64_t now)
{
    int64_t grace_until = view->unlabelled_at + limits->label_grace;
    bool overdue = now >= grace_until;
    /* A sidecar that saw the owner label removed restores the same value, so that the resource
     * cannot drift to another owner. */
    if (view->last_owner) {
        if (same(view->last_owner, view->me) || !view->last_owner_alive || overdue)
            return step(MOVE_LABEL, view->last_owner);
        return (struct move_plan){ .wake_at = grace_until };
    }
    if (!view->watched)
        return step(MOVE_NONE, NULL);
    if (same(view->owner_source, view->me) && !view->owner_source_closed)
        return step(MOVE_LABEL, view->me);
    if (!same(view->marks.desired, view->me))
        return step(MOVE_NONE, NULL);
    if (!view->owner_source_alive || overdue)
        return step(MOVE_LABEL, view->me);
    return (struct move_plan){ .wake_at = grace_until };
}

static struct move_plan plan_release(const struct move_view *view, const struct move_limits *limits,
                                     int64_t now)
{
    struct move_state open = { .began = view->state.began ? view->state.began : now };
    if (view->terminating)
        return wait_for(WAIT_TERMINATING, open, 0);

    /* This check also applies once the fence has closed, because the last write in flight may have
     * made the resource busy. */
    bool busy = view->busy || view->tunnels;
    int64_t busy_until = open.began + limits->busy_timeout;
    if (busy && now < busy_until)
        return wait_for(view->busy ? WAIT_BUSY : WAIT_TUNNEL, open, busy_until);

    /* The fence stays open while no release can be sent. */
    if (view->storage_unknown)
        return wait_for(WAIT_STORAGE_VERSION, open, 0);
    if (view->blocked) {
        struct move_plan plan = wait_for(WAIT_BLOCKED, open, 0);
        plan.step = MOVE_DRY_RUN_RELEASE;
        plan.new_owner = view->marks.desired;
        return plan;
    }

    open.quiet_began = view->state.quiet_began ? view->state.quiet_began : now;
    int64_t deadline = open.quiet_began + limits->quiet_timeout;
    int64_t quiet_at = view->writes
                           ? deadline
                           : MAX(view->last_write_at + limits->quiet_period, view->unsettled_until);
    if (!view->state.closed && now < MIN(quiet_at, deadline))
        return wait_for(WAIT_QUIET, open, MIN(quiet_at, deadline));

    struct move_plan plan = { .state = open, .overdue = busy && !view->state.closed };
    plan.state.closed = true;
    if (view->writes || view->tunnels) {
        plan.wait = WAIT_WRITES;
    } else if (now < view->unsettled_until) {
        plan.wait = WAIT_UNKNOWN_WRITE;
        plan.wake_at = view->unsettled_until;
    } else {
        plan.step = MOVE_RELEASE;
        plan.new_owner = view->marks.desired;
    }
    return plan;
}

static struct move_plan plan_takeover(const struct move_view *view, int64_t now)
{
    struct move_state state = { .began = view->state.began ? view->state.began : now };
    struct move_plan plan = view->holds_owners_lease ? step(MOVE_TAKE_OVER, view->me)
                                                     : wait_for(WAIT_TAKEOVER, state, 0);
    plan.wants_owners_lease = true;
    return plan;
}

/* An operator process that was shown DELETED for a resource is restarted before the resource
 * returns. */
static struct move_plan plan_await_restart(const struct move_view *view, int64_t now)
{
    struct move_state state = { .began = view->state.began ? view->state.began : now };
    struct move_plan plan = wait_for(WAIT_RESTART, state, 0);
    char claimant[BATON_OWNER_ID_SIZE];
    if (baton_claimant(view->marks.claim, claimant) && same(claimant, view->me))
        plan.step = MOVE_WITHDRAW;
    plan.wants_restart = true;
    return plan;
}

static struct move_plan plan_owned(const struct move_view *view)
{
    if (view->needs_restart)
        return (struct move_plan){ .wants_restart = true };
    if (view->withheld)
        return step(MOVE_NUDGE, NULL);
    struct move_plan plan = step(view->needs_wake ? view->wake_step : MOVE_NONE, NULL);
    plan.wants_restart = view->needs_wake && view->wake_step == MOVE_NONE;
    return plan;
}

static struct move_plan plan_protocol(const struct move_view *view,
                                      const struct move_limits *limits, int64_t now)
{
    const struct ownership_keys *marks = &view->marks;
    /* A dependent that has a parent ignores its own desired owner, and moves with the parent. */
    const char *desired = view->dependent && !view->orphan ? NULL : marks->desired;
    bool mine = same(marks->owner, view->me), wanted = !mine && same(desired, view->me);
    if (view->needs_restart && (wanted || view->inherited))
        return plan_await_restart(view, now);
    if (view->inherited && view->watched)
        return plan_takeover(view, now);

    switch (baton_next_step(view->me, marks->owner, desired, marks->claim, view->desired_alive)) {
    case BATON_STEP_CLAIM:
        return step(view->watched ? MOVE_CLAIM : MOVE_NONE, NULL);
    case BATON_STEP_WITHDRAW:
        return step(MOVE_WITHDRAW, NULL);
    case BATON_STEP_TAKE:
        return step(view->watched ? MOVE_LABEL : MOVE_NONE, view->me);
    case BATON_STEP_HAND_OFF: {
        struct move_plan plan = plan_release(view, limits, now), owned = plan_owned(view);
        /* A terminating resource stays with this owner until it is gone, and must still be
         * reconciled. */
        return plan.wait == WAIT_TERMINATING && (owned.step || owned.wants_restart) ? owned : plan;
    }
    case BATON_STEP_NONE:
        break;
    }
    if (mine || (is_empty(marks->owner) && view->share_unowned && !wanted))
        return plan_owned(view);
    if (wanted && !view->watched && !view->reconnecting)
        return step(MOVE_WITHDRAW, NULL);
    if (wanted && view->watched && !view->owner_alive)
        return plan_takeover(view, now);
    return step(MOVE_NONE, NULL);
}

static struct move_plan plan_step(const struct move_view *view, const struct move_limits *limits,
                                  int64_t now)
{
    /* Once the resourceVersion has changed, an unconfirmed patch has either been stored or never
     * can be. */
    bool unconfirmed = view->living && view->state.unconfirmed_version == view->version;
    if (unconfirmed || view->stale) {
        struct move_plan plan = { .state = view->state };
        plan.wants_owners_lease = unconfirmed && !same(view->marks.owner, view->me);
        if (unconfirmed && now < view->state.unconfirmed_until) {
            plan.wait = WAIT_UNKNOWN_WRITE;
            plan.wake_at = view->state.unconfirmed_until;
        } else {
            plan.step = MOVE_REFRESH;
        }
        return plan;
    }
    bool mine = same(view->marks.owner, view->me);
    if (!view->living || view->removing)
        return step(MOVE_NONE, NULL);
    /* A standby's operator may become the leader, so it too is restarted if it was shown
     * DELETED. */
    if (!view->active)
        return (struct move_plan){ .wants_restart = mine && view->needs_restart };

    if ((!view->dependent || view->orphan) && is_empty(view->marks.owner) && !view->share_unowned)
        return plan_unlabelled(view, limits, now);
    if (view->dependent && !mine && same(view->owner_source, view->me) &&
        !view->owner_source_closed)
        /* An orphan needs a takeover, because no parent's move has waited for its owner's last
         * writes. */
        return view->orphan ? plan_takeover(view, now) : step(MOVE_LABEL, view->me);
    return plan_protocol(view, limits, now);
}

struct move_plan plan_move(const struct move_view *view, const struct move_limits *limits,
                           int64_t now)
{
    struct move_plan plan = plan_step(view, limits, now);
    if (view->storage_unknown && plan.step != MOVE_NONE && plan.step != MOVE_REFRESH) {
        plan.step = MOVE_NONE;
        plan.new_owner = NULL;
        plan.wait = WAIT_STORAGE_VERSION;
    }
    return plan;
}

enum move_outcome move_on_reply(const struct move_reply *reply, struct move_progress *move,
                                int64_t *stale_below)
{
    int64_t next = reply->sent_version + 1;
    /* A conflict usually means that a newer resourceVersion exists, but a second conflict at the
     * same version counts as a failure. */
    if (reply->conflict && move->conflict_below != next) {
        move->conflict_below = next;
        *stale_below = MAX(*stale_below, next);
        return OUTCOME_LOOK_AGAIN;
    }
    if (reply->new_version && reply->step == MOVE_DRY_RUN_RELEASE)
        return OUTCOME_LOOK_AGAIN;
    if (reply->new_version && reply->new_version != reply->sent_version) {
        /* The entry is marked stale, so that if the store cannot use the reply, the fence stays as
         * it is until a GET. */
        *stale_below = MAX(*stale_below, next);
        if (move->patched_to != reply->sent_version)
            move->patched_from = reply->sent_version;
        move->patched_to = reply->step == MOVE_WAKE ? 0 : reply->new_version;
        return OUTCOME_PROGRESS;
    }
    if (reply->may_be_stored_until &&
        (reply->step == MOVE_RELEASE || reply->step == MOVE_TAKE_OVER)) {
        move->state.unconfirmed_version = reply->sent_version;
        move->state.unconfirmed_until = reply->may_be_stored_until;
    } else {
        move->state.closed = false;
    }
    return OUTCOME_FAILURE;
}

void move_on_refresh(struct move_state *state, int64_t now)
{
    if (now >= state->unconfirmed_until)
        state->unconfirmed_version = 0;
}
