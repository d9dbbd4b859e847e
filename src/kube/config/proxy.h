/* Chooses the proxy for a server. The rules are Go's, as in kubectl, and differ from libcurl's. */
#ifndef BATON_KUBE_CONFIG_PROXY_H
#define BATON_KUBE_CONFIG_PROXY_H

#include "base/error.h"
#include "kube/config/url.h"

/* Chooses `proxy_url` if it is set, and otherwise the proxy that the environment names. For a
 * direct connection, ret->scheme is NULL. */
int proxy_choose(const struct url *server, const char *proxy_url, struct url *ret,
                 struct error *err);
bool is_loopback_host(const char *host);
/* True if the server is on loopback or matches the NO_PROXY list, and so is reached directly. */
bool proxy_exempts(const char *no_proxy, const struct url *server);

#endif
