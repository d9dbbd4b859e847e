/* The operator's election Leases. Each gets the owner id as a suffix, so that each version has a
 * leader; the operator sees only the name that it knows.
 *
 * Whoever holds a Lease under the bare name is therefore an instance without a sidecar. It obeys no
 * fence, so while it runs this operator may not lead, and nothing is claimed for it. */
#ifndef BATON_SIDECAR_ELECTION_H
#define BATON_SIDECAR_ELECTION_H

#include "kube/route.h"
#include "sidecar/state.h"

struct election {
    const char *name;
    char *suffixed;
    struct lease_sight bare;
    char *bare_namespace;
};

/* Takes a first look at the bare Leases, running the loop. */
struct elections *elections_new(struct sidecar *sidecar);
void elections_free(struct elections *elections); /* accepts NULL */

struct election *elections_find(const struct elections *elections, const char *name);
/* If the request names an election Lease, gives it the suffix and returns that election. */
struct election *elections_claim_route(const struct elections *elections, struct route *route);
void election_add_renamed(struct buf *out, const struct election *election, struct span lease,
                          const struct meta *meta);

/* Learns from a read of the bare Lease. */
void elections_see(struct elections *elections, struct election *election, const char *namespace,
                   const struct kube_reply *reply);
/* An election whose bare Lease is held, or NULL. */
const struct election *elections_rival(const struct elections *elections);

#endif
