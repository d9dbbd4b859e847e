/* A write's way through the sidecar: it is read, attributed, judged, perhaps held for a moment, and
 * then counted as in flight until its outcome is known. */
#ifndef BATON_SIDECAR_WRITES_H
#define BATON_SIDECAR_WRITES_H

#include "sidecar/exchange.h"

struct writes *writes_new(struct sidecar *sidecar);
void writes_free(struct writes *writes); /* accepts NULL; the exchanges must have ended */

void writes_start(struct writes *writes, struct exchange *exchange);
/* Something has changed: judges the writes that are held again, and cuts the tunnels that have
 * lost their right to be open. */
void writes_review(struct writes *writes);

#endif
