/* What the sidecar says of its work: Events, the report on its Lease, and metrics. */
#ifndef BATON_SIDECAR_JOURNAL_H
#define BATON_SIDECAR_JOURNAL_H

#include "sidecar/fence.h"
#include "sidecar/state.h"

struct journal *journal_new(struct sidecar *sidecar);
void journal_free(struct journal *journal); /* accepts NULL */

/* A patch of the mover's has landed. */
void journal_step(struct journal *journal, const struct resource *resource, enum move_step step,
                  const char *from, const char *heir);
/* Records what a resource's move is waiting for now. */
void journal_wait(struct journal *journal, struct resource *resource, enum move_wait wait,
                  bool overdue);
/* `resource` may be NULL. */
void journal_refusal(struct journal *journal, enum cause cause, const char *request,
                     const char *why, const struct resource *resource);

/* Writes to a shared object. After a dry run it finds out whether the write would have changed it.
 */
void journal_shared_refusal(struct journal *journal, const struct route *route);
void journal_dry_run(struct journal *journal, const struct route *route, struct span result);
void journal_landed(struct journal *journal, const struct route *route);

char *journal_report(const struct journal *journal); /* to be freed */
void journal_metrics(const struct journal *journal, struct buf *out);

#endif
