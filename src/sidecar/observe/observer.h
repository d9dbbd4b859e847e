/* --observe works out an operator's profile from its traffic. No function here runs the event
 * loop. */
#ifndef BATON_SIDECAR_OBSERVE_OBSERVER_H
#define BATON_SIDECAR_OBSERVE_OBSERVER_H

#include "kube/discovery/discovery.h"
#include "sidecar/observe/evidence.h"

struct observer;

/* The observer borrows the arguments. `write_profile` is the file to write the profile to, or
 * NULL. */
struct observer *observer_new(struct kube *kube, struct discovery *discovery,
                              const struct profile *given, const char *write_profile);
void observer_free(struct observer *observer); /* accepts NULL */

void observer_note_read(struct observer *observer, const struct route *route);
void observer_note_write(struct observer *observer, const struct observed_write *write);
/* Prints the summary to standard output and writes the profile, unless nothing has changed. */
void observer_print(struct observer *observer);

#endif
