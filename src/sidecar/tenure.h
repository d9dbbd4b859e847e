/* This pod's right to write: its owner's Lease, the other owners' liveness, and the Leases of dead
 * owners, which it borrows to take their resources over. */
#ifndef BATON_SIDECAR_TENURE_H
#define BATON_SIDECAR_TENURE_H

#include "sidecar/fence.h"
#include "sidecar/state.h"

struct tenure_handler {
    /* The standing, an owner's liveness or a loan has changed. */
    void (*changed)(struct sidecar *sidecar);
    /* The Lease was renewed again after a lapse: other connections may have died unnoticed. */
    void (*reconnected)(struct sidecar *sidecar);
    char *(*report)(struct sidecar *sidecar);
};

struct tenure *tenure_new(struct sidecar *sidecar, const struct tenure_handler *handler);
void tenure_free(struct tenure *tenure); /* accepts NULL */

/* Whether the operator has a connection open. */
void tenure_connected(struct tenure *tenure, bool connected);
/* Call it when a list of the ledger's has ended. */
void tenure_review(struct tenure *tenure);
/* Publishes the report soon. */
void tenure_report(struct tenure *tenure);
/* Releases the Leases once every write has settled, and then ends the daemon. */
void tenure_stop(struct tenure *tenure);

enum standing tenure_standing(const struct tenure *tenure);
/* Why it is not active, to be freed. */
char *tenure_explain(const struct tenure *tenure);
const struct roster *tenure_roster(const struct tenure *tenure);

/* Every write, the operator's and the sidecar's own, is counted: the Lease is not released under
 * it. Ending one returns until when it may still land, or 0 if its outcome is known. */
void tenure_write_begins(struct tenure *tenure);
int64_t tenure_write_ends(struct tenure *tenure, bool outcome_unknown);

/* Points *loan at the Lease of `owner`, or for NULL at none. A Lease is taken while any loan points
 * at it, and released afterwards. */
void tenure_borrow(struct tenure *tenure, struct loan **loan, const char *owner);
bool loan_held(const struct loan *loan, const char *owner); /* accepts NULL */

#endif
