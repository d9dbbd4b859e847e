/* Acquires, renews and releases a Lease that gives its holder the exclusive right to write.
 *
 * A holder that cannot renew stops writing a third of the Lease's duration before anyone else may
 * take the Lease. The holder's writes must carry `write_timeout_ms` as their timeout, and that
 * value is recorded on the Lease. Whoever takes a Lease that was not released waits that long, so
 * that the previous holder's last write has either landed or failed. */
#ifndef BATON_KUBE_LEASE_LOCK_H
#define BATON_KUBE_LEASE_LOCK_H

#include "base/json.h"
#include "kube/client/client.h"
#include "kube/lease/lease.h"

struct lock;

enum lock_state {
    LOCK_IDLE,     /* This process does not hold the Lease, and knows of no other holder. */
    LOCK_WAITING,  /* Another process holds the Lease. */
    LOCK_SETTLING, /* The Lease is acquired, but the previous holder's writes may still land. */
    LOCK_HELD,
    LOCK_LAPSED, /* The Lease was not renewed in time or etcd was restored, so it may be lost. */
};

/* lock_new() copies these options. */
struct lock_options {
    const char *namespace, *name;
    const char *role; /* The holder's identity is "ROLE/HOST_NONCE". */
    /* If the nonce is NULL, a random one is used. A process that passes the nonce of a crashed
     * process takes over that process's Lease at once. It must then allow for the crashed process's
     * writes itself. */
    const char *nonce;
    int64_t duration_ms, write_timeout_ms;
    /* This is an earlier observation of the Lease, or NULL. */
    const struct lease_observation *observed;
    bool never_create;
    /* If true, wait for a previous holder's writes even if the Lease does not exist. The Lease may
     * have been deleted while it was held. */
    bool settle_if_missing;
};

/* These callbacks must not free the lock. */
struct lock_handler {
    /* Runs when lock_state(), lock_term() or lock_problem() may have changed. */
    void (*changed)(void *arg);
    /* This optional callback may change the Lease's metadata just before each write. */
    void (*decorate)(json_t *metadata, void *arg);
};

/* Checks the values of the flags --lease-duration and --write-timeout. */
int lock_timings_check(int64_t duration_ms, int64_t write_timeout_ms, struct error *err);

struct lock *lock_new(struct kube *kube, const struct lock_options *options,
                      const struct lock_handler *handler, void *arg);
/* Frees the lock without releasing the Lease, which then expires by itself. Accepts NULL. */
void lock_free(struct lock *lock);

/* Starts to acquire the Lease, or to release it if `wanted` is false. Before a release, every write
 * made under the Lease must have landed or failed. */
void lock_want(struct lock *lock, bool wanted);
/* Reads or renews the Lease ahead of schedule. Call this if another holder may have released the
 * Lease, or if `decorate` has something new to write. */
void lock_sync_soon(struct lock *lock);

enum lock_state lock_state(const struct lock *lock);
/* Returns a number that grows each time the Lease is acquired or etcd is restored. While the number
 * stays the same, no other process has held the Lease. */
unsigned lock_term(const struct lock *lock);
/* True if the lock found the Lease held under its own identity, by an earlier process. */
bool lock_resumed(const struct lock *lock);
/* True if the Lease is not wanted and no work remains to release it. */
bool lock_is_idle(const struct lock *lock);
/* Returns the holder that was last seen, or "" for none. */
const char *lock_holder(const struct lock *lock);
/* Returns why the last request failed, or NULL if it succeeded. */
const char *lock_problem(const struct lock *lock);

#endif
