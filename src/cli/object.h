/* Whole objects, as the commands read, write and follow them. Each call runs the loop. */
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
/* An array. `ret_status`, which is optional, gets the HTTP status of a failure. */
json_t *object_list(struct kube *kube, const struct watch_options *options, int *ret_status,
                    struct error *err);
/* A PATCH is a merge patch. The server refuses a field that it does not know. */
const struct kube_reply *object_send(struct kube *kube, const char *method, const char *path,
                                     const json_t *body, bool dry_run);

/* Whether the status is of the current generation. */
bool object_is_observed(const json_t *object);
/* A member of the condition of that type, or NULL. */
const char *condition_text(const json_t *object, const char *type, const char *member);
/* "in 5m" or "5m ago". To be freed. */
char *relative_time(int64_t then, int64_t wall);

enum { FOLLOW_ON, FOLLOW_DONE };

struct following {
    const struct kind *kind;
    const char *namespace, *name;
    int64_t timeout; /* 0: never */
    /* Runs at each change, and a few times a second. `outage` says why the object may be out of
     * date, or is NULL. Returns FOLLOW_ON, FOLLOW_DONE or fail(). */
    int (*look)(const json_t *object, const char *outage, void *arg, struct error *err);
    void *arg;
};

/* Outlasts a restart of the API server. Fails if the object is missing or gets deleted. Returns
 * FOLLOW_ON at the time-out. */
int object_follow(struct kube *kube, const struct following *following, struct error *err);

#endif
