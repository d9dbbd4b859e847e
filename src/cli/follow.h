/* Following objects until a command has seen what it waits for. It outlasts a restart of the API
 * server, and runs the loop. */
#ifndef BATON_CLI_FOLLOW_H
#define BATON_CLI_FOLLOW_H

#include "base/json.h"
#include "kube/cache.h"

enum { FOLLOW_ON, FOLLOW_DONE };

/* Set the first three; the rest start at zero. */
struct follower {
    /* Runs a few times a second. `outage` says why the caches may be out of date, or is NULL.
     * Returns FOLLOW_ON, FOLLOW_DONE or fail(). */
    int (*look)(const char *outage, void *arg, struct error *err);
    void *arg;
    int64_t timeout; /* 0: never */

    struct vec caches;
    struct timer *tick;
    int64_t deadline;
    int result;
    bool done;
    struct error *err;
};

/* A cache of whole objects: the one that is named, or all. `changed` gets the follower's `arg`. */
const struct cache *follower_add(struct follower *follower, struct kube *kube,
                                 const struct kind *kind, const char *namespace, const char *name,
                                 void (*changed)(const struct cached *, bool gone, void *arg),
                                 struct error *err);
/* Returns what `look` last did, which is FOLLOW_ON at the time-out. */
int follower_run(struct follower *follower, struct kube *kube, struct error *err);
void follower_free(struct follower *follower);

struct following {
    const struct kind *kind;
    const char *namespace, *name;
    int64_t timeout;
    /* As a follower's, and at each change too. */
    int (*look)(const json_t *object, const char *outage, void *arg, struct error *err);
    void *arg;
};

/* A follower of one object. Fails if that is missing or gets deleted. */
int object_follow(struct kube *kube, const struct following *following, struct error *err);

#endif
