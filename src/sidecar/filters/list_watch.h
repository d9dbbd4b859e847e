/* The filter for gets, lists and watches. They go to the API server with the operator's own
 * selectors, and the sidecar filters the reply. */
#ifndef BATON_SIDECAR_FILTERS_LIST_WATCH_H
#define BATON_SIDECAR_FILTERS_LIST_WATCH_H

#include "proxy/exchange.h"
#include "sidecar/context.h"

/* Sets up the exchange's filter. The caller then forwards it. `kind` is NULL unless the request is
 * for a handed-off kind. */
void reads_filter(struct sidecar *sidecar, struct exchange *exchange, struct managed_kind *kind);

#endif
