/* Finds the network policies that would let a previewed operator out. Policies add up, so the
 * preview's own cannot take back what another allows. */
#ifndef BATON_PREVIEW_RUN_EGRESS_H
#define BATON_PREVIEW_RUN_EGRESS_H

#include "preview/run/run.h"

/* Fails if a policy of Kubernetes, Cilium or Calico may allow egress from a pod in the operator's
 * namespace that has these labels, given as JSON text. This runs the loop. */
int egress_check(const struct preview *preview, const char *labels, struct error *err);

#endif
