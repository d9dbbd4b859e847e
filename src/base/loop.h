/* The event loop is libevent's; this adds the timer that everything uses. */
#ifndef BATON_BASE_LOOP_H
#define BATON_BASE_LOOP_H

#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct timer;

struct event_base *loop_new(void);
void loop_free(struct event_base *loop);
void loop_run_once(struct event_base *loop);
/* Runs the loop until *done. For commands and the blocking library, never inside a callback. */
void loop_run_until(struct event_base *loop, const bool *done);
void set_flag(void *flag); /* a callback that sets such a bool */

/* A one-shot timer. Its callback may set or free it. */
struct timer *timer_new(struct event_base *loop, void (*fire)(void *arg), void *arg);
/* Both replace any earlier setting. A delay of 0 means "on the loop's next turn". */
void timer_after(struct timer *timer, int64_t delay_ms);
void timer_at(struct timer *timer, int64_t at_ms); /* by clock_now(); 0 cancels */
/* Like timer_at(), but never puts off a setting that is sooner; 0 does nothing. */
void timer_by(struct timer *timer, int64_t at_ms);
void timer_cancel(struct timer *timer);
void timer_free(struct timer *timer); /* accepts NULL */

#endif
