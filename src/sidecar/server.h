/* The sidecar's listening side: it checks the token, reads the URL, and starts an exchange. */
#ifndef BATON_SIDECAR_SERVER_H
#define BATON_SIDECAR_SERVER_H

#include "sidecar/exchange.h"

/* Listens, and writes the operator's kubeconfig. */
struct server *server_start(struct sidecar *sidecar, struct error *err);
void server_stop(struct server *server); /* accepts NULL */

/* Cuts the operator's watches, so that it opens them again on new connections. */
void server_cut_watches(struct server *server);
void server_forget(struct server *server, struct exchange *exchange);
void server_metrics(const struct server *server, struct buf *out);

#endif
