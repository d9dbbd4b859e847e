/* A part of `baton controller`: one kind, and a function that plans for each of its objects.
 *
 * A part runs only while this process is the leader. It starts with empty caches each time the
 * process becomes the leader, so taking over from a crashed controller is no special case. */
#ifndef BATON_RUNTIME_PART_H
#define BATON_RUNTIME_PART_H

#include "kube/discovery/discovery.h"
#include "kube/informer/cache.h"
#include "runtime/plan.h"

/* The controller gets the rules of every ClusterRole that has this label. */
#define AGGREGATE_LABEL "baton.dev/aggregate-to-controller"

/* The executor's state for one object of the part's kind. It lives as long as the object exists. */
struct task;

/* The controller's flags that configure a part. */
struct part_settings {
    struct vec release_repositories;
    const char *image, *webhook_address; /* either may be NULL */
    const struct kube_options *kube;     /* for child processes */
};

struct part {
    const char *name; /* for --parts, and its files under deploy/ */
    const struct kind *kind;
    /* Builds a view from the task's caches, and calls a pure function to plan from it. A pass sees
     * all writes of its object's earlier passes. It also sees the statuses that other objects'
     * passes have written, though their steps may still be running. */
    void (*plan)(struct task *task, const struct pass *pass, struct plan *plan);
    /* Frees the pointer that `plan` stored in task_state(). It is not called for NULL. */
    void (*forget)(void *state);
    /* These start and stop the part's admission webhook, which every replica serves, leader or not.
     * Such a part needs --image. Both are NULL for the other parts. */
    void *(*serve)(struct kube *kube, struct discovery *discovery,
                   const struct part_settings *settings, struct error *err);
    void (*stop_serving)(void *server);
};

void **task_state(struct task *task);
/* Like task_state(), for state that all tasks of the part share. The last task to be forgotten must
 * free it. */
void **part_state(struct task *task);
const struct part_settings *task_settings(const struct task *task);
struct kube *task_kube(const struct task *task);
struct discovery *task_discovery(const struct task *task);
/* All objects of the part's kind, as JSON text. A change to any of them wakes every task. */
const struct cache *task_siblings(const struct task *task);
void task_wake(struct task *task);
/* Returns an observer for the task's caches. It wakes the task on a change, and writes the replies
 * to the task's writes through to the cache. */
struct cache_observer task_observer(struct task *task);

#endif
