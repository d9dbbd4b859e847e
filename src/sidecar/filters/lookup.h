/* Asks the API server which resources a write belongs to, and what the write would change. */
#ifndef BATON_SIDECAR_FILTERS_LOOKUP_H
#define BATON_SIDECAR_FILTERS_LOOKUP_H

#include "proxy/exchange.h"
#include "sidecar/context.h"
#include "sidecar/policy/attribution.h"
#include "sidecar/policy/effect.h"

struct write_lookups {
    /* The caller sets the fields in this group, and zeroes the rest. */
    struct sidecar *sidecar;
    struct exchange *exchange;
    struct managed_kind *kind; /* NULL unless the target's kind is handed off */
    int64_t deadline;          /* every lookup times out by this time */
    bool may_recall;           /* the target may come from sidecar->recent_writes */
    bool whole_target;         /* GET the full target, not only its metadata */
    /* Called when an attribution or a probe ends, which may be before the function that started it
     * returns. */
    void (*done)(void *arg);
    void *arg;

    struct body body;
    struct attribution attribution;
    /* If the target was recalled, its resourceVersion, which the write must require. Otherwise 0.
     */
    int64_t recalled_version;
    int64_t retry_after_ms; /* the Retry-After of the lookup that failed, or -1 */

    /* The result of lookups_probe(). */
    enum effect effect;
    int64_t probed_version;
    bool removes_owner;   /* the update removes an ownerReference, whatever else it changes */
    bool no_dry_run;      /* `effect` is a guess, because a dry run was not possible */
    int rejected_status;  /* the status with which the dry run was rejected, or 0 */
    struct buf rejection; /* the body of that rejection */

    struct kube_call *call;
    struct discovery_wait *discovery;
    struct lookup lookup;
    const struct kind *owner_kind;
    int64_t version_before;
    bool impersonating, rediscovered;
    struct buf stored;
    unsigned probes;
};

/* Reads the request's body. On failure *ret_status is the HTTP status to answer with. */
int lookups_read_body(struct write_lookups *lookups, int *ret_status, struct error *err);
/* Starts or restarts the attribution. With `live`, even resources that the store has as this
 * owner's are fetched. */
void lookups_attribute(struct write_lookups *lookups, bool live);
/* True if a later write to the target could rest on what this one leaves. */
bool lookups_target_is_recallable(const struct write_lookups *lookups);
/* Finds the effect of an update by a dry run. If only ownerReferences to resources change, those
 * resources become the subjects. */
void lookups_probe(struct write_lookups *lookups);
void lookups_free(struct write_lookups *lookups);

#endif
