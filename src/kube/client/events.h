/* Records Kubernetes Events on a best-effort basis. A failed Event is not retried, and a repeat
 * within five minutes is dropped. Events are also rate-limited, because a flood would slow down the
 * work that they report. */
#ifndef BATON_KUBE_CLIENT_EVENTS_H
#define BATON_KUBE_CLIENT_EVENTS_H

#include "kube/client/client.h"
#include "kube/object/kind.h"

struct events;

struct object_ref {
    const struct kind *kind;
    const char *namespace, *name, *uid;
};

enum event_type { EVENT_NORMAL, EVENT_WARNING };

struct events *events_new(struct kube *kube, const char *component);
void events_free(struct events *events); /* accepts NULL */

/* Records an Event about the object, and logs the same message. */
void events_emit(struct events *events, const struct object_ref *object, enum event_type type,
                 const char *reason, const char *template, ...) PRINTF(5, 6);
/* Runs the loop until all pending Events have been sent. */
void events_flush(struct events *events);

#endif
