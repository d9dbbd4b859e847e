/* A work queue of keys. A key is queued at most once, and is never worked on twice at the same
 * time. A key that is added while it is being worked on is queued again afterwards. */
#ifndef BATON_RUNTIME_QUEUE_H
#define BATON_RUNTIME_QUEUE_H

#include <stddef.h>
#include <stdint.h>

struct event_base;
struct queue;

/* `work` is called from the loop, for at most `workers` keys at once. Each call must be answered,
 * at once or later, by queue_done() or queue_retry(); the key is valid until then. */
struct queue *queue_new(struct event_base *loop, size_t workers,
                        void (*work)(const char *key, void *arg), void *arg);
void queue_free(struct queue *queue); /* accepts NULL */

/* Adds a key. A key in back-off stays in back-off, because a failing write often causes the very
 * event that adds the key again. */
void queue_add(struct queue *queue, const char *key);
/* Adds a key at the front of the queue, and ends its back-off. */
void queue_add_first(struct queue *queue, const char *key);

/* Frees the worker of a key whose work continues, so that another key can start. */
void queue_release_worker(struct queue *queue, const char *key);
/* Ends the work on a key. `wake_at`, by clock_now(), is when to work on the key again; with 0, the
 * key waits until it is added. */
void queue_done(struct queue *queue, const char *key, int64_t wake_at);
/* Queues the key again at once, for the next step of its work. Its count of failures is kept. */
void queue_continue(struct queue *queue, const char *key);
/* Queues the key again after a back-off of 50 ms, which doubles with each failure in a row, up to
 * about 10 s. */
void queue_retry(struct queue *queue, const char *key);

#endif
