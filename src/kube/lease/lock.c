#include "kube/lease/lock.h"

#include <assert.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object/kind.h"
#include "kube/object/names.h"

#define WRITE_TIMEOUT_KEY "baton.dev/write-timeout"
/* lock_sync_soon() keeps at least this many milliseconds between renewals. */
#define MIN_RENEW_INTERVAL 250

struct lock {
    struct kube *kube;
    struct lock_options options;
    struct lock_handler handler;
    void *arg;
    char *namespace, *name, *identity;

    struct timer *next_step, *next_change;
    struct kube_call *call;
    /* This is the Lease as last read or written. NULL means that it must be read first. */
    json_t *lease;
    struct lease_observation observed;

    bool wanted, holding, sync_requested;
    /* True if the Lease has been read since the last lock_want(). An older observation is too stale
     * to report LOCK_WAITING from. */
    bool observed_recently;
    bool may_hold; /* True if a write that names this holder was sent and may have landed. */
    bool has_written, resumed;
    unsigned term;
    int64_t sent_at, valid_until;
    /* The previous holder's writes may land for this long after the Lease is acquired. */
    int64_t settle_ms;
    int64_t settled_at;
    int64_t restore_settles_at; /* A holder from before a restore may write until then. */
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
        return lock->observed_recently && lock->observed.holder[0] &&
                       !same(lock->observed.holder, lock->identity)
                   ? LOCK_WAITING
                   : LOCK_IDLE;
    if (now >= lock->valid_until)
        return LOCK_LAPSED;
    return now < lock->settled_at ? LOCK_SETTLING : LOCK_HELD;
}

static void notify_changed(void *arg)
{
    struct lock *lock = arg;
    int64_t now = clock_now();
    timer_at(lock->next_change, earlier(lock->valid_until > now ? lock->valid_until : 0,
                                        lock->settled_at > now ? lock->settled_at : 0));
    lock->handler.changed(lock->arg);
}

static void schedule_step(struct lock *lock, int64_t at)
{
    timer_at(lock->next_step, at);
    if (lock->sync_requested)
        lock_sync_soon(lock);
    notify_changed(lock);
}

static void drop_lease(struct lock *lock)
{
    json_decref(take(&lock->lease));
}

static void on_failure(struct lock *lock, const struct kube_reply *reply)
{
    struct error problem;
    kube_explain(reply, &problem);
    if (!same(problem.message, lock->problem.message))
        log_warning("cannot read or write the Lease %s/%s: %s", lock->namespace, lock->name,
                    problem.message);
    lock->problem = problem;
    /* The holder cannot renew either while the API server is unreachable, so restart the wait for
     * the Lease to expire. */
    lock->observed.unchanged_since = 0;
    drop_lease(lock);
    if (!lock->wanted)
        /* A release is tried only once. The Lease then expires by itself. */
        lock->may_hold = false;
    schedule_step(lock, clock_now() + jitter(period(lock) / 5));
}

/* After a restore of etcd, a holder can trust nothing that it has cached, so its term ends as in an
 * outage. The Lease may also have forgotten a holder that has yet to notice, and still writes. */
static void on_restored(struct lock *lock)
{
    log_warning("the Lease %s/%s went back to an earlier resourceVersion, as it does when etcd is "
                "restored",
                lock->namespace, lock->name);
    if (lock->holding) {
        lock->valid_until = clock_now();
        lock->term++;
    } else {
        lock->restore_settles_at =
            clock_now() + lock->options.duration_ms + lock->options.write_timeout_ms;
    }
}

static void store_lease(struct lock *lock, struct span lease)
{
    drop_lease(lock);
    lock->lease = json_parse(lease);
    lock->observed_recently = true;
    int64_t version_before = lock->observed.version;
    lease_observe(&lock->observed, lease, clock_now(), clock_wall());
    if (lock->observed.version < version_before)
        on_restored(lock);
    if (!lock->observed.unchanged_since)
        lock->observed.unchanged_since = clock_now();
    lock->problem.message[0] = '\0';
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct lock *lock = arg;
    lock->call = NULL;
    if (reply->status == 409) {
        drop_lease(lock);
        schedule_step(lock, clock_now());
        return;
    }
    if (!kube_ok(reply)) {
        on_failure(lock, reply);
        return;
    }
    store_lease(lock, reply->body);
    lock->may_hold = same(lock->observed.holder, lock->identity);
    if (lock->may_hold && lock->wanted) {
        if (!lock->holding) {
            lock->holding = true;
            lock->term++;
            lock->settle_ms = MAX(lock->settle_ms, lock->restore_settles_at - clock_now());
            lock->settled_at = clock_now() + lock->settle_ms;
        }
        lock->valid_until = lock->sent_at + lock->options.duration_ms * 2 / 3;
    }
    schedule_step(lock, lock->holding ? lock->sent_at + period(lock) : clock_now());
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
    assert(!lock->call);
    lock->sync_requested = false;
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
    /* Until the wait for the previous holder's writes is over, record that wait too, so that the
     * next holder inherits it. */
    int64_t timeout = MAX(lock->options.write_timeout_ms, lock->settle_ms);
    json_object_set_new(json_ensure_object(metadata, "annotations"), WRITE_TIMEOUT_KEY,
                        json_string(format_duration(timeout).text));
    json_object_del(metadata, "managedFields");
    if (lock->handler.decorate)
        lock->handler.decorate(metadata, lock->arg);

    lock->may_hold = lock->has_written = true;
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

/* Takes over the Lease of a crashed process with the same identity. That process may not have
 * finished waiting for the previous holder's writes. It ran on this machine, so its acquireTime can
 * be compared with this machine's clock. */
static void resume(struct lock *lock)
{
    int64_t acquired = 0, timeout = recorded_write_timeout(lock);
    parse_time(json_text_at(lock->lease, "spec.acquireTime"), &acquired);
    lock->resumed = true;
    if (json_integer_at(lock->lease, "spec.leaseTransitions"))
        lock->settle_ms = MIN(MAX(acquired + timeout - clock_wall(), 0), timeout);
}

/* Takes the next step, based on a Lease that was just read or that this holder wrote last. */
static void sync_lease(struct lock *lock)
{
    int64_t now = clock_now();
    bool mine = same(lock->observed.holder, lock->identity);
    if (lock->holding && mine && now >= lock->settled_at)
        lock->settle_ms = 0;
    lock->holding &= mine;
    lock->may_hold = mine;

    if (!lock->wanted) {
        /* Do not release while still waiting for the previous holder's writes, because the next
         * holder would skip that wait. */
        lock->may_hold &= !lock->settle_ms;
        if (lock->may_hold)
            write_lease(lock, "");
    } else if (mine) {
        if (!lock->has_written)
            resume(lock);
        write_lease(lock, lock->identity);
    } else if (now >= lease_free_at(&lock->observed)) {
        bool missing = !json_at(lock->lease, "metadata.resourceVersion");
        bool unreleased = lock->observed.holder[0] || (missing && lock->options.settle_if_missing);
        lock->settle_ms = unreleased ? recorded_write_timeout(lock) : 0;
        write_lease(lock, lock->identity);
    } else {
        drop_lease(lock);
        timer_at(lock->next_step, earlier(now + period(lock), lease_free_at(&lock->observed)));
    }
}

static void on_missing(struct lock *lock)
{
    /* Another holder may not have noticed yet that the Lease was deleted, so wait for the Lease to
     * expire as if it still existed. */
    bool was_mine = same(lock->observed.holder, lock->identity);
    if (was_mine)
        lock->observed = (struct lease_observation){ 0 };
    else if (!lock->observed.unchanged_since)
        lock->observed.unchanged_since = clock_now();
    lock->holding = lock->may_hold = false;
    lock->problem.message[0] = '\0';
    if (lock->options.never_create) {
        timer_after(lock->next_step, period(lock));
        return;
    }
    lock->lease = json_build("{s:s,s:s,s:{s:s}}", "apiVersion", "coordination.k8s.io/v1", "kind",
                             "Lease", "metadata", "name", lock->name);
    sync_lease(lock);
}

static void on_read(const struct kube_reply *reply, void *arg)
{
    struct lock *lock = arg;
    lock->call = NULL;
    if (kube_ok(reply))
        store_lease(lock, reply->body);
    if (reply->status == 404) {
        on_missing(lock);
    } else if (json_is_object(lock->lease)) {
        sync_lease(lock);
    } else {
        on_failure(lock, reply);
        return;
    }
    if (lock->sync_requested && !lock->call)
        lock_sync_soon(lock);
    notify_changed(lock);
}

static void step(void *arg)
{
    struct lock *lock = arg;
    if (lock->call || lock_is_idle(lock))
        return;
    if (lock->lease && same(lock->observed.holder, lock->identity)) {
        sync_lease(lock);
        notify_changed(lock);
    } else {
        drop_lease(lock);
        send_request(lock, "GET", span_of(NULL), on_read);
    }
}

int lock_timings_check(int64_t duration_ms, int64_t write_timeout_ms, struct error *err)
{
    if (duration_ms < SECOND)
        return fail(err, "--lease-duration must be at least 1s");
    if (write_timeout_ms < SECOND || write_timeout_ms > MINUTE)
        return fail(err, "--write-timeout must be between 1s and 1m");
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
        .identity = format("%s/%s_%s", options->role, is_label_value(host) ? host : "host",
                           options->nonce ? options->nonce : nonce),
        .next_step = timer_new(kube_loop(kube), step, lock),
        .next_change = timer_new(kube_loop(kube), notify_changed, lock),
    };
    if (options->observed)
        lock->observed = *options->observed;
    return lock;
}

void lock_free(struct lock *lock)
{
    if (!lock)
        return;
    kube_cancel(lock->call);
    timer_free(lock->next_step);
    timer_free(lock->next_change);
    drop_lease(lock);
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
        lock->settle_ms = 0;
    /* Keep the observation, so that a caller who wants the Lease only for short periods still sees
     * it expire. */
    lock->observed_recently = false;
    lock->wanted = wanted;
    lock->holding = false;
    timer_after(lock->next_step, 0);
}

void lock_sync_soon(struct lock *lock)
{
    lock->sync_requested = true;
    timer_by(lock->next_step, lock->holding ? lock->sent_at + MIN_RENEW_INTERVAL : clock_now());
}

unsigned lock_term(const struct lock *lock)
{
    return lock->term;
}

bool lock_resumed(const struct lock *lock)
{
    return lock->resumed;
}

bool lock_is_idle(const struct lock *lock)
{
    return !lock->wanted && !lock->may_hold && !lock->call;
}

const char *lock_holder(const struct lock *lock)
{
    return lock->observed.holder;
}

const char *lock_problem(const struct lock *lock)
{
    return lock->problem.message[0] ? lock->problem.message : NULL;
}
