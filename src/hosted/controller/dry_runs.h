/* Sends the server-side dry runs that a HostedCluster's plan requests, a few at a time, and keeps
 * their results. */
#ifndef BATON_HOSTED_CONTROLLER_DRY_RUNS_H
#define BATON_HOSTED_CONTROLLER_DRY_RUNS_H

#include "hosted/plan/view.h"
#include "kube/client/client.h"

struct dry_runs;

/* The callback `changed` is called after each reply. */
struct dry_runs *dry_runs_new(struct kube *kube, void (*changed)(void *arg), void *arg);
void dry_runs_free(struct dry_runs *dry_runs);

/* Returns a map from request keys to struct dry_run_result. */
const struct map *dry_runs_results(const struct dry_runs *dry_runs);
/* Starts the requested dry runs, and forgets all others. A dry run that the server rejected or did
 * not answer is retried for as long as it is requested. Returns the clock_now() time at which to
 * call this function again, or 0. */
int64_t dry_runs_update(struct dry_runs *dry_runs, const struct vec *requested);

#endif
