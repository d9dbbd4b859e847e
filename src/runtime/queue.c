#include "runtime/queue.h"

#include <sys/queue.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/map.h"

#define FIRST_BACK_OFF 50
#define LONGEST_BACK_OFF (5 * SECOND) /* before jitter */
#define KEYS_PER_TURN 256             /* after this many keys, the loop serves its sockets */

struct entry {
    struct queue *queue;
    TAILQ_ENTRY(entry) link;
    struct timer *timer;
    int64_t back_off_ms;
    bool waiting, working, has_worker, backing_off, again, again_first;
    char key[];
};

struct queue {
    struct event_base *loop;
    struct map entries;
    TAILQ_HEAD(, entry) line;
    size_t workers, waiting, working;
    struct timer *dispatcher;
    void (*work)(const char *key, void *arg);
    void *arg;
};

static void wake_dispatcher(struct queue *queue)
{
    if (queue->waiting && queue->working < queue->workers)
        timer_by(queue->dispatcher, clock_now());
}

static void leave_line(struct entry *entry)
{
    TAILQ_REMOVE(&entry->queue->line, entry, link);
    entry->waiting = false;
    entry->queue->waiting--;
}

static void dispatch(void *arg)
{
    struct queue *queue = arg;
    for (int i = 0; i < KEYS_PER_TURN && queue->waiting && queue->working < queue->workers; i++) {
        struct entry *entry = TAILQ_FIRST(&queue->line);
        leave_line(entry);
        entry->working = entry->has_worker = true;
        queue->working++;
        queue->work(entry->key, queue->arg);
    }
    wake_dispatcher(queue);
}

static void join_line(struct entry *entry, bool first)
{
    struct queue *queue = entry->queue;
    if (entry->waiting && !first)
        return;
    if (entry->waiting)
        leave_line(entry);
    if (first)
        TAILQ_INSERT_HEAD(&queue->line, entry, link);
    else
        TAILQ_INSERT_TAIL(&queue->line, entry, link);
    entry->waiting = true;
    entry->backing_off = entry->again = entry->again_first = false;
    queue->waiting++;
    timer_free(take(&entry->timer));
    wake_dispatcher(queue);
}

static void on_due(void *arg)
{
    join_line(arg, false);
}

static void sleep_until(struct entry *entry, int64_t at)
{
    entry->timer = timer_new(entry->queue->loop, on_due, entry);
    timer_at(entry->timer, at);
}

struct queue *queue_new(struct event_base *loop, size_t workers,
                        void (*work)(const char *key, void *arg), void *arg)
{
    struct queue *queue = NEW(struct queue);
    *queue = (struct queue){ .loop = loop, .workers = workers, .work = work, .arg = arg };
    queue->dispatcher = timer_new(loop, dispatch, queue);
    TAILQ_INIT(&queue->line);
    return queue;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    MAP_FOREACH (struct entry *, entry, &queue->entries) {
        timer_free(entry->timer);
        free(entry);
    }
    map_free(&queue->entries);
    timer_free(queue->dispatcher);
    free(queue);
}

static void add(struct queue *queue, const char *key, bool first)
{
    struct entry *entry = map_get(&queue->entries, key);
    if (!entry) {
        size_t size = strlen(key) + 1;
        entry = xcalloc(1, sizeof *entry + size);
        entry->queue = queue;
        memcpy(entry->key, key, size);
        map_put(&queue->entries, entry->key, entry);
    }
    if (entry->working) {
        entry->again = true;
        entry->again_first |= first;
    } else if (first || !entry->backing_off) {
        join_line(entry, first);
    }
}

void queue_add(struct queue *queue, const char *key)
{
    add(queue, key, false);
}

void queue_add_first(struct queue *queue, const char *key)
{
    add(queue, key, true);
}

void queue_release_worker(struct queue *queue, const char *key)
{
    struct entry *entry = map_get(&queue->entries, key);
    queue->working -= entry->has_worker;
    entry->has_worker = false;
    wake_dispatcher(queue);
}

static struct entry *finish(struct queue *queue, const char *key)
{
    struct entry *entry = map_get(&queue->entries, key);
    queue_release_worker(queue, key);
    entry->working = false;
    return entry;
}

void queue_done(struct queue *queue, const char *key, int64_t wake_at)
{
    struct entry *entry = finish(queue, key);
    entry->back_off_ms = 0;
    if (entry->again)
        join_line(entry, entry->again_first);
    else if (wake_at)
        sleep_until(entry, wake_at);
    else
        free(map_remove(&queue->entries, key));
}

void queue_continue(struct queue *queue, const char *key)
{
    join_line(finish(queue, key), true);
}

void queue_retry(struct queue *queue, const char *key)
{
    struct entry *entry = finish(queue, key);
    entry->back_off_ms = backoff_next(entry->back_off_ms, FIRST_BACK_OFF, LONGEST_BACK_OFF);
    entry->backing_off = true;
    sleep_until(entry, clock_now() + jitter(entry->back_off_ms));
}
