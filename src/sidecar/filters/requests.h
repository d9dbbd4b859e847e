/* Hands each of the operator's requests to its filter, and holds those that come too early: before
 * the sidecar knows what to show, or while the operator is being restarted. */
#ifndef BATON_SIDECAR_FILTERS_REQUESTS_H
#define BATON_SIDECAR_FILTERS_REQUESTS_H

#include "proxy/exchange.h"
#include "sidecar/context.h"

struct requests *requests_new(struct sidecar *sidecar);
void requests_free(struct requests *requests); /* Accepts NULL. Every exchange must have ended. */

void requests_start(struct requests *requests, struct exchange *exchange);
/* Retries the held requests. Call this when something that they may be waiting for has changed. */
void requests_review(struct requests *requests);

#endif
