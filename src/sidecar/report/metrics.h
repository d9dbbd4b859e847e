/* The metrics of a sidecar that hands off resources. */
#ifndef BATON_SIDECAR_REPORT_METRICS_H
#define BATON_SIDECAR_REPORT_METRICS_H

#include "sidecar/context.h"

void sidecar_metrics(const struct sidecar *sidecar, struct buf *out);

#endif
