/* Sets the desired owner on many resources, or clears their keys, and follows them as they move.
 * It keeps a name and three keys for each resource, never a body. */
#ifndef BATON_HANDOFF_MOVE_H
#define BATON_HANDOFF_MOVE_H

#include "handoff/diagnosis.h"
#include "kube/discovery.h"

/* The most that move_blockers() looks at: a diagnosis is too slow for all of them at every tick. */
#define MOVE_DIAGNOSES 1000

struct move;

/* Borrowed until move_free(). With neither names nor a selector, it is for all. */
struct move_request {
    const struct kind *kind;
    const char *namespace; /* NULL: all */
    const struct vec *names;
    const char *selector;
    const char *to; /* NULL: clear */
    bool wait;
    int64_t timeout_ms; /* 0: none */
};

struct move_handler {
    /* `label` is "note" or "warning". */
    void (*remark)(const char *label, const char *message, void *arg);
    /* Several times a second, during move_run(). */
    void (*tick)(const struct move *move, void *arg);
};

/* The numbers leave out the default owner's Lease, and what was deleted. */
struct move_tally {
    size_t total, done, pending, failed, patched;
    bool covers; /* it leaves nothing of the operator's behind, so it takes in its Leases */
    bool default_pending;
    const char *first_failure; /* "NAME: why", or NULL */
    const char *trouble;       /* why the API server is out of reach just now, or NULL */
};

/* Chooses the resources and checks the user's rights. It changes nothing. The view is borrowed, and
 * kept up to date during a wait. */
struct move *move_prepare(struct kube *kube, const struct discovery *discovery,
                          const struct move_request *request, struct operator_view *view,
                          const struct move_handler *handler, void *arg, struct error *err);
/* Runs the loop until nothing is pending, or the time is up. */
void move_run(struct move *move);
void move_free(struct move *move);

struct move_tally move_tally(const struct move *move);
/* The first that are pending, or with `grouped` the first for each reason. Returns how many. */
size_t move_blockers(const struct move *move, bool grouped, struct blocker *ret, size_t room);

#endif
