/* The filter for --observe: every request passes unchanged, and is reported to the observer. */
#ifndef BATON_SIDECAR_FILTERS_OBSERVE_H
#define BATON_SIDECAR_FILTERS_OBSERVE_H

#include "proxy/exchange.h"
#include "sidecar/context.h"

/* Records a read, which the caller then forwards. */
void observe_read(struct sidecar *sidecar, const struct exchange *exchange);
/* Attributes a write, records it, and forwards it. */
void observe_write(struct sidecar *sidecar, struct exchange *exchange);

#endif
