/* The filter for writes. A write is attributed to resources, checked by the fence, perhaps held for
 * a moment, and then counted as in flight until its outcome is known. */
#ifndef BATON_SIDECAR_FILTERS_WRITE_H
#define BATON_SIDECAR_FILTERS_WRITE_H

#include "proxy/body.h"
#include "proxy/exchange.h"
#include "sidecar/context.h"

#define OWN_ADDRESS_PROBLEM                                                                       \
    "the operator passes KUBERNETES_SERVICE_HOST and _PORT on to other pods, which cannot reach " \
    "the sidecar there. Give it the API server's real address through its own configuration"

struct writes *writes_new(struct sidecar *sidecar);
void writes_free(struct writes *writes); /* Accepts NULL. Every exchange must have ended. */

/* `kind` is NULL unless the target is of a handed-off kind. */
void writes_start(struct writes *writes, struct exchange *exchange, struct managed_kind *kind);
/* Decides again on the held writes, and closes the tunnels that the fence no longer allows. Call
 * this when ownership or the Lease has changed. */
void writes_review(struct writes *writes);

bool write_is_event(const struct exchange *exchange);
/* False for a write that can be decided on before the resources are listed. */
bool write_needs_store(const struct sidecar *sidecar, const struct exchange *exchange);
/* Returns the time until which a write may be held. It is short, because the sidecar does not
 * notice a client that gives up. */
int64_t write_held_until(const struct sidecar *sidecar, const struct exchange *exchange);
/* True if the body contains the sidecar's own address, which is unreachable from other pods. */
bool write_passes_on_address(const struct sidecar *sidecar, const struct body *body);

#endif
