/* What the sidecar checks of the cluster before it changes anything. */
#ifndef BATON_SIDECAR_PREFLIGHT_H
#define BATON_SIDECAR_PREFLIGHT_H

#include "sidecar/state.h"

/* Resolves the kinds, checks the rights, and gives the ledger its sources. */
int preflight(struct sidecar *sidecar, struct error *err);

#endif
