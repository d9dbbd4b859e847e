/* Puts an attributed write before the fence, and words the answer. */
#ifndef BATON_SIDECAR_JUDGE_H
#define BATON_SIDECAR_JUDGE_H

#include "sidecar/attribution.h"
#include "sidecar/fence.h"

struct judgement {
    struct verdict verdict;
    bool shared;                 /* it was judged as a shared object's */
    struct resource *culprit;    /* whose state stands in its way */
    const struct resource *spot; /* for a shared object: a resource that is out of view */
    const char *writer;          /* and the owner whose updates of it land */
    struct vec held;             /* what must not move while it is in flight; not pinned */
};

/* `attribution` is NULL for a write that only needs this pod to hold its Lease. */
void judge(struct sidecar *sidecar, const struct attribution *attribution, enum action action,
           struct judgement *ret);
/* Why it may not pass, to be freed. */
char *judgement_explain(const struct sidecar *sidecar, const struct attribution *attribution,
                        const struct judgement *judgement, enum action action);
void judgement_free(struct judgement *judgement);

#endif
