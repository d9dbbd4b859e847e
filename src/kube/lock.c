#include "kube/lock.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/kind.h"
#include "kube/names.h"

#define WRITE_TIMEOUT_KEY "baton.dev/write-timeout"
#define LEAST_INTERVAL 250 /* between writes that pokes bring forward */

struct lock {
    struct kube *kube;
    struct lock_options options;
    struct lock_handler handler;
    void *arg;
    char *namespace, *name, *identity;

    struct timer *next_step, *next_change;
    struct kube_call *call;
    json_t *lease; /* as last read or written; NULL: read it first */
    struct lease_sight sight;

    bool wanted, holding, poked;
    bool looked;   /* since it was last wanted: an older sight is too old to refuse anybody by */
    bool may_hold; /* a write that names this holder was sent, and may have landed */
    unsigned term;
    int64_t sent_at, valid_until;
    int64_t owed_ms; /* how long the last holder's writes may outlive the taking */
    int64_t settled_at;
    struct error problem;
};

static int64_t period(const struct lock *lock)
{
    return lock->options.duration_ms / 5;
}

enum lock_state lock_state(const struct lock *lock)
{
    int64_t now = clock_now();
    if (!lock->holding)
        return lock->looked && lock->sight.holder[0] && !same(lock->sight.holder, lock->identity)
                   ? LOCK_WAITING
                   : LOCK_IDLE;
    if (now >= lock->valid_until)
        return LOCK_LAPSED;
    return now < lock->settled_at ? LOCK_SETTLING : LOCK_HELD;
}

static void announce(void *arg)
{
    struct lock *lock = arg;
    int64_t now = clock_now();
    timer_at(lock->next_change, earlier(lock->valid_until > now ? lock->valid_until : 0,
                                        lock->settled_at > now ? lock->settled_at : 0));
    lock->handler.changed(lock->arg);
}

static void go_on(struct lock *lock, int64_t at)
{
    timer_at(lock->next_step, at);
    if (lock->poked)
        lock_poke(lock);
    announce(lock);
}

static void forget_lease(struct lock *lock)
{
    json_decref(take(&lock->lease));
}

static void on_failure(struct lock *lock, const struct kube_reply *reply)
{
    struct error problem;
    kube_explain(reply, &problem);
    if (!same(problem.message, lock->problem.message))
        log_warning("Lease %s/%s: %s", lock->namespace, lock->name, problem.message);
    lock->problem = problem;
    /* While the server is away its holder cannot renew either, so that time does not count. */
    lock->sight.unchanged_since = 0;
    forget_lease(lock);
    if (!lock->wanted)
        lock->may_hold = false; /* one try at releasing; it runs out by itself */
    go_on(lock, clock_now() + jitter(period(lock) / 5));
}

static void remember(struct lock *lock, struct span lease)
{
    forget_lease(lock);
    lock->lease = json_parse(lease);
    lock->looked = true;
    lease_see(&lock->sight, lease, clock_now(), clock_wall());
    if (!lock->sight.unchanged_since)
        lock->sight.unchanged_since = clock_now();
    lock->problem.message[0] = '\0';
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct lock *lock = arg;
    lock->call = NULL;
    if (reply->status == 409) {
        forget_lease(lock);
        go_on(lock, clock_now());
        return;
    }
    if (!kube_ok(reply)) {
        on_failure(lock, reply);
        return;
    }
    remember(lock, reply->body);
    lock->may_hold = same(lock->sight.holder, lock->identity);
    if (lock->may_hold && lock->wanted) {
        if (!lock->holding) {
            lock->holding = true;
            lock->term++;
            lock->settled_at = clock_now() + lock->owed_ms;
        }
        lock->valid_until = lock->sent_at + lock->options.duration_ms * 2 / 3;
    }
    go_on(lock, lock->holding ? lock->sent_at + period(lock) : clock_now());
}

static void send_request(struct lock *lock, const char *method, struct span body,
                         void (*done)(const struct kube_reply *, void *))
{
    AUTO_FREE char *base =
        kind_path(&kind_lease, lock->namespace, same(method, "POST") ? NULL : lock->name);
    AUTO_FREE char *path = format("%s%s", base, body.data ? "?fieldManager=baton" : "");
    struct kube_request request = {
        .method = method, .path = path, .body = body, .timeout_ms = lock->options.duration_ms / 2
    };
    lock->poked = false;
    lock->sent_at = clock_now();
    lock->call = kube_fetch(lock->kube, &request, done, lock);
}

static void write_lease(struct lock *lock, const char *holder)
{
    json_t *spec = json_ensure_object(lock->lease, "spec");
    json_t *metadata = json_ensure_object(lock->lease, "metadata");
    struct time_text now = format_micro_time(clock_wall());
    bool exists = json_object_get(metadata, "resourceVersion") != NULL;
    if (*holder && !same(json_string_at(spec, "holderIdentity"), holder)) {
        json_int_t transitions = json_integer_value(json_object_get(spec, "leaseTransitions"));
        json_object_set_new(spec, "leaseTransitions", json_integer(transitions + exists));
        json_object_set_new(spec, "acquireTime", json_string(now.text));
    }
    json_object_set_new(spec, "holderIdentity", json_string(holder));
    json_object_set_new(spec, "renewTime", json_string(now.text));
    json_object_set_new(spec, "leaseDurationSeconds",
                        json_integer((lock->options.duration_ms + SECOND - 1) / SECOND));
    /* Until the debt is waited out, it passes to whoever comes next. */
    int64_t timeout = MAX(lock->options.write_timeout_ms, lock->owed_ms);
    json_object_set_new(json_ensure_object(metadata, "annotations"), WRITE_TIMEOUT_KEY,
                        json_string(format_duration(timeout).text));
    json_object_del(metadata, "managedFields");
    if (lock->handler.decorate)
        lock->handler.decorate(metadata, lock->arg);

    lock->may_hold = true;
    AUTO_FREE char *body = json_text(lock->lease);
    send_request(lock, exists ? "PUT" : "POST", span_of(body), on_written);
}

static int64_t recorded_write_timeout(const struct lock *lock)
{
    json_t *annotations = json_at(lock->lease, "metadata.annotations");
    int64_t ms = lock->options.write_timeout_ms;
    parse_duration(json_string_value(json_object_get(annotations, WRITE_TIMEOUT_KEY)), &ms);
    return ms;
}

/* Decides from a Lease that was just read, or that this holder wrote last. */
static void act(struct lock *lock)
{
    int64_t now = clock_now();
    bool mine = same(lock->sight.holder, lock->identity);
    if (lock->holding && mine && now >= lock->settled_at)
        lock->owed_ms = 0;
    lock->holding &= mine;
    lock->may_hold = mine;

    if (!lock->wanted) {
        /* Releasing would let the next holder skip the wait that this one has not finished. */
        lock->may_hold &= !lock->owed_ms;
        if (lock->may_hold)
            write_lease(lock, "");
    } else if (mine) {
        write_lease(lock, lock->identity);
    } else if (now >= lease_free_at(&lock->sight)) {
        lock->owed_ms = lock->sight.holder[0] ? recorded_write_timeout(lock) : 0;
        write_lease(lock, lock->identity);
    } else {
        forget_lease(lock);
        timer_at(lock->next_step, earlier(now + period(lock), lease_free_at(&lock->sight)));
    }
}

static void on_missing(struct lock *lock)
{
    /* Its holder, if there was one, has not noticed yet: wait as if it were still there. */
    bool was_mine = same(lock->sight.holder, lock->identity);
    if (was_mine)
        lock->sight = (struct lease_sight){ 0 };
    else if (!lock->sight.unchanged_since)
        lock->sight.unchanged_since = clock_now();
    lock->holding = lock->may_hold = false;
    lock->problem.message[0] = '\0';
    if (lock->options.never_create) {
        timer_after(lock->next_step, period(lock));
        return;
    }
    lock->lease = json_build("{s:s,s:s,s:{s:s}}", "apiVersion", "coordination.k8s.io/v1", "kind",
                             "Lease", "metadata", "name", lock->name);
    act(lock);
}

static void on_read(const struct kube_reply *reply, void *arg)
{
    struct lock *lock = arg;
    lock->call = NULL;
    if (kube_ok(reply))
        remember(lock, reply->body);
    if (reply->status == 404) {
        on_missing(lock);
    } else if (json_is_object(lock->lease)) {
        act(lock);
    } else {
        on_failure(lock, reply);
        return;
    }
    if (lock->poked && !lock->call)
        lock_poke(lock);
    announce(lock);
}

static void step(void *arg)
{
    struct lock *lock = arg;
    if (lock->call || lock_at_rest(lock))
        return;
    if (lock->lease && same(lock->sight.holder, lock->identity)) {
        act(lock);
        announce(lock);
    } else {
        forget_lease(lock);
        send_request(lock, "GET", span_of(NULL), on_read);
    }
}

int lock_timings_check(int64_t duration_ms, int64_t write_timeout_ms, struct error *err)
{
    if (duration_ms < SECOND)
        return fail(err, "--lease-duration must be at least 1s");
    if (write_timeout_ms < SECOND || write_timeout_ms > MINUTE)
        return fail(err, "--write-timeout must be between 1s and 1m, the API server's own limit");
    return 0;
}

struct lock *lock_new(struct kube *kube, const struct lock_options *options,
                      const struct lock_handler *handler, void *arg)
{
    char host[64] = "", nonce[9];
    gethostname(host, sizeof host - 1);
    random_hex(nonce, sizeof nonce);

    struct lock *lock = NEW(struct lock);
    *lock = (struct lock){
        .kube = kube,
        .options = *options,
        .handler = *handler,
        .arg = arg,
        .namespace = xstrdup(options->namespace),
        .name = xstrdup(options->name),
        .identity = format("%s/%s_%s", options->role, is_label_value(host) ? host : "host", nonce),
        .next_step = timer_new(kube_loop(kube), step, lock),
        .next_change = timer_new(kube_loop(kube), announce, lock),
    };
    if (options->sight)
        lock->sight = *options->sight;
    return lock;
}

void lock_free(struct lock *lock)
{
    if (!lock)
        return;
    kube_cancel(lock->call);
    timer_free(lock->next_step);
    timer_free(lock->next_change);
    forget_lease(lock);
    free(lock->namespace);
    free(lock->name);
    free(lock->identity);
    free(lock);
}

void lock_want(struct lock *lock, bool wanted)
{
    if (wanted == lock->wanted)
        return;
    if (lock->holding && clock_now() >= lock->settled_at)
        lock->owed_ms = 0;
    /* The sight stays, so that one who wants it only in short spells still sees it run out. */
    lock->looked = false;
    lock->wanted = wanted;
    lock->holding = false;
    timer_after(lock->next_step, 0);
}

void lock_poke(struct lock *lock)
{
    lock->poked = true;
    timer_by(lock->next_step, lock->holding ? lock->sent_at + LEAST_INTERVAL : clock_now());
}

unsigned lock_term(const struct lock *lock)
{
    return lock->term;
}

bool lock_at_rest(const struct lock *lock)
{
    return !lock->wanted && !lock->may_hold && !lock->call;
}

const char *lock_holder(const struct lock *lock)
{
    return lock->sight.holder;
}

const char *lock_problem(const struct lock *lock)
{
    return lock->problem.message[0] ? lock->problem.message : NULL;
}
