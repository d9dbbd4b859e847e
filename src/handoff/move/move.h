/* Sets the desired owner on many resources, or clears their keys, and follows them as they move.
 * It keeps a name and three keys for each resource, never a body. */
#ifndef BATON_HANDOFF_MOVE_MOVE_H
#define BATON_HANDOFF_MOVE_MOVE_H

#include "handoff/diagnosis.h"
#include "kube/discovery/discovery.h"

/* The most resources that move_blockers() diagnoses. Diagnosing all of them at every tick would be
 * too slow. */
#define MOVE_DIAGNOSES 1000

struct move;

/* The request is borrowed until move_free(). With neither names nor a selector, it covers all
 * resources. */
struct move_request {
    const struct kind *kind;
    const char *namespace; /* NULL means all namespaces */
    const struct vec *names;
    const char *selector;
    const char *to; /* the desired owner; NULL clears the ownership keys */
    bool wait;
    int64_t timeout_ms; /* 0 means no timeout */
    /* True if the move clears only this kind for `baton remove`, which has made sure that no
     * sidecar labels the resources again. */
    bool part_of_removal;
};

struct move_handler {
    /* Receives a message for the user. `label` is "note" or "warning". */
    void (*remark)(const char *label, const char *message, void *arg);
    /* Runs several times a second during move_run(). */
    void (*tick)(const struct move *move, void *arg);
};

/* The counts leave out the default owner's Lease and deleted resources. */
struct move_counts {
    size_t total, done, pending, failed, patched;
    /* The move covers all of the operator's resources, so it includes the operator's Leases. */
    bool covers;
    bool default_pending;
    bool webhook_down;         /* a patch failed because an admission webhook did not answer */
    const char *first_failure; /* "NAME: why", or NULL */
    const char *trouble;       /* why the API server cannot be reached just now, or NULL */
};

/* Chooses the resources and checks the user's RBAC permissions. It changes nothing. The view is
 * borrowed, and kept up to date during a wait. */
struct move *move_prepare(struct kube *kube, const struct discovery *discovery,
                          const struct move_request *request, struct operator_view *view,
                          const struct move_handler *handler, void *arg, struct error *err);
/* Runs the loop until nothing is pending, or the time is up. */
void move_run(struct move *move);
void move_free(struct move *move);

struct move_counts move_counts(const struct move *move);
/* Fills `ret` with the first pending resources, or with `grouped` the first for each reason.
 * Returns how many. */
size_t move_blockers(const struct move *move, bool grouped, struct blocker *ret, size_t room);

#endif
