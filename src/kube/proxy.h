/* Which proxy leads to a server. These are Go's rules, which differ from libcurl's own. */
#ifndef BATON_KUBE_PROXY_H
#define BATON_KUBE_PROXY_H

#include "base/error.h"
#include "kube/url.h"

/* Uses the cluster's proxy-url if there is one, else the environment. *ret has no scheme if the
 * connection is direct. */
int proxy_choose(const struct url *server, const char *proxy_url, struct url *ret,
                 struct error *err);
bool is_loopback_host(const char *host);
/* Whether the server is on loopback, or named by the NO_PROXY list. */
bool proxy_exempts(const char *no_proxy, const struct url *server);

#endif
