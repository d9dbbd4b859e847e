/* --observe: works out from an operator's traffic which flags its sidecar needs. */
#ifndef BATON_SIDECAR_OBSERVER_H
#define BATON_SIDECAR_OBSERVER_H

#include "sidecar/attribution.h"
#include "sidecar/fence.h"

struct observer *observer_new(struct sidecar *sidecar);
void observer_free(struct observer *observer); /* accepts NULL */

void observer_note_read(struct observer *observer, const struct route *route);
void observer_note_write(struct observer *observer, enum action action,
                         const struct attribution *attribution);
/* Prints the report to standard output, unless it would be the same as the last. */
void observer_print(struct observer *observer);

#endif
