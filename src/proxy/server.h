/* The proxy's listening side: it checks the token, reads the URL, and starts an exchange. */
#ifndef BATON_PROXY_SERVER_H
#define BATON_PROXY_SERVER_H

#include "proxy/exchange.h"
#include "proxy/options.h"

struct server_handler {
    void (*request)(struct exchange *exchange, void *arg);
    /* Called when the operator opens its first connection or closes its last. */
    void (*connected)(void *arg);
    void *arg;
};

/* Starts listening, and writes the operator's kubeconfig. */
struct server *server_start(struct kube *kube, const struct proxy_options *options,
                            const struct server_handler *handler, struct error *err);
void server_stop(struct server *server); /* accepts NULL */

int server_port(const struct server *server);
/* Returns a random ID that lasts as long as the operator's credentials, across restarts of the
 * sidecar. */
const char *server_identity(const struct server *server);
SSL_CTX *server_tls(const struct server *server); /* borrowed */
bool server_connected(const struct server *server);
/* Closes the operator's open watches, so that it opens them again. */
void server_cut_watches(struct server *server);
/* Closes idle connections, on which a request from an operator process that has exited could still
 * arrive. */
void server_close_idle(struct server *server);
void server_metrics(const struct server *server, struct buf *out);

#endif
