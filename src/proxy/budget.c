#include "proxy/budget.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"

#define BUDGET (32 * MIB)
#define MAX_STALL SECOND /* applies only over the budget */
#define REVIEW_INTERVAL 100

struct budget {
    struct vec shares;
    size_t bytes;
    struct budget_share *reading; /* the one that may complete its item over the budget */
    struct timer *review;
};

static void close_stalled(struct budget *budget)
{
    size_t closed = 0;
    for (size_t i = budget->shares.count; i-- > 0;) {
        const struct budget_share *share = budget->shares.items[i];
        if (share->stalled_since && clock_now() >= share->stalled_since + MAX_STALL &&
            share->bytes > BUDGET / KIB) {
            share->close(share->arg);
            closed++;
        }
    }
    if (closed)
        log_warning("closed %zu lists or watches that the operator was not reading, since all "
                    "replies together held more than %zu MiB",
                    closed, BUDGET / MIB);
}

static void review(void *arg)
{
    struct budget *budget = arg;
    if (budget->bytes > BUDGET)
        close_stalled(budget);
    bool over = budget->bytes > BUDGET;
    struct budget_share *largest = NULL;
    size_t unread = 0;
    VEC_FOREACH (struct budget_share *, share, &budget->shares) {
        unread += share->stalled_since ? share->bytes : 0;
        if (share->waiting && !share->stalled_since && (!largest || share->bytes > largest->bytes))
            largest = share;
    }
    /* The next item is completed only if the clients have taken most of the last ones. */
    budget->reading = over && unread <= BUDGET ? largest : NULL;
    VEC_FOREACH (struct budget_share *, share, &budget->shares) {
        if (share->waiting && (!over || share == budget->reading)) {
            share->waiting = false;
            share->resume(share->arg);
        }
    }
    if (over)
        timer_after(budget->review, REVIEW_INTERVAL);
}

bool budget_update(struct budget *budget, struct budget_share *share, size_t partial, size_t unread)
{
    if (!share->joined)
        vec_push(&budget->shares, share);
    share->joined = true;
    budget->bytes += partial + unread - share->bytes;
    share->bytes = partial + unread;
    share->stalled_since = !unread ? 0 : share->stalled_since ? share->stalled_since : clock_now();
    if (share == budget->reading && !partial) {
        budget->reading = NULL;
        timer_after(budget->review, 0);
    }
    if (budget->bytes <= BUDGET)
        return !share->waiting;
    timer_by(budget->review, clock_now() + REVIEW_INTERVAL);
    /* A reply that holds next to nothing adds little, and most watches are like that. */
    share->waiting |= share != budget->reading && share->bytes > BUDGET / KIB;
    return !share->waiting;
}

void budget_leave(struct budget *budget, struct budget_share *share)
{
    if (!share->joined)
        return;
    vec_remove(&budget->shares, share);
    budget->bytes -= share->bytes;
    if (budget->reading == share)
        budget->reading = NULL;
}

struct budget *budget_new(struct event_base *loop)
{
    struct budget *budget = NEW(struct budget);
    budget->review = timer_new(loop, review, budget);
    return budget;
}

void budget_free(struct budget *budget)
{
    if (!budget)
        return;
    timer_free(budget->review);
    vec_free(&budget->shares);
    free(budget);
}
