/* Keeps a migration's view up to date, and runs the jobs that its plans ask for. */
#ifndef BATON_MIGRATION_TRACKER_H
#define BATON_MIGRATION_TRACKER_H

#include "kube/discovery/discovery.h"
#include "migration/view.h"

struct migration_tracker;

/* The object's spec and the observer are copied. */
struct migration_tracker *migration_track(struct kube *kube, struct discovery *discovery,
                                          const json_t *object,
                                          const struct cache_observer *observer);
void migration_untrack(struct migration_tracker *tracker); /* accepts NULL */
/* True if the tracker still matches this object's spec. */
bool migration_tracks(const struct migration_tracker *tracker, const json_t *object);

/* The view is valid until the loop next runs. */
const struct migration_view *migration_view(struct migration_tracker *tracker);
void migration_do_jobs(struct migration_tracker *tracker, const struct migration_jobs *jobs);

#endif
