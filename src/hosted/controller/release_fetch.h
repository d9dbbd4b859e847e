/* Fetches one release for one HostedCluster: reads the pull secret, pulls the image, retries on
 * failure, and keeps the result. */
#ifndef BATON_HOSTED_CONTROLLER_RELEASE_FETCH_H
#define BATON_HOSTED_CONTROLLER_RELEASE_FETCH_H

#include "hosted/plan/view.h"
#include "kube/client/client.h"

struct release_fetch;

struct release_fetch *release_fetch_new(struct kube *kube, const char *image,
                                        void (*changed)(void *arg), void *arg);
void release_fetch_free(struct release_fetch *fetch); /* accepts NULL */

/* True if the fetch is for `image`, by its original reference or by digest. Either argument may be
 * NULL. */
bool release_fetch_matches(const struct release_fetch *fetch, const char *image);
/* True if the fetch has pulled a release whose reference by digest is `pinned`. Either argument may
 * be NULL. */
bool release_fetch_matches_digest(const struct release_fetch *fetch, const char *pinned);
/* Returns the result of the latest pull. The view borrows from the fetch. */
struct release_view release_fetch_view(struct release_fetch *fetch, const char *cluster_uid,
                                       const struct secrets *secrets);
/* Starts a pull if the fetch has no release yet, or if `pull_again` is true. Repeated pulls back
 * off. An edit of the HostedCluster's spec resets the back-off, but never overrides a registry's
 * Retry-After. Returns the clock_now() time at which to call this function again, or 0. */
int64_t release_fetch_update(struct release_fetch *fetch, const json_t *cluster, bool pull_again);

#endif
