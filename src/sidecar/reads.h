/* Requests that change nothing: they are never refused, only narrowed to the view. */
#ifndef BATON_SIDECAR_READS_H
#define BATON_SIDECAR_READS_H

#include "sidecar/exchange.h"

void reads_start(struct exchange *exchange);

#endif
