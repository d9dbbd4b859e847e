/* A queue of keys to work on. A key waits in it at most once, and is never worked on twice at the
 * same time: one that is added meanwhile comes round again. */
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

/* A key that is backing off still waits its time: a failing write often causes the very event that
 * would start it again. */
void queue_add(struct queue *queue, const char *key);
/* Ahead of the others, and through any back-off. */
void queue_add_first(struct queue *queue, const char *key);

/* `wake_at`, by clock_now(), is when to work on it again; 0 for not until it is added. */
void queue_done(struct queue *queue, const char *key, int64_t wake_at);
/* Again at once, as the work has another step. Its failures so far still count. */
void queue_continue(struct queue *queue, const char *key);
/* Again after 50 ms, doubling with each failure in a row, up to about 10 s. */
void queue_retry(struct queue *queue, const char *key);

#endif
