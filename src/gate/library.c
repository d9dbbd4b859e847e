/* Implements baton/gate.h. One thread owns the gate client and its loop. Callers record their work
 * under a mutex, and wait for that thread.
 *
 * When memory runs out, the thread fails the waiting calls and retries the allocation until it
 * succeeds, so nothing is left half built. Code that runs on a caller's thread, or holds the mutex,
 * must use only allocations that can report failure. */
#include "baton/gate.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "gate/client.h"
#include "gate/library_options.h"

#define NO_MEMORY "out of memory"
#define SHORTAGE_PAUSE_NS 2000000L
#define CLOSE_MAX_FAILURES 500 /* how many failed allocations baton_gate_close() waits through */

/* A call that waits for the gate's thread. It lives on the caller's stack. */
struct waiter {
    LIST_ENTRY(waiter) link;
    bool taken_up;     /* the gate client has been told about the key */
    unsigned failures; /* the gate client's count of failures at that time */
    char *error;
    int result;
    bool finished;
};

/* The work under one key. Callers allocate it, and only the gate's thread frees it. */
struct work {
    const char *key; /* first, for compare_keys() */
    unsigned under_way;
    bool unfinished, changed;
    struct work *next_changed;
};

struct baton_gate {
    struct library_options options;
    pthread_t thread;
    int wakeup_fd; /* an eventfd that wakes the thread; -1 without OLM */

    /* Protects the fields down to the next blank line, and every struct waiter and struct work. */
    pthread_mutex_t mutex;
    pthread_cond_t progress;
    void *work; /* a tsearch() tree of struct work */
    struct work *changed;
    LIST_HEAD(, waiter) waiters;
    unsigned shortages;
    bool closing, ended;
    bool abandoned; /* no caller is left, so the thread frees the gate */

    /* Only the gate's thread uses these fields. */
    struct event_base *loop;
    struct event *ring;
    struct kube *kube;
    struct events *events;
    struct gate_client *gate_client;
    bool close_taken_up, closed;
    unsigned failures_at_close;
};

static int refuse(char *error, const char *message)
{
    if (error)
        text_copy(error, BATON_ERROR_SIZE, message);
    return -1;
}

static void gate_free(struct baton_gate *gate)
{
    if (gate->wakeup_fd >= 0)
        close(gate->wakeup_fd);
    tdestroy(gate->work, free);
    library_options_free(&gate->options);
    pthread_cond_destroy(&gate->progress);
    pthread_mutex_destroy(&gate->mutex);
    free(gate);
}

/* The functions in this section need the mutex to be held. */

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct work *find_work(struct baton_gate *gate, const char *key)
{
    struct work **found = tfind((const void *)&key, &gate->work, compare_keys);
    return found ? *found : NULL;
}

/* Returns NULL if memory has run out. */
static struct work *ensure_work(struct baton_gate *gate, const char *key)
{
    struct work *work = find_work(gate, key);
    if (work || !(work = calloc(1, sizeof *work + strlen(key) + 1)))
        return work;
    work->key = memcpy(work + 1, key, strlen(key) + 1);
    if (tsearch(work, &gate->work, compare_keys))
        return work;
    free(work);
    return NULL;
}

static void note_change(struct baton_gate *gate, struct work *work)
{
    if (!work->changed) {
        work->changed = true;
        work->next_changed = gate->changed;
        gate->changed = work;
    }
    eventfd_write(gate->wakeup_fd, 1);
}

/* `failure` is NULL for success. */
static void finish(struct baton_gate *gate, struct waiter *waiter, const char *failure)
{
    LIST_REMOVE(waiter, link);
    waiter->result = failure ? refuse(waiter->error, failure) : 0;
    waiter->finished = true;
    pthread_cond_broadcast(&gate->progress);
}

/* The gate's thread points into the caller's stack, so thread cancellation is disabled during the
 * wait. */
static void wait_for_thread(struct baton_gate *gate)
{
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_cond_wait(&gate->progress, &gate->mutex);
    pthread_setcancelstate(cancellable, NULL);
}

static int await_answer(struct baton_gate *gate, char *error)
{
    struct waiter waiter = { 0 };
    waiter.error = error;
    LIST_INSERT_HEAD(&gate->waiters, &waiter, link);
    while (!waiter.finished)
        wait_for_thread(gate);
    return waiter.result; /* NOLINT(clang-analyzer-core.StackAddressEscape): finish() unlinks it */
}

/* The functions in this section run on the gate's thread. */

static void finish_all(struct baton_gate *gate, const char *failure)
{
    pthread_mutex_lock(&gate->mutex);
    while (!LIST_EMPTY(&gate->waiters))
        finish(gate, LIST_FIRST(&gate->waiters), failure);
    pthread_mutex_unlock(&gate->mutex);
}

static void on_shortage(void *arg)
{
    struct baton_gate *gate = arg;
    finish_all(gate, NO_MEMORY);
    pthread_mutex_lock(&gate->mutex);
    gate->shortages++;
    pthread_cond_broadcast(&gate->progress);
    pthread_mutex_unlock(&gate->mutex);
    nanosleep(&(struct timespec){ .tv_nsec = SHORTAGE_PAUSE_NS }, NULL);
}

static void review(void *arg)
{
    struct baton_gate *gate = arg;
    const struct gate_client *gate_client = gate->gate_client;
    pthread_mutex_lock(&gate->mutex);
    for (struct waiter *waiter = LIST_FIRST(&gate->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (waiter->taken_up && gate_client_is_closed(gate_client))
            finish(gate, waiter, NULL);
        else if (waiter->taken_up && waiter->failures != gate_client_failures(gate_client))
            finish(gate, waiter, or_empty(gate_client_problem(gate_client)));
    }
    pthread_mutex_unlock(&gate->mutex);
    gate->closed |= gate->close_taken_up &&
                    (gate_client_busy_count(gate_client) || gate_client_is_synced(gate_client) ||
                     gate_client_failures(gate_client) != gate->failures_at_close);
}

static void on_wakeup(evutil_socket_t fd, short what UNUSED, void *arg)
{
    struct baton_gate *gate = arg;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    pthread_mutex_lock(&gate->mutex);
    for (struct work *work; (work = gate->changed);) {
        bool busy = work->under_way || work->unfinished;
        gate->changed = work->next_changed;
        work->changed = false;
        if (!busy)
            tdelete(work, &gate->work, compare_keys);
        pthread_mutex_unlock(&gate->mutex);
        gate_client_set(gate->gate_client, work->key, busy);
        if (!busy)
            free(work);
        pthread_mutex_lock(&gate->mutex);
    }
    unsigned failures = gate_client_failures(gate->gate_client);
    struct waiter *waiter;
    LIST_FOREACH (waiter, &gate->waiters, link) {
        waiter->failures = waiter->taken_up ? waiter->failures : failures;
        waiter->taken_up = true;
    }
    gate->failures_at_close = gate->close_taken_up ? gate->failures_at_close : failures;
    gate->close_taken_up = gate->closing;
    pthread_mutex_unlock(&gate->mutex);
    review(gate);
}

static int start(struct baton_gate *gate, struct error *err)
{
    if (gate_options_check(&gate->options.gate, err) < 0)
        return -1;
    gate->loop = loop_new();
    if (!(gate->kube = kube_open(gate->loop, &gate->options.kube, err)))
        return -1;
    gate->ring =
        must(event_new(gate->loop, gate->wakeup_fd, EV_READ | EV_PERSIST, on_wakeup, gate));
    loop_add(gate->ring, NULL);
    gate->events = events_new(gate->kube, "baton-gate");
    gate->gate_client =
        gate_client_new(gate->kube, gate->events, &gate->options.gate, review, gate);
    return 0;
}

static void *serve(void *arg)
{
    struct baton_gate *gate = arg;
    struct error err;
    on_out_of_memory(on_shortage, gate);
    json_guard_allocations();
    bool started = start(gate, &err) == 0;
    finish_all(gate, started ? NULL : err.message);
    if (started) {
        loop_run_until(gate->loop, &gate->closed);
        gate_client_free(gate->gate_client);
        events_flush(gate->events);
        events_free(gate->events);
        event_free(gate->ring);
    }
    kube_close(gate->kube);
    loop_free(gate->loop);
    on_out_of_memory(NULL, NULL);

    pthread_mutex_lock(&gate->mutex);
    bool abandoned = gate->abandoned;
    gate->ended = true;
    pthread_cond_broadcast(&gate->progress);
    pthread_mutex_unlock(&gate->mutex);
    if (abandoned)
        gate_free(gate);
    return NULL;
}

/* The functions in this section run on a caller's thread. */

static int refuse_for(char *error, const char *what, int cause)
{
    char message[BATON_ERROR_SIZE];
    snprintf(message, sizeof message, "%s: %s", what, strerror(cause));
    return refuse(error, message);
}

/* Starts the gate's thread. Frees the gate on failure. */
static int launch(struct baton_gate *gate, char *error)
{
    /* The new thread blocks all signals. It must not receive the host's signals, nor cause a
     * SIGPIPE in the host. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_mutex_lock(&gate->mutex);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    gate->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int cause = gate->wakeup_fd < 0 ? errno : pthread_create(&gate->thread, NULL, serve, gate);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    int result =
        cause ? refuse_for(error, "cannot start a thread", cause) : await_answer(gate, error);
    pthread_mutex_unlock(&gate->mutex);
    if (cause)
        gate_free(gate);
    else if (result < 0)
        baton_gate_close(gate);
    return result;
}

struct baton_gate *baton_gate_open(const char *const *options, char error[BATON_ERROR_SIZE])
{
    char problem[BATON_ERROR_SIZE];
    struct baton_gate *gate = calloc(1, sizeof *gate);
    if (!gate) {
        refuse(error, NO_MEMORY);
        return NULL;
    }
    gate->wakeup_fd = -1;
    pthread_mutex_init(&gate->mutex, NULL);
    pthread_cond_init(&gate->progress, NULL);
    if (library_options_read(&gate->options, options, problem, sizeof problem) < 0) {
        refuse(error, problem);
        gate_free(gate);
        return NULL;
    }
    return !gate_condition(&gate->options.gate) || launch(gate, error) == 0 ? gate : NULL;
}

int baton_gate_begin(struct baton_gate *gate, const char *key, char error[BATON_ERROR_SIZE])
{
    if (gate->wakeup_fd < 0)
        return 0;
    pthread_mutex_lock(&gate->mutex);
    struct work *work = ensure_work(gate, or_empty(key));
    int result = work ? 0 : refuse(error, NO_MEMORY);
    if (work) {
        work->under_way++;
        note_change(gate, work);
        result = await_answer(gate, error);
    }
    /* Look the work up again: a surplus baton_gate_end() may have caused it to be freed during the
     * wait. */
    if (work && result < 0 && (work = find_work(gate, or_empty(key))) && work->under_way) {
        work->under_way--;
        note_change(gate, work);
    }
    pthread_mutex_unlock(&gate->mutex);
    return result;
}

static void settle(struct baton_gate *gate, const char *key, bool ends, bool unfinished)
{
    if (gate->wakeup_fd < 0)
        return;
    pthread_mutex_lock(&gate->mutex);
    struct work *work = (unfinished ? ensure_work : find_work)(gate, or_empty(key));
    if (work) {
        work->under_way -= ends && work->under_way;
        work->unfinished = unfinished;
        note_change(gate, work);
    }
    pthread_mutex_unlock(&gate->mutex);
}

void baton_gate_end(struct baton_gate *gate, const char *key, enum baton_gate_outcome outcome)
{
    settle(gate, key, true, outcome != BATON_GATE_DONE);
}

void baton_gate_forget(struct baton_gate *gate, const char *key)
{
    settle(gate, key, false, false);
}

/* Returns false if memory stays short. The thread is then left to end by itself. */
static bool stop_thread(struct baton_gate *gate)
{
    pthread_t thread = gate->thread;
    pthread_mutex_lock(&gate->mutex);
    gate->closing = true;
    gate->shortages = 0;
    eventfd_write(gate->wakeup_fd, 1);
    while (!gate->ended && gate->shortages < CLOSE_MAX_FAILURES)
        wait_for_thread(gate);
    bool ended = gate->ended;
    gate->abandoned = !ended;
    pthread_mutex_unlock(&gate->mutex);
    if (ended)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return ended;
}

void baton_gate_close(struct baton_gate *gate)
{
    if (gate && (gate->wakeup_fd < 0 || stop_thread(gate)))
        gate_free(gate);
}
