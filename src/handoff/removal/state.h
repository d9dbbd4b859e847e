/* What the files behind removal.h share. */
#ifndef BATON_HANDOFF_REMOVAL_STATE_H
#define BATON_HANDOFF_REMOVAL_STATE_H

#include "handoff/removal/plan.h"
#include "handoff/removal/removal.h"

struct removal {
    struct kube *kube;
    const struct discovery *discovery;
    const struct removal_request *request;
    struct operator_view view;
    struct removal_scope scope;
    struct vec candidates;
    struct vec said; /* the messages that have been reported */
    int64_t deadline;
};

/* Reports a message, unless it has been reported before. */
PRINTF(3, 4)
void removal_say(struct removal *removal, const char *label, const char *template, ...);
/* Waits a moment before the next search. After the deadline it fails with a message that says what
 * was awaited. */
PRINTF(3, 4)
int removal_pause(const struct removal *removal, struct error *err, const char *template, ...);

/* Reads the operator's Leases and the candidates again, and plans the removal. */
int removal_search(struct removal *removal, struct error *err);

/* Fails if the removal would leave a resource without its owner, or the operator without a default
 * owner. Counts the resources that have ownership keys. */
int removal_check_owners(struct removal *removal, const char *running, size_t *ret_labelled,
                         struct error *err);
/* Tells the running version to stop labelling resources, and waits until it reports that it has. */
int removal_announce(struct removal *removal, const char *running, struct error *err);
/* Removes the ownership keys until no resource has any. With `check_only`, it only checks the RBAC
 * permissions. */
int removal_clear(struct removal *removal, bool check_only, struct error *err);

#endif
