/* The sidecar: a loopback proxy that gives the ownership protocol to an unmodified operator. */
#ifndef BATON_SIDECAR_SIDECAR_H
#define BATON_SIDECAR_SIDECAR_H

#include "sidecar/options.h"

/* Runs the sidecar until a signal stops it. A sidecar that fails to start has changed nothing in
 * the cluster. */
int sidecar_run(const struct sidecar_options *options, struct error *err);

#endif
