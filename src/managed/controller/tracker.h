/* Keeps a ManagedOperator's view up to date, and runs the jobs that its plans ask for. */
#ifndef BATON_MANAGED_CONTROLLER_TRACKER_H
#define BATON_MANAGED_CONTROLLER_TRACKER_H

#include "managed/plan/view.h"
#include "runtime/part.h"

struct managed_tracker;

/* The tracker keeps its own copy of the spec. */
struct managed_tracker *managed_tracker_new(struct task *task, const json_t *object);
void managed_tracker_free(struct managed_tracker *tracker); /* accepts NULL */
/* True if the tracker was made for the object's current spec. */
bool managed_tracker_fits(const struct managed_tracker *tracker, const json_t *object);
/* Fills in a view, which is valid until the loop next runs. */
void managed_tracker_view(struct managed_tracker *tracker, struct managed_view *view);
void managed_view_free(struct managed_view *view);
/* Starts and stops jobs as a plan asks, and frees what `jobs` holds. */
void managed_tracker_run(struct managed_tracker *tracker, struct managed_jobs *jobs);

#endif
