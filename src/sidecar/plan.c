#include "sidecar/plan.h"

#include "base/duration.h"
#include "base/text.h"

static struct move_plan step(enum move_step which, const char *heir)
{
    return (struct move_plan){ .step = which, .heir = heir };
}

static struct move_plan wait_for(enum move_wait wait, struct move_state state, int64_t wake_at)
{
    return (struct move_plan){ .wait = wait, .state = state, .wake_at = wake_at };
}

static struct move_plan plan_unlabelled(const struct move_view *view,
                                        const struct move_limits *limits, int64_t now)
{
    int64_t patient_until = view->unlabelled_at + limits->patience;
    bool overdue = now >= patient_until;
    /* Whoever saw the label dropped puts the same one back, so it cannot drift to another owner. */
    if (view->last_owner) {
        if (same(view->last_owner, view->me) || !view->last_owner_alive || overdue)
            return step(MOVE_LABEL, view->last_owner);
        return (struct move_plan){ .wake_at = patient_until };
    }
    if (!view->watched)
        return step(MOVE_NONE, NULL);
    if (same(view->guardian, view->me) && !view->guardian_closed)
        return step(MOVE_LABEL, view->me);
    if (!same(view->marks.desired, view->me))
        return step(MOVE_NONE, NULL);
    if (!view->guardian_alive || overdue)
        return step(MOVE_LABEL, view->me);
    return (struct move_plan){ .wake_at = patient_until };
}

static struct move_plan plan_release(const struct move_view *view, const struct move_limits *limits,
                                     int64_t now)
{
    struct move_state open = { .began = view->state.began ? view->state.began : now };
    if (view->terminating)
        return wait_for(WAIT_TERMINATING, open, 0);

    /* Also once the fence has closed: the last write in flight may be what made it busy. */
    bool busy = view->busy || view->tunnels;
    int64_t busy_until = open.began + limits->busy_timeout;
    if (busy && now < busy_until)
        return wait_for(view->busy ? WAIT_BUSY : WAIT_TUNNEL, open, busy_until);

    if (view->blocked) {
        struct move_plan plan = wait_for(WAIT_BLOCKED, open, 0);
        plan.step = MOVE_REHEARSE;
        plan.heir = view->marks.desired;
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
        plan.heir = view->marks.desired;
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

static struct move_plan plan_protocol(const struct move_view *view,
                                      const struct move_limits *limits, int64_t now)
{
    const struct marks *marks = &view->marks;
    /* A follower has no desire of its own: it goes where its leader goes. */
    const char *desired = view->follower ? NULL : marks->desired;
    switch (baton_next_step(view->me, marks->owner, desired, marks->claim, view->desired_alive)) {
    case BATON_STEP_CLAIM:
        return step(view->watched ? MOVE_CLAIM : MOVE_NONE, NULL);
    case BATON_STEP_WITHDRAW:
        return step(MOVE_WITHDRAW, NULL);
    case BATON_STEP_TAKE:
        return step(view->watched ? MOVE_LABEL : MOVE_NONE, view->me);
    case BATON_STEP_HAND_OFF: {
        struct move_plan plan = plan_release(view, limits, now);
        /* One that stays until it is gone must not go unreconciled meanwhile. */
        return plan.wait == WAIT_TERMINATING && view->missed ? step(MOVE_NUDGE, NULL) : plan;
    }
    case BATON_STEP_NONE:
        break;
    }
    if (same(marks->owner, view->me))
        return step(view->missed ? MOVE_NUDGE : MOVE_NONE, NULL);
    if (same(desired, view->me) && !view->watched && !view->reconnecting)
        return step(MOVE_WITHDRAW, NULL);
    if (same(desired, view->me) && view->watched && !view->owner_alive)
        return plan_takeover(view, now);
    return step(MOVE_NONE, NULL);
}

struct move_plan plan_move(const struct move_view *view, const struct move_limits *limits,
                           int64_t now)
{
    /* Once the version has moved, the doubtful patch has either landed or never can. */
    bool in_doubt = view->living && view->state.doubt_version == view->version;
    if (in_doubt || view->stale) {
        struct move_plan plan = { .state = view->state };
        plan.wants_owners_lease = in_doubt && !same(view->marks.owner, view->me);
        if (in_doubt && now < view->state.doubt_until) {
            plan.wait = WAIT_UNKNOWN_WRITE;
            plan.wake_at = view->state.doubt_until;
        } else {
            plan.step = MOVE_REFRESH;
        }
        return plan;
    }
    if (!view->living || !view->active)
        return step(MOVE_NONE, NULL);

    bool mine = same(view->marks.owner, view->me);
    if (view->follower && !mine && same(view->guardian, view->me) && !view->guardian_closed)
        return view->orphan ? plan_takeover(view, now) : step(MOVE_LABEL, view->me);
    if (!view->follower && is_empty(view->marks.owner) && !view->share_unowned)
        return plan_unlabelled(view, limits, now);
    return plan_protocol(view, limits, now);
}
