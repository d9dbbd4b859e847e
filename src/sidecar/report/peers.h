/* Detects a pod that runs this operator without a sidecar, and so is not fenced. */
#ifndef BATON_SIDECAR_REPORT_PEERS_H
#define BATON_SIDECAR_REPORT_PEERS_H

#include "kube/client/events.h"

struct peers;

/* Once in each period, lists the pods with this pod's namespace and service account. If one lacks a
 * sidecar, this pod gets the Warning Event OperatorWithoutSidecar. Does not run the event loop. */
struct peers *peers_new(struct kube *kube, struct events *events, const char *pod_name,
                        int64_t period_ms);
void peers_free(struct peers *peers); /* accepts NULL */
/* Returns the name of a pod without a sidecar, as of the last successful list, or NULL. Accepts
 * NULL. */
const char *peers_without_sidecar(const struct peers *peers);

#endif
