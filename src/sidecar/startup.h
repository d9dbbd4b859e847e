/* The checks that the sidecar makes against the cluster before it changes anything. */
#ifndef BATON_SIDECAR_STARTUP_H
#define BATON_SIDECAR_STARTUP_H

#include "sidecar/context.h"

/* Loads discovery, builds the profile and checks the RBAC permissions, running the event loop
 * meanwhile. With `kinds_may_come`, a kind given as PLURAL.GROUP need not be served yet. The
 * function may be called again after a failure. */
int startup_check(struct sidecar *sidecar, bool kinds_may_come, struct error *err);

#endif
