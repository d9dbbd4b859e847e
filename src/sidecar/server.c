#include "sidecar/server.h"

#include "base/log.h"
#include "base/text.h"
#include "kube/status.h"
#include "sidecar/access.h"
#include "sidecar/body.h"
#include "sidecar/reads.h"
#include "sidecar/tenure.h"
#include "sidecar/tunnel.h"
#include "sidecar/writes.h"

struct server {
    struct sidecar *sidecar;
    struct access access;
    struct http_server *http;
    struct vec exchanges;
    size_t reads, writes, rejected;
};

static void reject(struct server *server, struct http_request *request, int status, const char *why)
{
    AUTO_FREE char *message = format("baton: %s", why), *body = status_text(status, message);
    server->rejected++;
    http_reply_as(request, status, TYPE_JSON, span_of(body));
}

static void on_closed(void *arg)
{
    struct exchange *exchange = arg;
    exchange->client = NULL;
    exchange_end(exchange);
}

static void handle(struct http_request *request, void *arg)
{
    struct server *server = arg;
    struct sidecar *sidecar = server->sidecar;
    struct route route;
    struct error err;
    if (!access_allows(&server->access, kube_header(&request->headers, "Authorization"))) {
        reject(server, request, 401,
               "this needs the token in the kubeconfig that the sidecar wrote");
        return;
    }
    if (route_parse(request->url, &route, &err) < 0) {
        reject(server, request, 400, err.message);
        return;
    }
    struct exchange *exchange = NEW(struct exchange);
    *exchange = (struct exchange){ .sidecar = sidecar,
                                   .client = request,
                                   .method = request->method,
                                   .route = route,
                                   .upgrade = tunnel_wanted(&request->headers) };
    exchange->action = action_of(request->method, &route, exchange->upgrade);
    exchange->route.watch &= exchange->action == ACTION_READ;
    /* These subresources are streams, not the object. */
    bool stream = exchange->action == ACTION_CONNECT || same(route.subresource, "log") ||
                  same(route.subresource, "proxy");
    if (route.plural && !stream && !sidecar->observer)
        exchange->source = ledger_source(&sidecar->ledger, route.group, route.plural);
    vec_push(&server->exchanges, exchange);
    http_attach(request, &(struct http_client){ .closed = on_closed }, exchange);
    http_trust(request);

    if (exchange->action == ACTION_READ) {
        server->reads++;
        reads_start(exchange);
    } else {
        server->writes++;
        writes_start(sidecar->writes, exchange);
    }
}

static void on_connections(size_t count, void *arg)
{
    const struct server *server = arg;
    if (server->sidecar->tenure)
        tenure_connected(server->sidecar->tenure, count > 0);
}

static int listen_and_publish(struct server *server, struct error *err)
{
    const struct sidecar *sidecar = server->sidecar;
    const struct sidecar_options *options = sidecar->options;
    if (access_open(&server->access, options, err) < 0)
        return -1;
    int last_port = access_last_port(&server->access);
    AUTO_FREE char *address =
        options->listen ? xstrdup(options->listen) : format("127.0.0.1:%d", last_port);
    struct http_options http = { address, server->access.tls, MAX_BODY,
                                 handle,  on_connections,     server };
    server->http = http_listen(kube_loop(sidecar->kube), &http, err);
    if (!server->http && last_port && !options->listen)
        return fail(err, "%s; another sidecar may be using %s, or else choose a port with --listen",
                    err->message, options->write_kubeconfig);
    if (!server->http || access_publish(&server->access, options, http_port(server->http),
                                        kube_namespace(sidecar->kube), err) < 0)
        return -1;
    log_info("serving on 127.0.0.1:%d; the operator's kubeconfig is %s", http_port(server->http),
             options->write_kubeconfig);
    return 0;
}

struct server *server_start(struct sidecar *sidecar, struct error *err)
{
    struct server *server = NEW(struct server);
    server->sidecar = sidecar;
    if (listen_and_publish(server, err) < 0) {
        server_stop(server);
        return NULL;
    }
    return server;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    while (server->exchanges.count)
        exchange_end(server->exchanges.items[0]);
    http_close(server->http);
    access_close(&server->access);
    vec_free(&server->exchanges);
    free(server);
}

void server_cut_watches(struct server *server)
{
    for (size_t i = server->exchanges.count; i-- > 0;) {
        struct exchange *exchange = server->exchanges.items[i];
        if (exchange->route.watch)
            exchange_end(exchange);
    }
}

void server_forget(struct server *server, struct exchange *exchange)
{
    vec_remove(&server->exchanges, exchange);
}

void server_metrics(const struct server *server, struct buf *out)
{
    const char *name = "baton_sidecar_requests_total";
    metric_head(out, name, "counter", "The operator's requests. Rejected: no token, or a bad URL.");
    metric_line(out, name, (double)server->reads, "type", "read", NULL);
    metric_line(out, name, (double)server->writes, "type", "write", NULL);
    metric_line(out, name, (double)server->rejected, "type", "rejected", NULL);
    metric(out, "baton_sidecar_open_requests", "gauge", "Requests under way, watches included.",
           (double)server->exchanges.count);
}
