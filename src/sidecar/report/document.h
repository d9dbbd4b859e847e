/* Builds the report that the sidecar stores on its owner's Lease. handoff/report.h lists the
 * fields. */
#ifndef BATON_SIDECAR_REPORT_DOCUMENT_H
#define BATON_SIDECAR_REPORT_DOCUMENT_H

#include "sidecar/context.h"

/* Returns the report as JSON, which the caller frees. `previous` is the report on the Lease now, or
 * NULL. */
char *report_document(struct sidecar *sidecar, const char *previous);

#endif
