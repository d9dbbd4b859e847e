/* baton/gate.h. One thread owns the keeper and its loop; callers hand it errands and wait. */
#include "baton/gate.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/loop.h"
#include "base/map.h"
#include "base/text.h"
#include "runtime/keeper.h"

enum errand_type { ERRAND_BEGIN, ERRAND_DONE, ERRAND_RETRY, ERRAND_FORGET, ERRAND_CLOSE };

/* On its caller's stack. */
struct errand {
    enum errand_type type;
    const char *key;
    unsigned failures; /* the keeper's count when it began */
    int result;
    struct error err;
    bool finished;
};

struct work {
    unsigned under_way;
    bool unfinished;
    char key[];
};

struct baton_gate {
    pthread_t thread;
    int doorbell;

    pthread_mutex_t mutex; /* for the inbox, and each errand's `finished` */
    pthread_cond_t finished;
    struct vec inbox;

    /* The thread's. The keeper is NULL without OLM. */
    struct event_base *loop;
    struct event *ring;
    struct kube *kube;
    struct events *events;
    struct keeper *keeper;
    struct map work;
    struct vec waiting;
    bool closed;
};

static void finish(struct baton_gate *gate, struct errand *errand, int result)
{
    pthread_mutex_lock(&gate->mutex);
    errand->result = result;
    errand->finished = true;
    pthread_cond_broadcast(&gate->finished);
    pthread_mutex_unlock(&gate->mutex);
}

static void account(struct baton_gate *gate, const char *key, enum errand_type type,
                    bool never_began)
{
    struct work *work = map_get(&gate->work, key);
    if (!work) {
        work = xcalloc(1, sizeof *work + strlen(key) + 1);
        stpcpy(work->key, key);
        map_put(&gate->work, work->key, work);
    }
    if (type == ERRAND_BEGIN)
        work->under_way++;
    else if (type != ERRAND_FORGET && work->under_way)
        work->under_way--;
    if (type != ERRAND_BEGIN && !never_began)
        work->unfinished = type == ERRAND_RETRY;
    bool busy = work->under_way || work->unfinished;
    keeper_set(gate->keeper, key, busy);
    if (!busy)
        free(map_remove(&gate->work, key));
}

/* False if it has to wait on. */
static bool conclude(struct baton_gate *gate, struct errand *errand)
{
    bool failed = keeper_failures(gate->keeper) != errand->failures;
    if (errand->type == ERRAND_CLOSE) {
        gate->closed = failed || gate->work.count || keeper_at_rest(gate->keeper);
        if (gate->closed)
            finish(gate, errand, 0);
        return gate->closed;
    }
    if (keeper_shut(gate->keeper)) {
        finish(gate, errand, 0);
        return true;
    }
    if (failed) {
        error_set(&errand->err, "%s", or_empty(keeper_problem(gate->keeper)));
        account(gate, errand->key, ERRAND_DONE, true);
        finish(gate, errand, -1);
    }
    return failed;
}

static void review(void *arg)
{
    struct baton_gate *gate = arg;
    AUTO(vec_free) struct vec waiting = gate->waiting;
    gate->waiting = (struct vec){ 0 };
    VEC_FOREACH (struct errand *, errand, &waiting)
        if (!conclude(gate, errand))
            vec_push(&gate->waiting, errand);
}

static void on_ring(evutil_socket_t fd, short what UNUSED, void *arg)
{
    struct baton_gate *gate = arg;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    pthread_mutex_lock(&gate->mutex);
    AUTO(vec_free) struct vec inbox = gate->inbox;
    gate->inbox = (struct vec){ 0 };
    pthread_mutex_unlock(&gate->mutex);

    VEC_FOREACH (struct errand *, errand, &inbox) {
        errand->failures = keeper_failures(gate->keeper);
        if (errand->type != ERRAND_CLOSE)
            account(gate, errand->key, errand->type, false);
        if (errand->type == ERRAND_BEGIN || errand->type == ERRAND_CLOSE)
            vec_push(&gate->waiting, errand);
        else
            finish(gate, errand, 0);
    }
    review(gate);
}

static void *serve(void *arg)
{
    struct baton_gate *gate = arg;
    loop_run_until(gate->loop, &gate->closed);
    keeper_free(gate->keeper);
    events_flush(gate->events);
    return NULL;
}

static int run_errand(struct baton_gate *gate, enum errand_type type, const char *key, char *error)
{
    struct errand errand = { .type = type, .key = or_empty(key) };
    if (!gate->loop)
        return 0;
    /* The errand is on this stack, so the thread must not be cancelled under it. */
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_mutex_lock(&gate->mutex);
    vec_push(&gate->inbox, &errand);
    eventfd_write(gate->doorbell, 1);
    while (!errand.finished)
        pthread_cond_wait(&gate->finished, &gate->mutex);
    pthread_mutex_unlock(&gate->mutex);
    pthread_setcancelstate(cancellable, NULL);
    if (errand.result < 0 && error)
        text_copy(error, BATON_ERROR_SIZE, errand.err.message);
    return errand.result;
}

static int read_option(const char *option, struct kube_options *kube, struct gate_options *gate,
                       struct error *err)
{
    const struct {
        const char *prefix;
        const char **text;
        int64_t *duration;
    } known[] = {
        { "condition=", &gate->condition, NULL },
        { "namespace=", &kube->namespace, NULL },
        { "kubeconfig=", &kube->kubeconfig, NULL },
        { "context=", &kube->context, NULL },
        { "echo-timeout=", NULL, &gate->echo_timeout },
        { "quiet-period=", NULL, &gate->quiet_period },
        { "expiry=", NULL, &gate->expiry },
    };
    for (size_t i = 0; i < COUNT(known); i++) {
        const char *value = after_prefix(option, known[i].prefix);
        if (value && known[i].text)
            *known[i].text = value;
        else if (value && !parse_duration(value, known[i].duration))
            return fail(err, "the option \"%s\" needs a duration, such as 30s", option);
        if (value)
            return 0;
    }
    return fail(err, "the option \"%s\" is unknown; see baton/gate.h", option);
}

static int start(struct baton_gate *gate, const char *const *options, struct error *err)
{
    struct kube_options kube = { 0 };
    struct gate_options timings = GATE_DEFAULTS;
    for (; options && *options; options++)
        if (read_option(*options, &kube, &timings, err) < 0)
            return -1;
    if (gate_options_check(&timings, err) < 0)
        return -1;
    if (!gate_condition(&timings))
        return 0;

    gate->loop = loop_new();
    if (!(gate->kube = kube_open(gate->loop, &kube, err)))
        return -1;
    if ((gate->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return fail(err, "cannot make an eventfd: %s", strerror(errno));
    gate->ring = must(event_new(gate->loop, gate->doorbell, EV_READ | EV_PERSIST, on_ring, gate));
    event_add(gate->ring, NULL);
    gate->events = events_new(gate->kube, "baton-gate");
    gate->keeper = keeper_new(gate->kube, gate->events, &timings, review, gate);

    /* The caller's signals are not for this thread, and its SIGPIPE is not for the caller. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&gate->thread, NULL, serve, gate);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        keeper_free(gate->keeper);
    return failure ? fail(err, "cannot start a thread: %s", strerror(failure)) : 0;
}

static void gate_free(struct baton_gate *gate)
{
    events_free(gate->events);
    kube_close(gate->kube);
    if (gate->ring)
        event_free(gate->ring);
    if (gate->doorbell >= 0)
        close(gate->doorbell);
    loop_free(gate->loop);
    MAP_FOREACH (struct work *, work, &gate->work)
        free(work);
    map_free(&gate->work);
    vec_free(&gate->waiting);
    pthread_cond_destroy(&gate->finished);
    pthread_mutex_destroy(&gate->mutex);
    free(gate);
}

struct baton_gate *baton_gate_open(const char *const *options, char error[BATON_ERROR_SIZE])
{
    struct error err;
    struct baton_gate *gate = NEW(struct baton_gate);
    gate->doorbell = -1;
    pthread_mutex_init(&gate->mutex, NULL);
    pthread_cond_init(&gate->finished, NULL);
    if (start(gate, options, &err) == 0)
        return gate;
    if (error)
        text_copy(error, BATON_ERROR_SIZE, err.message);
    gate_free(gate);
    return NULL;
}

int baton_gate_begin(struct baton_gate *gate, const char *key, char error[BATON_ERROR_SIZE])
{
    return run_errand(gate, ERRAND_BEGIN, key, error);
}

void baton_gate_end(struct baton_gate *gate, const char *key, enum baton_gate_outcome outcome)
{
    run_errand(gate, outcome == BATON_GATE_DONE ? ERRAND_DONE : ERRAND_RETRY, key, NULL);
}

void baton_gate_forget(struct baton_gate *gate, const char *key)
{
    run_errand(gate, ERRAND_FORGET, key, NULL);
}

void baton_gate_close(struct baton_gate *gate)
{
    if (!gate)
        return;
    run_errand(gate, ERRAND_CLOSE, NULL, NULL);
    if (gate->loop)
        pthread_join(gate->thread, NULL);
    gate_free(gate);
}
