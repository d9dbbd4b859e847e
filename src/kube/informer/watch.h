/* Lists a collection in pages and then watches it. The watch handles bookmarks, expired
 * resourceVersions, server restarts, dead connections and a restored etcd. It stores no objects:
 * the caller extracts what it needs from each object's JSON text. */
#ifndef BATON_KUBE_INFORMER_WATCH_H
#define BATON_KUBE_INFORMER_WATCH_H

#include "kube/client/client.h"
#include "kube/object/kind.h"

struct watch;

/* watch_start() copies these options. A NULL namespace or selector selects everything. */
struct watch_options {
    const struct kind *kind;
    const char *namespace, *label_selector, *field_selector;
    bool metadata_only;
    bool list_only; /* If true, nothing is watched after `list_end`. */
    /* The server is asked to end each watch request after one to two times this period. A request
     * that is still open a little later counts as dead. 0 means five minutes. */
    int64_t period_ms;
    /* Among the watches that share this optional queue, only a few list at a time, so that watching
     * every kind does not overload the server. The vec must start empty and outlive the watches. */
    struct vec *list_queue;
};

/* Every callback except `object` is optional. No callback runs before watch_start() returns. A
 * callback may stop or relist any watch, including its own. */
struct watch_handler {
    /* Runs when a consistent list begins. A new list may begin before the previous list has
     * ended. */
    void (*list_begin)(void *arg);
    /* Receives an item of the list, or a later change. `gone` means that the object was deleted or
     * no longer matches the selectors. */
    void (*object)(struct span object, bool gone, void *arg);
    /* Runs when the list is complete. An object that was not delivered since `list_begin` does not
     * exist. */
    void (*list_end)(void *arg);
    /* Runs when a list or a watch request has failed. The request will be retried. */
    void (*failed)(const struct error *err, void *arg);
    /* Runs when the watch resumes from its old position after a failure, without a new list. */
    void (*resumed)(void *arg);
};

struct watch *watch_start(struct kube *kube, const struct watch_options *options,
                          const struct watch_handler *handler, void *arg);
/* Cancels the current request, and lists again now. */
void watch_relist(struct watch *watch);
/* Ends a back-off early, for a caller who knows that the server is reachable again. */
void watch_retry(struct watch *watch);
/* Returns the resourceVersion up to which every change has been delivered, or "" until a list has
 * ended. */
const char *watch_position(const struct watch *watch);
/* Returns the clock_now() time at which the latest list was requested. Anything received from
 * another source after that time may be newer than the list. */
int64_t watch_list_asked_at(const struct watch *watch);
/* True if the current list was started because the server's resourceVersions went back. The listed
 * objects then replace earlier ones, whatever their versions. */
bool watch_rewound(const struct watch *watch);
/* True if a list has completed and the last list or watch request did not fail. */
bool watch_current(const struct watch *watch);
void watch_stop(struct watch *watch); /* accepts NULL */

/* Makes one paged list, and runs the loop until the list ends or first fails. The handler's
 * `failed` is not called. */
int watch_list(struct kube *kube, const struct watch_options *options,
               const struct watch_handler *handler, void *arg, struct error *err);

#endif
