/* Metrics in Prometheus' text format. */
#ifndef BATON_RUNTIME_METRICS_H
#define BATON_RUNTIME_METRICS_H

#include "base/buf.h"

/* `type` is counter or gauge. */
void metric_head(struct buf *out, const char *name, const char *type, const char *help);
/* After the value come label names and values in turn, and then NULL. */
void metric_line(struct buf *out, const char *name, double value, ...) __attribute__((sentinel));
/* Both, for a metric without labels. */
void metric(struct buf *out, const char *name, const char *type, const char *help, double value);

#endif
