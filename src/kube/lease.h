/* What can be known of a Lease by looking at it from time to time. Pure. */
#ifndef BATON_KUBE_LEASE_H
#define BATON_KUBE_LEASE_H

#include <stdint.h>

#include "base/span.h"

/* Zero-initialised: never seen. Times are by clock_now(). */
struct lease_sight {
    char holder[256]; /* "": released */
    int64_t version, duration_ms;
    int64_t unchanged_since;
    int64_t renewed_at; /* at first sight this rests on the holder's clock, and is only a guess */
};

void lease_see(struct lease_sight *sight, struct span lease, int64_t now, int64_t wall);

/* The two questions differ, as each errs on its own safe side. */
/* Until when there is reason to believe that its holder runs. */
int64_t lease_alive_until(const struct lease_sight *sight);
/* From when it may be taken. This never trusts another machine's clock. */
int64_t lease_free_at(const struct lease_sight *sight);

#endif
