/* Takes, renews and releases a Lease, as a licence to write.
 *
 * The holder stops a third of the duration before anyone may take the Lease from it. Its writes
 * must carry `write_timeout_ms` as their timeout, which is recorded on the Lease: whoever takes a
 * Lease that was not released waits that long, until the last of them has landed or failed. */
#ifndef BATON_KUBE_LOCK_H
#define BATON_KUBE_LOCK_H

#include "base/json.h"
#include "kube/client.h"
#include "kube/lease.h"

struct lock;

enum lock_state {
    LOCK_IDLE,     /* not held, and not known to be anyone else's */
    LOCK_WAITING,  /* someone else holds it */
    LOCK_SETTLING, /* taken, but the last holder's writes may still land */
    LOCK_HELD,
    LOCK_LAPSED, /* it could not be renewed in time, and may be lost */
};

/* Copied by lock_new(). */
struct lock_options {
    const char *namespace, *name;
    const char *role; /* the holder's identity is "ROLE/HOST_RANDOM" */
    int64_t duration_ms, write_timeout_ms;
    const struct lease_sight *sight; /* optional: what was seen of it already */
    bool never_create;
};

/* Neither may free the lock. */
struct lock_handler {
    /* The state, the term or the problem may be new. */
    void (*changed)(void *arg);
    /* Optional. May change the metadata of the Lease that is about to be written. */
    void (*decorate)(json_t *metadata, void *arg);
};

/* For the flags --lease-duration and --write-timeout. */
int lock_timings_check(int64_t duration_ms, int64_t write_timeout_ms, struct error *err);

struct lock *lock_new(struct kube *kube, const struct lock_options *options,
                      const struct lock_handler *handler, void *arg);
/* Leaves the Lease to run out if it is still held. Accepts NULL. */
void lock_free(struct lock *lock);

/* False releases it, so every write made under it must have settled. */
void lock_want(struct lock *lock, bool wanted);
/* The Lease may have been released, or there is news for `decorate`: act soon. */
void lock_poke(struct lock *lock);

enum lock_state lock_state(const struct lock *lock);
/* Grows each time it is taken. While it stays the same, nobody else has held the Lease. */
unsigned lock_term(const struct lock *lock);
/* Not wanted, and nothing is left to do about releasing it. */
bool lock_at_rest(const struct lock *lock);
const char *lock_holder(const struct lock *lock);  /* as last seen; "" for none */
const char *lock_problem(const struct lock *lock); /* why the last request failed, or NULL */

#endif
