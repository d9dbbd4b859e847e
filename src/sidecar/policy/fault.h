/* Decides when a request that an operator repeats counts as a fault of the operator. Does no
 * I/O. */
#ifndef BATON_SIDECAR_POLICY_FAULT_H
#define BATON_SIDECAR_POLICY_FAULT_H

#include <stdbool.h>
#include <stdint.h>

/* The history of one repeated request for one object. A zeroed struct is an empty history. */
struct repetition {
    unsigned count;
    int64_t first_at, last_at;
    int64_t fault_until; /* the request counts as a fault until this time */
};

/* True if the status means that the same request would be rejected again. Conflicts, missing
 * objects and throttling do not count, because they are part of an operator's ordinary work. */
bool status_is_rejection(int status, bool webhook_failed);

/* Records a rejection. The third in a row is a fault, which lasts well past the time at which a
 * client that backs off would retry. */
void repetition_rejected(struct repetition *repetition, int64_t now);
/* Records a change of the object. Twenty changes at a rate of one a second or more are a fault, for
 * as long as the changes continue. */
void repetition_changed(struct repetition *repetition, int64_t now);

#endif
