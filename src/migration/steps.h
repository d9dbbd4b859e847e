/* The writes of each stage. Pure. */
#ifndef BATON_MIGRATION_STEPS_H
#define BATON_MIGRATION_STEPS_H

#include "migration/assess.h"
#include "runtime/plan.h"

/* Adds the steps of a resource's current stage. Each step's name describes it for a person to
 * read. */
void steps_of_stage(struct plan *plan, const struct migration_spec *spec,
                    const struct migration_view *view, const struct assessment *assessment);
void steps_to_retire(struct plan *plan, const struct migration_view *view,
                     const struct cached *original);
void step_to_delete_crd(struct plan *plan, const struct migration_view *view);

#endif
