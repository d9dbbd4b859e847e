/* Helpers for libevent's event loop, and the timer that all of Baton uses. */
#ifndef BATON_BASE_LOOP_H
#define BATON_BASE_LOOP_H

#include <stdbool.h>
#include <stdint.h>

struct event;
struct event_base;
struct timer;
struct timeval;

struct event_base *loop_new(void);
/* Creates a loop that tells the kernel of changed events only once per turn, which saves most of
 * the system calls of a proxied request. A process that uses it must not keep a copy of a watched
 * descriptor, as dup() or a fork() without exec() does. */
struct event_base *loop_new_batching(void);
void loop_free(struct event_base *loop);
void loop_run_once(struct event_base *loop);
/* Runs the loop until *done is true. This is for commands and for libbaton's blocking calls. Never
 * call it from a callback. */
void loop_run_until(struct event_base *loop, const bool *done);
/* Runs the loop for that long. Like loop_run_until(), it must not be called from a callback. */
void loop_run_for(struct event_base *loop, int64_t ms);
/* Calls event_add(), and retries while that fails for lack of memory. */
void loop_add(struct event *event, const struct timeval *timeout);
void set_flag(void *flag); /* This callback sets the bool at `flag` to true. */

/* Creates a one-shot timer. The callback may set the timer again or free it. */
struct timer *timer_new(struct event_base *loop, void (*fire)(void *arg), void *arg);
/* timer_after() and timer_at() replace any earlier setting. A delay of 0 fires on the loop's next
 * turn. */
void timer_after(struct timer *timer, int64_t delay_ms);
/* Fires in the loop's current turn, after the running callback and before any new I/O. A callback
 * that always sets its own timer this way would starve the loop. */
void timer_in_this_turn(struct timer *timer);
/* `at_ms` is a clock_now() time, and 0 cancels the timer. */
void timer_at(struct timer *timer, int64_t at_ms);
/* Like timer_at(), but never postpones a timer that is due sooner. An `at_ms` of 0 does nothing. */
void timer_by(struct timer *timer, int64_t at_ms);
void timer_cancel(struct timer *timer);
void timer_free(struct timer *timer); /* accepts NULL */

#endif
