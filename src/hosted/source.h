/* One release of one HostedCluster: reads the pull secret, pulls, tries again, and keeps it. */
#ifndef BATON_HOSTED_SOURCE_H
#define BATON_HOSTED_SOURCE_H

#include "hosted/view.h"
#include "kube/client.h"

struct source;

struct source *source_new(struct kube *kube, const char *image, void (*changed)(void *arg),
                          void *arg);
void source_free(struct source *source); /* accepts NULL */

/* Whether it is of this image, as it was named or by its digest. Accepts NULL for either. */
bool source_is_of(const struct source *source, const char *image);
/* The same by digest only. */
bool source_is_pinned(const struct source *source, const char *pinned);
struct pulled source_view(struct source *source, const char *cluster_uid,
                          const struct stamp *secrets);
/* Pulls if it has no release or if that is in `doubt`, with a back-off that an edit of the
 * cluster's spec cuts short. Returns when to call again, by clock_now(), or 0. */
int64_t source_follow(struct source *source, const json_t *cluster, bool doubt);

#endif
