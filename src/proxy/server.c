#include "proxy/server.h"

#include "base/log.h"
#include "base/text.h"
#include "kube/object/status.h"
#include "proxy/access.h"
#include "proxy/body.h"
#include "proxy/tunnel.h"
#include "runtime/metrics.h"

struct server {
    struct kube *kube;
    struct proxy_options options;
    struct server_handler handler;
    bool connected;
    struct access access;
    struct http_server *http;
    struct vec exchanges;
    struct budget *budget;
    size_t reads, writes, rejected;
};

static void reject(struct server *server, struct http_request *request, int status, const char *why)
{
    AUTO_FREE char *message = format(REFUSAL_PREFIX "%s", why),
                   *body = status_text(status, message);
    server->rejected++;
    http_reply_as(request, status, TYPE_JSON, span_of(body));
}

static void handle(struct http_request *request, void *arg)
{
    struct server *server = arg;
    struct route route;
    struct error err;
    if (!access_allows(&server->access, kube_header(&request->headers, "Authorization"))) {
        reject(server, request, 401,
               "the request has no valid token; use the kubeconfig that the sidecar wrote");
        return;
    }
    if (route_parse(request->url, &route, &err) < 0) {
        reject(server, request, 400, err.message);
        return;
    }
    struct exchange *exchange = exchange_new(server->kube, &server->exchanges, server->budget,
                                             request, route, tunnel_wanted(&request->headers));
    http_trust(request);
    ++*(exchange->action == ACTION_READ ? &server->reads : &server->writes);
    server->handler.request(exchange, server->handler.arg);
}

static void on_connections(size_t count, void *arg)
{
    struct server *server = arg;
    if (server->connected == (count > 0))
        return;
    server->connected = count > 0;
    server->handler.connected(server->handler.arg);
}

static int listen_and_publish(struct server *server, const struct proxy_options *options,
                              struct error *err)
{
    if (access_open(&server->access, options, err) < 0)
        return -1;
    int last_port = access_last_port(&server->access);
    AUTO_FREE char *address =
        options->listen ? xstrdup(options->listen) : format("127.0.0.1:%d", last_port);
    struct http_options http = { .address = address,
                                 .listener = options->listener,
                                 .tls = server->access.tls,
                                 .max_body = MAX_BODY,
                                 .handle = handle,
                                 .trusted_changed = on_connections,
                                 .arg = server };
    server->http = http_listen(kube_loop(server->kube), &http, err);
    if (!server->http && last_port && !options->listen)
        return fail(err, "%s; another sidecar may be using %s, or else choose a port with --listen",
                    err->message, options->write_kubeconfig);
    if (!server->http || access_publish(&server->access, options, http_port(server->http),
                                        kube_namespace(server->kube), err) < 0)
        return -1;
    access_follow(&server->access, options, kube_loop(server->kube));
    log_info("serving on 127.0.0.1:%d; the operator's kubeconfig is %s", http_port(server->http),
             options->write_kubeconfig);
    return 0;
}

struct server *server_start(struct kube *kube, const struct proxy_options *options,
                            const struct server_handler *handler, struct error *err)
{
    struct server *server = NEW(struct server);
    server->kube = kube;
    server->budget = budget_new(kube_loop(kube));
    server->handler = *handler;
    server->options = *options;
    if (listen_and_publish(server, &server->options, err) < 0) {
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
    budget_free(server->budget);
    free(server);
}

void server_cut_watches(struct server *server)
{
    for (size_t i = server->exchanges.count; i-- > 0;) {
        struct exchange *exchange = server->exchanges.items[i];
        if (exchange->route.watch && exchange->call)
            exchange_end(exchange);
    }
}

void server_close_idle(struct server *server)
{
    http_close_idle(server->http);
}

int server_port(const struct server *server)
{
    return http_port(server->http);
}

const char *server_identity(const struct server *server)
{
    return access_identity(&server->access);
}

SSL_CTX *server_tls(const struct server *server)
{
    return server->access.tls;
}

bool server_connected(const struct server *server)
{
    return server->connected;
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
