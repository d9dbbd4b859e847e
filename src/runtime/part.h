/* A part of `baton controller`: one kind, and a function that plans for each of its objects.
 *
 * A part runs only while this process leads. It is started afresh, with empty caches, each time it
 * becomes the leader, so taking over from a crashed controller is no special case. */
#ifndef BATON_RUNTIME_PART_H
#define BATON_RUNTIME_PART_H

#include "kube/cache.h"
#include "runtime/plan.h"

/* One object of the part's kind, for as long as it exists. */
struct task;

/* The controller's flags that are for a part. */
struct part_settings {
    struct vec release_repositories;
};

struct part {
    const char *name; /* for --parts, and its files under deploy/ */
    const struct kind *kind;
    /* Gathers a view from the task's caches and has a pure function plan from it. Passes of one
     * part never overlap, and each sees the writes of those before it. */
    void (*plan)(struct task *task, const struct pass *pass, struct plan *plan);
    /* Frees what `plan` left in task_state(), which is not NULL. */
    void (*forget)(void *state);
};

void **task_state(struct task *task);
/* The same for what all tasks of the part share. The last of them to be forgotten frees it. */
void **part_state(struct task *task);
const struct part_settings *task_settings(const struct task *task);
struct kube *task_kube(const struct task *task);
struct discovery *task_discovery(const struct task *task);
/* All objects of the part's kind, as JSON text. A change to any of them wakes every task. */
const struct cache *task_siblings(const struct task *task);
void task_wake(struct task *task);
/* It wakes the task, and has its caches learn from the replies to the task's writes. */
struct cache_observer task_observer(struct task *task);

#endif
