/* Kubernetes Events. They are a courtesy: none is retried, a repeat within five minutes is dropped,
 * and so is a flood, which would slow the work that it reports. */
#ifndef BATON_KUBE_EVENTS_H
#define BATON_KUBE_EVENTS_H

#include "kube/client.h"
#include "kube/kind.h"

struct events;

struct object_ref {
    const struct kind *kind;
    const char *namespace, *name, *uid;
};

enum event_type { EVENT_NORMAL, EVENT_WARNING };

struct events *events_new(struct kube *kube, const char *component);
void events_free(struct events *events); /* accepts NULL */

/* Also logs the message. */
void events_emit(struct events *events, const struct object_ref *object, enum event_type type,
                 const char *reason, const char *template, ...) PRINTF(5, 6);
/* Runs the loop until those under way have been sent. */
void events_flush(struct events *events);

#endif
