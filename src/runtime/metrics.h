/* Metrics in Prometheus' text format. */
#ifndef BATON_RUNTIME_METRICS_H
#define BATON_RUNTIME_METRICS_H

#include "base/buf.h"

/* Adds the HELP and TYPE lines. `type` is "counter" or "gauge". */
void metric_head(struct buf *out, const char *name, const char *type, const char *help);
/* Adds one sample. The arguments after the value are pairs of label name and label value, and then
 * NULL. */
void metric_line(struct buf *out, const char *name, double value, ...) __attribute__((sentinel));
/* Adds the head and the one sample of a metric without labels. */
void metric(struct buf *out, const char *name, const char *type, const char *help, double value);

#endif
