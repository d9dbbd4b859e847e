/* Tunnels for requests that switch protocol. SPDY and WebSocket bytes are relayed unread. */
#ifndef BATON_PROXY_TUNNEL_H
#define BATON_PROXY_TUNNEL_H

#include "proxy/exchange.h"

/* True if the headers ask for an upgrade to SPDY or WebSocket. */
bool tunnel_wanted(const struct vec *headers);
/* Sends the request and relays both directions. Call this instead of exchange_forward(). */
void tunnel_open(struct exchange *exchange);

#endif
