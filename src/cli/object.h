/* Whole objects, as the commands read and write them. Each call runs the loop. */
#ifndef BATON_CLI_OBJECT_H
#define BATON_CLI_OBJECT_H

#include "base/json.h"
#include "kube/watch.h"

#define BATON_GROUP "baton.dev"
/* How often a write is decided afresh, when the object changes between the read and the write. */
#define MAX_CONFLICTS 50

/* Leaves NULL in *ret if there is no such object. */
int object_find(struct kube *kube, const struct kind *kind, const char *namespace, const char *name,
                json_t **ret, struct error *err);
/* The same, but that is a failure. */
json_t *object_get(struct kube *kube, const struct kind *kind, const char *namespace,
                   const char *name, struct error *err);
/* An array. */
json_t *object_list(struct kube *kube, const struct watch_options *options, struct error *err);
/* A PATCH is a merge patch. The server refuses a field that it does not know. */
const struct kube_reply *object_send(struct kube *kube, const char *method, const char *path,
                                     const json_t *body, bool dry_run);

/* Whether the status is of the current generation. */
bool object_is_observed(const json_t *object);
/* A member of the condition of that type, or NULL. */
const char *condition_text(const json_t *object, const char *type, const char *member);
/* "in 5m" or "5m ago". To be freed. */
char *relative_time(int64_t then, int64_t wall);

#endif
