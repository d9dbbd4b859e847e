/* Manages the owner's Lease, which this pod must hold in order to write. Also tracks which other
 * owners are alive, and takes a dead owner's Lease in order to take over its resources. */
#ifndef BATON_SIDECAR_OWNER_LEASE_H
#define BATON_SIDECAR_OWNER_LEASE_H

#include "sidecar/context.h"
#include "sidecar/policy/write.h"

struct owner_lease_handler {
    /* Called when this pod's state, an owner's liveness or a takeover has changed. */
    void (*changed)(struct sidecar *sidecar);
    /* Called when the Lease is renewed after a lapse, during which other connections may have died
     * unnoticed. */
    void (*reconnected)(struct sidecar *sidecar);
    /* Called, possibly more than once, when every Lease is released after owner_lease_resign(). */
    void (*released)(struct sidecar *sidecar);
    /* Returns the report to store on the Lease, as text that the caller frees. `previous` is the
     * report that is there now, or NULL. */
    char *(*report)(struct sidecar *sidecar, const char *previous);
};

struct owner_lease *owner_lease_new(struct sidecar *sidecar,
                                    const struct owner_lease_handler *handler);
void owner_lease_free(struct owner_lease *lease); /* accepts NULL */

/* Schedules a re-evaluation. Call this when the operator connects or disconnects, and when the
 * informer has listed. */
void owner_lease_review(struct owner_lease *lease);
/* Schedules an update of the report on the Lease. */
void owner_lease_report(struct owner_lease *lease);
/* Stops this pod's writes permanently, and releases the Leases once no write can still be
 * stored. */
void owner_lease_resign(struct owner_lease *lease);

enum lease_state owner_lease_state(const struct owner_lease *lease);
/* Like owner_lease_state(), but for writes to an election Lease, which need not wait for this pod's
 * lists after the sidecar has restarted. */
enum lease_state owner_lease_election_state(const struct owner_lease *lease);
/* Returns why this pod is not LEASE_ACTIVE. The caller frees the text. */
char *owner_lease_explain(const struct owner_lease *lease);
/* Returns the time until which the writes of a sidecar that crashed in this pod may still be
 * stored, or 0 if none crashed. */
int64_t owner_lease_crash_settles_at(const struct owner_lease *lease);
/* True if this pod holds the Lease and only its first lists keep it from becoming active. */
bool owner_lease_awaits_first_lists(const struct owner_lease *lease);

/* These two functions count the writes in flight, both the operator's and the sidecar's, so that
 * the Lease is not released during one. owner_lease_write_ends() returns the time until which the
 * write may still be stored, or 0 if its outcome is known. */
void owner_lease_write_begins(struct owner_lease *lease);
int64_t owner_lease_write_ends(struct owner_lease *lease, bool outcome_unknown);

/* Returns the cache of all owners' Leases, or NULL until they have been listed once. */
const struct owner_leases *owner_lease_cache(const struct owner_lease *lease);
/* Records an owner id that was seen in a label. An id that has no Lease counts as dead after one
 * Lease duration. */
void owner_lease_note_id(struct owner_lease *lease, const char *id);
/* Returns the other ids that have a Lease or were seen in a label, joined by commas. The caller
 * frees the text. */
char *owner_lease_other_ids(const struct owner_lease *lease);
bool owner_lease_is_alive(const struct owner_lease *lease, const char *id);
/* True if this process has seen a Lease of that other id, even one that has since been deleted. */
bool owner_lease_was_seen(const struct owner_lease *lease, const char *id);

/* Points *takeover at the takeover of `owner`'s Lease, or clears it if `owner` is NULL. The sidecar
 * tries to hold that Lease while anything points at the takeover, and releases it afterwards. */
void takeover_set(struct owner_lease *lease, struct takeover **takeover, const char *owner);
bool takeover_holds(const struct takeover *takeover, const char *owner); /* accepts NULL */

#endif
