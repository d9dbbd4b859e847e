/* The sidecar's parts, and what they share.
 *
 *   server    takes requests            ledger    what is known of each resource
 *   reads     the view                  sight     what the operator has been shown
 *   writes    the fence                 mover     claims and releases
 *   tunnel    exec and port-forward     tenure    the owner's Lease, and dead owners'
 *   election  the operator's Leases     journal   reports and metrics
 */
#ifndef BATON_SIDECAR_STATE_H
#define BATON_SIDECAR_STATE_H

#include "kube/events.h"
#include "sidecar/ledger.h"
#include "sidecar/sidecar.h"

struct sidecar {
    const struct sidecar_options *options;
    const char *me;
    struct keys keys;
    struct daemon *daemon;
    struct kube *kube;
    struct discovery *discovery;
    struct events *events;

    struct ledger ledger;
    struct sight *sight;
    struct server *server;
    struct writes *writes;
    /* These are NULL while observing, */
    struct tenure *tenure;
    struct mover *mover;
    struct elections *elections;
    struct journal *journal;
    /* and this at any other time. */
    struct observer *observer;
};

static inline struct object_ref resource_ref(const struct resource *resource)
{
    return (struct object_ref){ resource->source->kind, resource->namespace, resource->name,
                                resource->uid };
}

#endif
