/* Pure functions on a HostedCluster's status.version.history, which lists the newest release
 * first. */
#ifndef BATON_HOSTED_PLAN_HISTORY_H
#define BATON_HOSTED_PLAN_HISTORY_H

#include "hosted/release/release.h"

#define HISTORY_LENGTH 50

/* These two functions take a HostedCluster's status, and return NULL if it has no such entry. */
json_t *history_newest(const json_t *status);
const json_t *history_last_completed(const json_t *status);

/* Returns the entry of status.snapshots with that name, or NULL. entry_pinned() works on it. */
const json_t *snapshot_find(const json_t *status, const char *name);

bool entry_is_partial(const json_t *entry);
/* Returns the entry's image as a reference by digest, which the caller frees. Returns NULL if the
 * entry lacks an image or a digest. */
char *entry_pinned(const json_t *entry);

/* Fails if `version` may not follow the newest entry's version without FORCE_ANNOTATION. */
int history_allows(const json_t *status, const char *version, struct error *err);
/* Fails unless `version` has the same minor version as `earlier_version`, or the next one. */
int version_may_follow(const char *earlier_version, const char *version, struct error *err);
void history_begin(json_t *status, const char *image, const struct release *release, int64_t wall);
void history_complete(json_t *status, int64_t wall);

#endif
