/* Removes one version of an operator, or Baton from all of them. It runs the loop. */
#ifndef BATON_HANDOFF_REMOVAL_REMOVAL_H
#define BATON_HANDOFF_REMOVAL_REMOVAL_H

#include "kube/discovery/discovery.h"

struct removal_request {
    const char *operator_name, *namespace;
    const char *owner_id; /* NULL removes Baton from all versions */
    bool dry_run;
    int64_t timeout_ms; /* 0 means no timeout */
    /* Receives each change with a NULL label, and other messages with the label "note" or
     * "warning". */
    void (*say)(const char *label, const char *message, void *arg);
    void *arg;
};

/* Returns 1 if there was something to remove, 0 if not, and -1 on failure. It changes nothing
 * before it has made all of its checks, and a second run goes on where the first one stopped. */
int removal_run(struct kube *kube, const struct discovery *discovery,
                const struct removal_request *request, struct error *err);

#endif
