/* Restarts the operator, because only a new process is sure to have dropped the work that the old
 * one queued. In a pod the sidecar deletes its own pod. Elsewhere it runs --restart-command. */
#ifndef BATON_SIDECAR_OWNER_RESTARTER_H
#define BATON_SIDECAR_OWNER_RESTARTER_H

#include "sidecar/context.h"

enum restart_reason {
    RESTART_RETURNING,      /* a resource that was shown as DELETED is to return */
    RESTART_DELETE_REFUSED, /* a write was refused with CAUSE_FALSE_ABSENCE */
    RESTART_GAINED,
    RESTART_LOST,
    RESTART_SHARED_WRITE, /* a write that was held back would now pass */
    RESTART_RESUMED,      /* a restart was pending when the sidecar crashed */
};

/* `restarted` is called when --restart-command has exited. */
struct restarter *restarter_new(struct sidecar *sidecar, void (*restarted)(struct sidecar *));
void restarter_free(struct restarter *restarter); /* accepts NULL */

bool restarter_is_possible(const struct restarter *restarter);
/* Asks for a restart. `resource`, which may be NULL, is named in messages. One restart satisfies
 * every request made before it. */
void restarter_request(struct restarter *restarter, enum restart_reason reason,
                       const struct resource *resource);
/* Re-evaluates a pending restart. Call this when something that it may be waiting for has
 * changed. */
void restarter_review(struct restarter *restarter);
/* Records that the operator has written, or has gained or lost a resource. */
void restarter_note_activity(struct restarter *restarter);
void restarter_note_watch(struct restarter *restarter);

/* True while --restart-command runs, when a list may come from either the old process or the new
 * one. */
bool restarter_is_running(const struct restarter *restarter);
/* True from the start of a restart until the new process opens a watch, for at most
 * RESTART_GRACE. */
bool restarter_awaits_operator(const struct restarter *restarter);
/* Returns how many operator processes --restart-command has ended. */
unsigned restarter_generation(const struct restarter *restarter);
int64_t restarter_wanted_since(const struct restarter *restarter); /* 0 if none is wanted */
/* Returns advice for a write that is refused until the next restart. The caller frees the text. */
char *restarter_advice(const struct restarter *restarter);
/* Adds the fields about restarts to a report. The first call carries over those of `previous`, the
 * report of the pod that this one replaces. */
void restarter_report(struct restarter *restarter, json_t *report, const char *previous);

#endif
