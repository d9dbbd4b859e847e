/* The consequences of a write that was stored or held back: reports, wake-ups and restarts. */
#ifndef BATON_SIDECAR_FILTERS_OUTCOME_H
#define BATON_SIDECAR_FILTERS_OUTCOME_H

#include "sidecar/filters/write_view.h"

/* Call this for every reply of the API server, before the store is updated from the reply. */
void outcome_answered(const struct write_lookups *lookups, const struct kube_reply *reply);
/* Handles a write that was stored. `unconditional_shared` means that it passed only because this
 * version may write shared objects. */
void outcome_stored(const struct write_lookups *lookups, const struct kube_reply *reply,
                    bool unconditional_shared);
/* Handles a write that was refused or turned into a dry run. */
void outcome_held_back(const struct write_lookups *lookups,
                       const struct write_evaluation *evaluation);
/* Arranges for the write's resources to be reconciled again. Call this when a write was not sent
 * through no fault of the operator, which may not retry by itself. */
void outcome_wake_later(const struct write_lookups *lookups);

#endif
