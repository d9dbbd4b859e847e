/* Runs the spec.checks of a rollout periodically: Prometheus queries, and the health of other
 * resources. */
#ifndef BATON_RUNTIME_CHECKS_H
#define BATON_RUNTIME_CHECKS_H

#include "base/json.h"
#include "kube/discovery/discovery.h"
#include "kube/informer/cache.h"

#define MAX_CHECKS 16

enum check_state {
    CHECK_PENDING, /* the check has had no answer yet */
    CHECK_PASSED,
    CHECK_FAILED,
    CHECK_UNKNOWN, /* the check cannot be evaluated, which never counts as passed */
};

struct check_result {
    const char *name;
    enum check_state state;
    int64_t asked_at; /* by clock_wall() */
    const char *why;  /* the reason, unless the check has passed */
};

/* A zero-initialised struct stands for a rollout with no checks. */
struct check_results {
    struct check_result items[MAX_CHECKS];
    size_t count;
};

/* Returns the first check in that state, or NULL. Pure. */
const struct check_result *checks_find(const struct check_results *results, enum check_state state);
/* Returns the first check that has not passed in a run that began after `since`, or NULL. Pure. */
const struct check_result *checks_awaited(const struct check_results *results, int64_t since);

struct checks;

/* Keeps *checks running the checks in `specs`, and returns their results, which are valid until the
 * loop next runs. If `specs` is empty, it frees *checks. Secrets are read from the client's own
 * namespace. */
struct check_results checks_update(struct checks **checks, const json_t *specs, struct kube *kube,
                                   struct discovery *discovery,
                                   const struct cache_observer *observer);
void checks_free(struct checks *checks); /* accepts NULL */

#endif
