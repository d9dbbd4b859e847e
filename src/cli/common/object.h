/* Reads and writes whole objects for the commands, and reads their status. The functions that take
 * a client block, and run the event loop meanwhile. */
#ifndef BATON_CLI_COMMON_OBJECT_H
#define BATON_CLI_COMMON_OBJECT_H

#include "base/json.h"
#include "kube/informer/watch.h"

#define BATON_GROUP "baton.dev"
/* How many times a command repeats a read and a write when the write gets a 409 Conflict. */
#define MAX_CONFLICTS 50

#define NOT_OBSERVED "no controller has looked at the current spec yet"

/* Gets an object. If it does not exist, succeeds and leaves NULL in *ret. */
int object_find(struct kube *kube, const struct kind *kind, const char *namespace, const char *name,
                json_t **ret, struct error *err);
/* Gets an object, and fails if it does not exist. */
json_t *object_get(struct kube *kube, const struct kind *kind, const char *namespace,
                   const char *name, struct error *err);
/* Returns the listed objects as an array. */
json_t *object_list(struct kube *kube, const struct watch_options *options, struct error *err);
/* Sends a write with strict field validation, so the API server refuses unknown fields. A PATCH is
 * sent as a merge patch. */
const struct kube_reply *object_send(struct kube *kube, const char *method, const char *path,
                                     const json_t *body, bool dry_run);

/* True if status.observedGeneration has caught up with metadata.generation. */
bool object_is_observed(const json_t *object);
/* Returns a field, such as "reason", of the object's condition of that type, or NULL. */
const char *condition_text(const json_t *object, const char *type, const char *member);
bool condition_is_true(const json_t *object, const char *type);

/* Returns status.phase, or "Pending" while the status is of an older generation. */
const char *object_phase(const json_t *object);
bool object_is_completed_or_blocked(const json_t *object);
/* Returns the Progressing condition's message, or NOT_OBSERVED while the status is of an older
 * generation. */
const char *object_progress_message(const json_t *object);

/* Returns text such as "in 5m" or "5m ago". The caller frees it. */
char *relative_time(int64_t then, int64_t wall);

#endif
