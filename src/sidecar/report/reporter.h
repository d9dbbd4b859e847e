/* Records the sidecar's moves and refusals, for Events, the report on its Lease, and metrics. */
#ifndef BATON_SIDECAR_REPORT_REPORTER_H
#define BATON_SIDECAR_REPORT_REPORTER_H

#include "sidecar/context.h"
#include "sidecar/policy/move.h"
#include "sidecar/policy/write.h"

struct reporter {
    struct sidecar *sidecar;
    json_t *refusals, *shared, *untied; /* the report's lists with the same names */
    size_t steps[MOVE_WAKE + 1], refused[CAUSE_OWN_ADDRESS + 1], dry_runs;
    struct timer *orphan_check;
    bool had_orphans;
};

struct reporter *reporter_new(struct sidecar *sidecar);
void reporter_free(struct reporter *reporter); /* accepts NULL */

/* Records that one of the reconciler's patches was stored. */
void reporter_step(struct reporter *reporter, const struct resource *resource, enum move_step step,
                   const char *from, const char *to);
/* Records that a resource's move waits for something else. `overdue` means that the move goes ahead
 * although the resource is still busy. */
void reporter_wait(struct reporter *reporter, const struct resource *resource, bool overdue);
/* Records a refused write. `resource` is NULL if the write belongs to no resource. */
void reporter_refusal(struct reporter *reporter, enum refusal_cause cause, const char *request,
                      const char *why, const struct resource *resource);

/* The next three functions record a write to a shared object that was refused, turned into a dry
 * run, or stored. */
void reporter_shared_refusal(struct reporter *reporter, const struct route *route);
void reporter_dry_run(struct reporter *reporter, const struct route *route);
void reporter_shared_stored(struct reporter *reporter, const struct route *route);
/* Record that this version's dry runs have left a change which is not stored, or none. */
void reporter_dry_run_pending(struct reporter *reporter, const struct route *route);
void reporter_dry_run_settled(struct reporter *reporter, const struct route *route);
/* Records a write to an object that is neither tied to a resource nor declared shared. A create is
 * recorded only if a label or annotation names a resource, because nothing else suggests that the
 * object will be written again. */
void reporter_untied(struct reporter *reporter, const struct route *route, const struct meta *meta,
                     bool created);

/* Returns a flag that would probably tie the object to a resource, or NULL. The caller frees it. */
char *reporter_suggest_tie(const struct sidecar *sidecar, const char *namespace,
                           const struct meta *meta);
/* True if no running version reconciles the resource. */
bool reporter_is_orphaned(const struct sidecar *sidecar, const struct resource *resource);
const char *wait_reason(enum move_wait wait);
/* Returns a message that says what the resource's move is waiting for. The caller frees it. */
char *wait_explain(const struct sidecar *sidecar, const struct resource *resource);
/* Returns the text as a JSON string, truncated to fit in a report. */
json_t *report_excerpt(const char *text);

#endif
