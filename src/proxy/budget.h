/* Bounds the memory that all streamed replies of a proxy hold together. One reply is bounded by
 * back-pressure, but each may still hold an item of some megabytes, and there can be thousands.
 *
 * Over the budget, only one reply at a time goes on reading, so that its item is completed and
 * sent. A reply whose reader has stalled is closed. Its client then starts again, as after any
 * broken connection. */
#ifndef BATON_PROXY_BUDGET_H
#define BATON_PROXY_BUDGET_H

#include "base/vec.h"

struct event_base;

/* One streamed reply. The caller sets the first three fields, and zeroes the rest. */
struct budget_share {
    void (*resume)(void *arg);
    void (*close)(void *arg); /* must call budget_leave() */
    void *arg;

    size_t bytes;
    int64_t stalled_since; /* since when its client has had bytes to read; or 0 */
    bool joined, waiting;
};

struct budget *budget_new(struct event_base *loop);
void budget_free(struct budget *budget); /* accepts NULL */

/* Records what a reply holds: `partial` bytes of an item that is not complete, and `unread` bytes
 * for its client. Returns false if the reply must read no more until its `resume` runs. */
bool budget_update(struct budget *budget, struct budget_share *share, size_t partial,
                   size_t unread);
void budget_leave(struct budget *budget, struct budget_share *share);

#endif
