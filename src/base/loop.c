#include "base/loop.h"

#include <errno.h>

#include <event2/event.h>

#include "base/clock.h"
#include "base/mem.h"

struct timer {
    struct event *event;
    int64_t due_ms; /* This is 0 while the timer is not set. */
    void (*fire)(void *arg);
    void *arg;
};

static struct event_base *loop_with(int flags)
{
    struct event_config *config = must(event_config_new());
    /* With libevent's coarse or cached time, a timer could fire before clock_now() reaches its due
     * time. */
    event_config_set_flag(config,
                          EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME | flags);
    struct event_base *loop = must(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}

struct event_base *loop_new(void)
{
    return loop_with(0);
}

struct event_base *loop_new_batching(void)
{
    return loop_with(EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
}

void loop_free(struct event_base *loop)
{
    if (loop)
        event_base_free(loop);
}

void loop_run_once(struct event_base *loop)
{
    if (event_base_loop(loop, EVLOOP_ONCE) != 0)
        abort(); /* No event is registered, so the caller would spin for ever. */
}

void loop_run_until(struct event_base *loop, const bool *done)
{
    while (!*done)
        loop_run_once(loop);
}

void loop_add(struct event *event, const struct timeval *timeout)
{
    for (errno = 0; event_add(event, timeout) < 0 && errno == ENOMEM; errno = 0)
        out_of_memory();
}

void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct timer *timer = arg;
    timer->due_ms = 0;
    timer->fire(timer->arg);
}

struct timer *timer_new(struct event_base *loop, void (*fire)(void *arg), void *arg)
{
    struct timer *timer = NEW(struct timer);
    *timer = (struct timer){ must(evtimer_new(loop, on_timer, timer)), 0, fire, arg };
    return timer;
}

void timer_after(struct timer *timer, int64_t delay_ms)
{
    delay_ms = MAX(delay_ms, 0);
    struct timeval delay = { delay_ms / SECOND, delay_ms % SECOND * 1000 };
    timer->due_ms = clock_now() + delay_ms;
    loop_add(timer->event, &delay);
}

void timer_in_this_turn(struct timer *timer)
{
    timer_cancel(timer);
    timer->due_ms = clock_now();
    event_active(timer->event, EV_TIMEOUT, 0);
}

void timer_at(struct timer *timer, int64_t at_ms)
{
    if (at_ms)
        timer_after(timer, at_ms - clock_now());
    else
        timer_cancel(timer);
}

void timer_by(struct timer *timer, int64_t at_ms)
{
    if (earlier(timer->due_ms, at_ms) != timer->due_ms)
        timer_at(timer, at_ms);
}

void timer_cancel(struct timer *timer)
{
    timer->due_ms = 0;
    evtimer_del(timer->event);
}

void timer_free(struct timer *timer)
{
    if (timer)
        event_free(timer->event);
    free(timer);
}

void loop_run_for(struct event_base *loop, int64_t ms)
{
    bool done = false;
    struct timer *timer = timer_new(loop, set_flag, &done);
    timer_after(timer, ms);
    loop_run_until(loop, &done);
    timer_free(timer);
}
