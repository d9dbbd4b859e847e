#include "sidecar/owner/lease.h"

#include <assert.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/lease/lock.h"
#include "proxy/server.h"
#include "sidecar/store/informer.h"

#define MAX_OTHER_IDS 256 /* an evicted id counts as alive until it is seen again */

struct takeover {
    struct owner_lease *lease;
    char *owner;
    struct lock *lock;
    size_t users;
};

struct other_id {
    char id[LABEL_VALUE_SIZE];
    int64_t unleased_since; /* 0 while the id has a Lease */
    bool had_lease;
    uint64_t holder_hash; /* of the last holder that was seen in that Lease */
};

struct owner_lease {
    struct sidecar *sidecar;
    struct owner_lease_handler handler;
    char *name;
    struct lock *lock;
    struct vec takeovers;

    struct owner_leases owner_leases;
    struct lease_watch watch;
    bool owner_leases_listed;
    struct vec other_ids;

    bool connected, resigned, lapsed;
    bool stood_by; /* another pod, which was not restarting, was seen to hold the Lease */
    int64_t started_at;
    int64_t gone_at;      /* when an operator with no connection counts as gone */
    unsigned listed_term; /* the last term of the lock in which a relist began */
    unsigned ready_term;  /* the last term in which a relist completed */
    size_t writes;
    int64_t unsettled_until;

    struct timer *review;
    char *situation; /* the state that was last logged and passed to the handler */
};

static bool operator_present(const struct owner_lease *lease)
{
    return !lease->resigned && (lease->connected || clock_now() < lease->gone_at);
}

/* True if this standby must leave the Lease to a replacement pod. The last holder deleted its pod
 * so that a new process could make a held-back write. If a standby took the Lease, the new pod's
 * write would be held back too, and the pods would replace each other forever. */
static bool leaves_to_replacement(const struct owner_lease *lease)
{
    const struct owner *own =
        lease->stood_by ? owner_leases_find(&lease->owner_leases, lease->sidecar->me) : NULL;
    return own && lock_state(lease->lock) < LOCK_SETTLING &&
           owner_liveness(own, clock_now()) == OWNER_RESTARTING &&
           span_is(report_get(own->report, "forReplacement"), "true");
}

enum lease_state owner_lease_state(const struct owner_lease *lease)
{
    enum lock_state state = lock_state(lease->lock);
    if (state == LOCK_WAITING || lease->resigned || leaves_to_replacement(lease))
        return LEASE_STANDBY;
    bool ready = state == LOCK_HELD && lease->ready_term == lock_term(lease->lock);
    return ready && operator_present(lease) ? LEASE_ACTIVE : LEASE_PENDING;
}

enum lease_state owner_lease_election_state(const struct owner_lease *lease)
{
    enum lock_state state = lock_state(lease->lock);
    bool resumed = lock_resumed(lease->lock) && lock_term(lease->lock) == 1;
    if (!lease->resigned && resumed && (state == LOCK_HELD || state == LOCK_SETTLING))
        return LEASE_ACTIVE;
    return owner_lease_state(lease);
}

bool owner_lease_awaits_first_lists(const struct owner_lease *lease)
{
    return lock_state(lease->lock) == LOCK_HELD && !lease->ready_term && operator_present(lease);
}

char *owner_lease_explain(const struct owner_lease *lease)
{
    const char *name = lease->name, *problem = lock_problem(lease->lock);
    const char *list_problem = informer_problem(lease->sidecar->informer);
    enum lock_state state = lock_state(lease->lock);
    if (lease->resigned)
        return xstrdup("this sidecar is stopping");
    if (!operator_present(lease))
        return xstrdup("no operator is connected to this sidecar");
    if (leaves_to_replacement(lease))
        return format("the Lease %s is left to the pod that replaces its last holder", name);
    if (state == LOCK_WAITING)
        return format("the Lease %s is held by %s", name, lock_holder(lease->lock));
    if (state == LOCK_SETTLING)
        return format("the Lease %s was not released, so its last holder's writes may still land",
                      name);
    if (state == LOCK_HELD)
        return format("this pod has taken the Lease %s and is still listing the resources%s%s",
                      name, *list_problem ? "; the last failure was: " : "", list_problem);
    return format("this pod has not %s the Lease %s%s%s",
                  state == LOCK_LAPSED ? "renewed" : "taken", name, problem ? ": " : "",
                  or_empty(problem));
}

int64_t owner_lease_crash_settles_at(const struct owner_lease *lease)
{
    return lock_resumed(lease->lock) ? lease->started_at + lease->sidecar->options->write_timeout
                                     : 0;
}

const struct owner_leases *owner_lease_cache(const struct owner_lease *lease)
{
    return lease->owner_leases_listed ? &lease->owner_leases : NULL;
}

static struct other_id *find_other_id(const struct owner_lease *lease, const char *id)
{
    VEC_FOREACH (struct other_id *, other, &lease->other_ids)
        if (same(other->id, id))
            return other;
    return NULL;
}

void owner_lease_note_id(struct owner_lease *lease, const char *id)
{
    if (is_empty(id) || same(id, lease->sidecar->me) || find_other_id(lease, id) ||
        !is_label_value(id))
        return;
    struct other_id *other = NEW(struct other_id);
    text_copy(other->id, sizeof other->id, id);
    vec_push(&lease->other_ids, other);
    if (lease->other_ids.count > MAX_OTHER_IDS) {
        AUTO_FREE struct other_id *oldest = lease->other_ids.items[0];
        vec_remove(&lease->other_ids, oldest);
    }
    owner_lease_review(lease);
}

char *owner_lease_other_ids(const struct owner_lease *lease)
{
    struct buf ids = { 0 };
    VEC_FOREACH (const struct other_id *, other, &lease->other_ids) {
        buf_separate(&ids, ",");
        buf_add_text(&ids, other->id);
    }
    return buf_take(&ids);
}

/* Returns the time at which an id without a Lease counts as dead, or 0 if it never does. */
static int64_t unleased_dead_at(const struct owner_lease *lease, const struct other_id *other)
{
    const struct sidecar *sidecar = lease->sidecar;
    if (!other || !other->unleased_since || sidecar->store.share_unowned ||
        strings_have(&sidecar->options->native_owners, other->id))
        return 0;
    return other->unleased_since + sidecar->options->lease_duration;
}

bool owner_lease_is_alive(const struct owner_lease *lease, const char *id)
{
    const struct owner *owner = owner_leases_find(&lease->owner_leases, id);
    int64_t dead_at = owner ? 0 : unleased_dead_at(lease, find_other_id(lease, id));
    return owner ? owner_alive(owner, clock_now()) : !dead_at || clock_now() < dead_at;
}

bool owner_lease_was_seen(const struct owner_lease *lease, const char *id)
{
    const struct other_id *other = find_other_id(lease, id);
    return other && other->had_lease;
}

/* Restarts every owner's timeout. This process lost contact with the API server, so it cannot know
 * how long an owner has gone without renewing. */
static void mark_owners_stale(struct owner_lease *lease)
{
    owner_leases_mark_stale(&lease->owner_leases, clock_now());
    VEC_FOREACH (struct other_id *, other, &lease->other_ids)
        other->unleased_since = 0;
}

static void follow_other_ids(struct owner_lease *lease)
{
    VEC_FOREACH (struct other_id *, other, &lease->other_ids) {
        bool leased = owner_leases_find(&lease->owner_leases, other->id);
        other->had_lease |= leased;
        if (leased || !watch_current(cache_watch(lease->watch.cache)))
            other->unleased_since = 0;
        else if (!other->unleased_since)
            other->unleased_since = clock_now();
    }
}

static void takeover_free(struct takeover *takeover)
{
    vec_remove(&takeover->lease->takeovers, takeover);
    lock_free(takeover->lock);
    free(takeover->owner);
    free(takeover);
}

/* Another pod may have written while this one did not hold the Lease, so each term begins with a
 * relist. */
static void follow_term(struct owner_lease *lease)
{
    struct sidecar *sidecar = lease->sidecar;
    enum lock_state state = lock_state(lease->lock);
    unsigned term = lock_term(lease->lock);
    if (state == LOCK_LAPSED || lock_problem(lease->lock))
        mark_owners_stale(lease);
    lease->lapsed |= state == LOCK_LAPSED;
    if (state != LOCK_HELD)
        return;

    if (lease->lapsed || lease->listed_term != term) {
        lease->listed_term = term;
        cache_relist(lease->watch.cache);
        informer_relist(sidecar->informer);
    } else if (cache_listed(lease->watch.cache) && informer_listed(sidecar->informer)) {
        lease->ready_term = term;
    }
    if (lease->lapsed) {
        lease->lapsed = false;
        mark_owners_stale(lease);
        lease->handler.reconnected(sidecar);
    }
}

static void describe_others(struct owner_lease *lease, struct buf *situation)
{
    int64_t now = clock_now();
    VEC_FOREACH (const struct owner *, owner, &lease->owner_leases.owners) {
        if (!same(owner->id, lease->sidecar->me))
            buf_printf(situation, "; %s is %s", owner->id,
                       liveness_name(owner_liveness(owner, now)));
        if (owner_alive(owner, now))
            timer_by(lease->review, owner_alive_until(owner));
    }
    VEC_FOREACH (const struct other_id *, other, &lease->other_ids) {
        int64_t dead_at = unleased_dead_at(lease, other);
        if (dead_at > now)
            timer_by(lease->review, dead_at);
        else if (dead_at)
            buf_printf(situation, "; %s has no Lease and counts as dead", other->id);
    }
    VEC_FOREACH (const struct takeover *, takeover, &lease->takeovers)
        if (takeover_holds(takeover, takeover->owner))
            buf_printf(situation, "; holding the Lease of %s", takeover->owner);
}

static void announce_changes(struct owner_lease *lease)
{
    bool active = owner_lease_state(lease) == LEASE_ACTIVE;
    AUTO_FREE char *why = active ? NULL : owner_lease_explain(lease);
    AUTO_BUF struct buf situation = { 0 };
    buf_printf(&situation, active ? "writing as %s" : "not writing: %s",
               active ? lease->sidecar->me : why);
    describe_others(lease, &situation);
    if (same(buf_text(&situation), lease->situation))
        return;
    log_info("%s", buf_text(&situation));
    set_string(&lease->situation, buf_text(&situation));
    lease->handler.changed(lease->sidecar);
}

static void review(void *arg)
{
    struct owner_lease *lease = arg;
    int64_t now = clock_now();
    int64_t settled_at = MAX(lease->unsettled_until, owner_lease_crash_settles_at(lease));
    if (operator_present(lease))
        lock_want(lease->lock, !leaves_to_replacement(lease));
    else if (!lease->writes && now >= settled_at)
        lock_want(lease->lock, false);
    timer_by(lease->review, now < lease->gone_at ? lease->gone_at : 0);
    timer_by(lease->review, now < settled_at ? settled_at : 0);

    for (size_t i = lease->takeovers.count; i-- > 0;) {
        struct takeover *takeover = lease->takeovers.items[i];
        lock_want(takeover->lock, takeover->users > 0);
        if (lock_is_idle(takeover->lock))
            takeover_free(takeover);
    }
    follow_term(lease);
    follow_other_ids(lease);
    announce_changes(lease);
    if (lease->resigned && lock_is_idle(lease->lock) && !lease->takeovers.count)
        lease->handler.released(lease->sidecar);
}

void owner_lease_review(struct owner_lease *lease)
{
    bool connected = server_connected(lease->sidecar->server);
    if (connected != lease->connected)
        lease->gone_at = connected ? 0 : clock_now() + lease->sidecar->options->lease_duration / 3;
    lease->connected = connected;
    timer_after(lease->review, 0);
}

static void on_lock_changed(void *lease)
{
    owner_lease_review(lease);
}

static void label_with_operator(json_t *metadata, const struct owner_lease *lease)
{
    json_object_set_new(json_ensure_object(metadata, "labels"), OPERATOR_LABEL,
                        json_string(lease->sidecar->options->operator_name));
}

static void decorate_own(json_t *metadata, void *arg)
{
    struct owner_lease *lease = arg;
    json_t *annotations = json_ensure_object(metadata, "annotations");
    AUTO_FREE char *report = lease->handler.report(
        lease->sidecar, json_string_value(json_object_get(annotations, REPORT_ANNOTATION)));
    label_with_operator(metadata, lease);
    json_object_set_new(json_object_get(metadata, "labels"), OWNER_ID_LABEL,
                        json_string(lease->sidecar->me));
    json_object_set_new(annotations, REPORT_ANNOTATION, json_string(report));
    if (!json_object_get(metadata, "uid"))
        json_object_set_new(annotations, CREATED_ANNOTATION,
                            json_string(format_micro_time(clock_wall()).text));
}

/* A Lease that a takeover creates has no owner id label. It gets the operator label, so that `baton
 * remove` finds it. */
static void decorate_taken(json_t *metadata, void *lease)
{
    label_with_operator(metadata, lease);
}

/* A new version's CRDs are applied before its pod starts, also if its id has run here before. */
static void note_holder(struct owner_lease *lease, const struct owner *owner)
{
    struct other_id *other = find_other_id(lease, owner->id);
    uint64_t holder_hash = hash_text(owner->lease.holder);
    if (!other || other->holder_hash == holder_hash)
        return;
    other->holder_hash = holder_hash;
    if (lease->owner_leases_listed && owner->lease.holder[0])
        informer_check_storage_versions(lease->sidecar->informer);
}

static void on_owner(const struct owner *owner, void *arg)
{
    struct owner_lease *lease = arg;
    if (owner) {
        owner_lease_note_id(lease, owner->id);
        note_holder(lease, owner);
    }
    if (owner && same(owner->id, lease->sidecar->me) && owner->lease.holder[0])
        lease->stood_by |= !report_get(owner->report, "restarting").data;
    if (owner && !owner->lease.holder[0]) {
        if (same(owner->id, lease->sidecar->me) && lock_state(lease->lock) == LOCK_WAITING)
            lock_sync_soon(lease->lock);
        VEC_FOREACH (struct takeover *, takeover, &lease->takeovers)
            if (same(takeover->owner, owner->id) && lock_state(takeover->lock) == LOCK_WAITING)
                lock_sync_soon(takeover->lock);
    }
    owner_lease_review(lease);
}

static void on_watch_state(void *arg)
{
    struct owner_lease *lease = arg;
    const char *problem = cache_problem(lease->watch.cache);
    if (problem) {
        log_debug("cannot watch the owners' Leases: %s", problem);
        mark_owners_stale(lease);
        return;
    }
    bool first = !lease->owner_leases_listed;
    lease->owner_leases_listed = true;
    owner_lease_review(lease);
    if (first)
        lease->handler.changed(lease->sidecar);
}

static struct lock_options lock_options(const struct sidecar *sidecar, const char *name)
{
    return (struct lock_options){ .namespace = kube_namespace(sidecar->kube),
                                  .name = name,
                                  .role = sidecar->me,
                                  .duration_ms = sidecar->options->lease_duration,
                                  .write_timeout_ms = sidecar->options->write_timeout };
}

struct owner_lease *owner_lease_new(struct sidecar *sidecar,
                                    const struct owner_lease_handler *handler)
{
    static const struct lock_handler own = { on_lock_changed, decorate_own };
    static const struct lease_watch_handler leases = { .owner_changed = on_owner,
                                                       .state_changed = on_watch_state };
    struct owner_lease *lease = NEW(struct owner_lease);
    lease->sidecar = sidecar;
    lease->handler = *handler;
    lease->name = owner_lease_name(sidecar->options->operator_name, sidecar->me);
    lease->started_at = clock_now();
    lease->review = timer_new(kube_loop(sidecar->kube), review, lease);
    struct lock_options options = lock_options(sidecar, lease->name);
    options.nonce = server_identity(sidecar->server);
    lease->lock = lock_new(sidecar->kube, &options, &own, lease);

    lease->watch = (struct lease_watch){ .namespace = options.namespace,
                                         .operator_name = sidecar->options->operator_name,
                                         .owners = &lease->owner_leases,
                                         .handler = &leases,
                                         .arg = lease };
    lease_watch_start(&lease->watch, sidecar->kube);
    owner_lease_review(lease);
    return lease;
}

void owner_lease_free(struct owner_lease *lease)
{
    if (!lease)
        return;
    while (lease->takeovers.count)
        takeover_free(lease->takeovers.items[0]);
    vec_free(&lease->takeovers);
    vec_free_all(&lease->other_ids);
    lock_free(lease->lock);
    lease_watch_stop(&lease->watch);
    owner_leases_free(&lease->owner_leases);
    timer_free(lease->review);
    free(lease->name);
    free(lease->situation);
    free(lease);
}

void owner_lease_report(struct owner_lease *lease)
{
    if (lock_state(lease->lock) == LOCK_HELD)
        lock_sync_soon(lease->lock);
}

void owner_lease_resign(struct owner_lease *lease)
{
    lease->resigned = true;
    owner_lease_review(lease);
}

void owner_lease_write_begins(struct owner_lease *lease)
{
    lease->writes++;
}

int64_t owner_lease_write_ends(struct owner_lease *lease, bool outcome_unknown)
{
    /* The API server counts the timeout from the write's arrival, which was no later than now. */
    int64_t until = outcome_unknown ? clock_now() + lease->sidecar->options->write_timeout : 0;
    lease->unsettled_until = MAX(lease->unsettled_until, until);
    assert(lease->writes > 0);
    if (!--lease->writes && !operator_present(lease))
        timer_after(lease->review, 0);
    return until;
}

static struct takeover *find_takeover(struct owner_lease *lease, const char *id)
{
    static const struct lock_handler taken = { on_lock_changed, decorate_taken };
    VEC_FOREACH (struct takeover *, takeover, &lease->takeovers)
        if (same(takeover->owner, id))
            return takeover;

    const struct owner *owner = owner_leases_find(&lease->owner_leases, id);
    AUTO_FREE char *name = owner_lease_name(lease->sidecar->options->operator_name, id);
    struct lock_options options = lock_options(lease->sidecar, name);
    options.observed = owner ? &owner->lease : NULL;
    /* Creating a missing Lease keeps out a sidecar of that id which is just starting. */
    options.never_create = owner != NULL;
    options.settle_if_missing = owner_lease_was_seen(lease, id);
    struct takeover *takeover = NEW(struct takeover);
    *takeover = (struct takeover){ lease, xstrdup(id),
                                   lock_new(lease->sidecar->kube, &options, &taken, lease), 0 };
    vec_push(&lease->takeovers, takeover);
    return takeover;
}

void takeover_set(struct owner_lease *lease, struct takeover **takeover, const char *owner)
{
    struct takeover *wanted = owner ? find_takeover(lease, owner) : NULL;
    if (wanted == *takeover)
        return;
    assert(!*takeover || (*takeover)->users > 0);
    if (*takeover)
        (*takeover)->users--;
    if (wanted)
        wanted->users++;
    *takeover = wanted;
    owner_lease_review(lease);
}

bool takeover_holds(const struct takeover *takeover, const char *owner)
{
    return takeover && same(takeover->owner, owner) && lock_state(takeover->lock) == LOCK_HELD;
}
