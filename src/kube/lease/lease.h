/* Tracks what repeated reads of a Lease show about its holder. This file does no I/O. */
#ifndef BATON_KUBE_LEASE_LEASE_H
#define BATON_KUBE_LEASE_LEASE_H

#include <stdint.h>

#include "base/span.h"

/* A zeroed observation means that the Lease was never seen. Times are clock_now() times. */
struct lease_observation {
    char holder[256]; /* The holder is "" if the Lease has been released. */
    int64_t version, duration_ms;
    int64_t unchanged_since;
    /* After the first read, this time depends on the holder's clock and is only an estimate. */
    int64_t renewed_at;
};

void lease_observe(struct lease_observation *observed, struct span lease, int64_t now,
                   int64_t wall);

/* Returns the time until which the holder can be assumed to be running, or 0 if there is no holder.
 * This may be earlier than lease_free_at(), because each function errs on its own safe side. */
int64_t lease_alive_until(const struct lease_observation *observed);
/* Returns the time from which the Lease may be taken. This never trusts another machine's clock. */
int64_t lease_free_at(const struct lease_observation *observed);

#endif
