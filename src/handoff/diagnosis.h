/* Explains why a resource has its current owner, and what would let its move continue. Pure. */
#ifndef BATON_HANDOFF_DIAGNOSIS_H
#define BATON_HANDOFF_DIAGNOSIS_H

#include "handoff/operator.h"

struct subject {
    const struct kind *kind; /* &kind_lease for the default owner's Lease */
    const char *namespace, *name;
    const struct ownership_keys *marks;
    bool terminating;
};

/* The text may come from the cluster, and has not been made printable. */
struct diagnosis {
    char reason[64]; /* a stable word such as Settled, or a reason that a sidecar reports */
    char message[512];
    char way_out[256]; /* "" if the user has nothing to do */
    char since[40];    /* "" unless an owner reports it */
};

/* A waiting resource that represents `count` resources with the same reason. */
struct blocker {
    char name[2 * NAME_SIZE];
    size_t count;
    struct diagnosis why;
};

void diagnose(const struct subject *subject, const struct operator_view *view, int64_t now,
              struct diagnosis *ret);
/* Adds to the diagnosis that the resource moves with its controller, the handed-off resource of
 * that name. */
void diagnose_controller(const struct subject *subject, const char *controller,
                         struct diagnosis *diagnosis);
/* Adds to the diagnosis which finalizers the resource's deletion waits for. */
void diagnose_finalizers(const struct subject *subject, struct span finalizers,
                         struct diagnosis *diagnosis);

#endif
