/* The state that the sidecar's components share. Each folder uses only the folders above it here:
 *
 *   proxy/    HTTP between the operator and the API server; it knows nothing of ownership
 *   store/    what is known of each resource, and what the operator process has been shown
 *   policy/   the rules, as pure functions
 *   owner/    this version's Leases, who owns each resource, and restarts of the operator
 *   report/   Events, the report on the owner's Lease, and metrics
 *   handoff/  claims, releases and takeovers
 *   observe/  --observe
 *   filters/  what is done with each of the operator's requests
 */
#ifndef BATON_SIDECAR_CONTEXT_H
#define BATON_SIDECAR_CONTEXT_H

#include "kube/client/events.h"
#include "kube/discovery/discovery.h"
#include "sidecar/options.h"
#include "sidecar/store/recent_writes.h"
#include "sidecar/store/resources.h"

struct sidecar {
    const struct sidecar_options *options;
    const char *me;
    struct keys keys;
    struct daemon *daemon;
    struct kube *kube;
    struct discovery *discovery;
    struct events *events;
    struct server *server;
    struct requests *requests;
    bool stopping;

    /* The fields below are set up once the cluster's kinds are known. */
    struct profile profile;
    struct store store;
    struct informer *informer;
    /* set only with --observe */
    struct observer *observer;
    /* The remaining fields are set only without --observe. */
    struct watches *watches;
    struct deliveries *deliveries;
    struct owner_lease *lease;
    struct elections *elections;
    struct restarter *restarter;
    struct reporter *reporter;
    struct faults *faults;
    struct shared_changes *shared_changes;
    struct peers *peers;
    struct reconciler *reconciler;
    struct writes *writes;
    struct recent_writes recent_writes;
    struct vec aliases; /* the election Leases and the configuration copies */
};

#endif
