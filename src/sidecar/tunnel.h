/* Requests that switch protocol: SPDY and WebSocket are passed on as bytes, unread. */
#ifndef BATON_SIDECAR_TUNNEL_H
#define BATON_SIDECAR_TUNNEL_H

#include "sidecar/exchange.h"

/* Whether the request asks for one of those protocols. */
bool tunnel_wanted(const struct vec *headers);
void tunnel_open(struct exchange *exchange);
void tunnel_free(struct tunnel *tunnel); /* accepts NULL */

#endif
