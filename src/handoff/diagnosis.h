/* Why a resource is where it is, and what would move it on. Pure. */
#ifndef BATON_HANDOFF_DIAGNOSIS_H
#define BATON_HANDOFF_DIAGNOSIS_H

#include "handoff/operator.h"

struct subject {
    const struct kind *kind; /* &kind_lease for the default owner's Lease */
    const char *namespace, *name;
    const struct marks *marks;
    bool terminating;
};

/* Its text may come from the cluster, and is not yet printable. */
struct diagnosis {
    char reason[64]; /* one stable word: Settled, DesiredOwnerStopped, or an owner's own */
    char message[512];
    char way_out[256]; /* "" if there is nothing to do */
    char since[40];    /* "" unless an owner reports it */
};

/* A resource that is waiting, standing for `count` with the same reason. */
struct blocker {
    char name[2 * NAME_SIZE];
    size_t count;
    struct diagnosis why;
};

void diagnose(const struct subject *subject, const struct operator_view *view, int64_t now,
              struct diagnosis *ret);
/* Adds what a deletion waits for to the diagnosis of a resource with this metadata.finalizers. */
void diagnose_finalizers(const struct subject *subject, struct span finalizers,
                         struct diagnosis *diagnosis);

#endif
