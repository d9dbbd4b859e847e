/* The operator's leader election Leases. Each is stored with the owner id as a suffix, so that each
 * version has its own leader. The operator sees only the name without the suffix, the "bare" name.
 *
 * Whoever holds the Lease with the bare name is therefore an instance without a sidecar, which no
 * fence restricts. While it runs, this operator may not lead and its sidecar claims nothing. */
#ifndef BATON_SIDECAR_OWNER_ELECTION_H
#define BATON_SIDECAR_OWNER_ELECTION_H

#include "sidecar/context.h"
#include "sidecar/policy/alias.h"

struct election {
    const struct alias *alias;
    char *namespace; /* the namespace in which the operator last used the Lease */
    struct lease_observation bare;
    json_t *written;     /* the suffixed Lease, as this pod's operator last wrote it */
    char *ending_holder; /* the holder of `written` when a restart began */
};

/* Adds the election Leases to the sidecar's aliases, and reads the bare Leases once, running the
 * event loop meanwhile. `unfenced_gone` is called when an instance without a sidecar has
 * stopped. */
struct elections *elections_new(struct sidecar *sidecar, void (*unfenced_gone)(struct sidecar *));
void elections_free(struct elections *elections); /* accepts NULL */

/* Records the reply to a GET of the bare Lease. */
void elections_observe_bare(struct elections *elections, struct election *election,
                            const char *namespace, const struct kube_reply *reply);
/* Returns an election whose bare Lease is held, or NULL. */
const struct election *elections_held_without_sidecar(const struct elections *elections);
void election_note_written(struct election *election, struct span lease);
/* Appends the "NAMESPACE/NAME" of each suffixed Lease to the array `names`. */
void elections_report(const struct elections *elections, json_t *names);

/* These two functions let the next operator process lead at once. elections_note_holders() records
 * which Leases the running process holds. elections_release() releases them once it has ended. */
void elections_note_holders(struct elections *elections);
void elections_release(struct elections *elections);
/* Runs the event loop until the requests of elections_release() have been answered. */
void elections_flush(struct elections *elections);

#endif
