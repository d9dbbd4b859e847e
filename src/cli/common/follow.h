/* Watches objects until a command has seen what it waits for. These functions run the event loop,
 * and survive a restart of the API server. */
#ifndef BATON_CLI_COMMON_FOLLOW_H
#define BATON_CLI_COMMON_FOLLOW_H

#include "base/json.h"
#include "kube/informer/cache.h"

enum { FOLLOW_CONTINUE, FOLLOW_DONE };

/* Set `check`, `arg` and `timeout`, and leave the other fields zero. */
struct follow_loop {
    /* Is called a few times a second. `outage` says why the caches may be out of date, or is NULL.
     * Returns FOLLOW_CONTINUE, FOLLOW_DONE or fail(). */
    int (*check)(const char *outage, void *arg, struct error *err);
    void *arg;
    int64_t timeout; /* 0 means no timeout */

    struct vec caches;
    struct timer *tick;
    int64_t deadline;
    int result;
    bool done;
    struct error *err;
};

/* Starts a watch on the named object, or on all objects of the kind if `name` is NULL, and returns
 * its cache. The loop owns the cache, and passes its `arg` to `changed`. */
const struct cache *follow_loop_watch(struct follow_loop *follow, struct kube *kube,
                                      const struct kind *kind, const char *namespace,
                                      const char *name,
                                      void (*changed)(const struct cached *, bool gone, void *arg),
                                      struct error *err);
/* Runs until `check` ends the wait or the timeout passes. Returns the last result of `check`, which
 * is FOLLOW_CONTINUE after a timeout. */
int follow_loop_run(struct follow_loop *follow, struct kube *kube, struct error *err);
void follow_loop_free(struct follow_loop *follow);

struct follow_request {
    const struct kind *kind;
    const char *namespace, *name;
    int64_t timeout;
    /* Works like follow_loop.check, and is also called whenever the object changes. */
    int (*check)(const json_t *object, const char *outage, void *arg, struct error *err);
    void *arg;
};

/* Runs a follow loop on one object, and returns as follow_loop_run() does. Fails if the object does
 * not exist or is deleted. */
int object_follow(struct kube *kube, const struct follow_request *request, struct error *err);

#endif
