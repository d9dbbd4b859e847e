/* status.version.history of a HostedCluster, newest first. Pure. */
#ifndef BATON_HOSTED_HISTORY_H
#define BATON_HOSTED_HISTORY_H

#include "hosted/release.h"

#define HISTORY_LENGTH 50

/* These take the status, and give NULL if there is no such entry. */
json_t *history_newest(const json_t *status);
const json_t *history_last_completed(const json_t *status);

bool entry_is_partial(const json_t *entry);
/* The entry's image by digest, to be freed; or NULL. */
char *entry_pinned(const json_t *entry);

/* Whether the newest entry may be followed by this version without force. */
int history_allows(const json_t *status, const char *version, struct error *err);
void history_begin(json_t *status, const char *image, const struct release *release, int64_t wall);
void history_complete(json_t *status, int64_t wall);

#endif
