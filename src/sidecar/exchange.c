#include "sidecar/exchange.h"

#include <strings.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/status.h"
#include "sidecar/server.h"
#include "sidecar/tunnel.h"
#include "sidecar/view.h"

static bool is_named(const char *line, const char *const *names, size_t count)
{
    size_t length = strcspn(line, ":");
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == length && strncasecmp(line, names[i], length) == 0)
            return true;
    return false;
}

static bool is_hop_by_hop(const char *line)
{
    static const char *const names[] = {
        "Connection",       "Keep-Alive",     "TE",
        "Trailer",          "Upgrade",        "Transfer-Encoding",
        "Proxy-Connection", "Content-Length", "Proxy-Authorization"
    };
    return is_named(line, names, COUNT(names));
}

void exchange_headers(const struct exchange *exchange, struct vec *ret)
{
    static const char *const replaced[] = { "Host", "Authorization", "Expect", "Accept",
                                            "Content-Type" };
    static const char *const compression[] = { "Accept-Encoding" };
    VEC_FOREACH (const char *, line, &exchange->client->headers)
        if (!is_hop_by_hop(line) && !is_named(line, replaced, COUNT(replaced)) &&
            !(exchange->as_json && is_named(line, compression, 1)) && !strpbrk(line, "\r\n"))
            vec_push(ret, xstrdup(line));
}

static void reply_headers(const struct exchange *exchange, const struct kube_reply *reply,
                          struct vec *ret)
{
    VEC_FOREACH (const char *, line, reply->headers)
        if (!is_hop_by_hop(line))
            vec_push(ret, xstrdup(line));
    if (exchange->warning)
        vec_push(ret, format("Warning: 299 - \"%s\"", exchange->warning));
}

void exchange_end(struct exchange *exchange)
{
    if (exchange->hooks.ended)
        exchange->hooks.ended(exchange);
    server_forget(exchange->sidecar->server, exchange);
    kube_cancel(exchange->call);
    tunnel_free(exchange->tunnel);
    if (exchange->client)
        http_abort(exchange->client);
    splitter_free(&exchange->splitter);
    route_free(&exchange->route);
    free(exchange->warning);
    free(exchange);
}

void exchange_reply(struct exchange *exchange, int status, struct span json)
{
    http_reply_as(take(&exchange->client), status, TYPE_JSON, json);
    exchange_end(exchange);
}

void exchange_refuse(struct exchange *exchange, int status, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *cause = vformat(template, arguments);
    va_end(arguments);
    AUTO_FREE char *message = format("baton: %s", cause), *body = status_text(status, message);
    log_debug("%s answered with %d: %s", exchange->method, status, cause);
    exchange_reply(exchange, status, span_of(body));
}

static void on_client_closed(void *arg)
{
    struct exchange *exchange = arg;
    exchange->client = NULL;
    exchange_end(exchange);
}

static void on_client_drained(void *arg)
{
    struct exchange *exchange = arg;
    if (exchange->call)
        kube_pause(exchange->call, false);
}

bool exchange_may_send(void *arg)
{
    struct exchange *exchange = arg;
    return !exchange->hooks.may_send || exchange->hooks.may_send(exchange);
}

static bool is_worth_streaming(const struct exchange *exchange, const struct kube_reply *reply)
{
    const struct route *route = &exchange->route;
    int64_t length;
    if (same(exchange->method, "HEAD") || reply->status == 204 || reply->status == 304)
        return false;
    if (exchange->as_json)
        return reply->status == 200 && (route->watch || !route->name) &&
               !same(exchange->method, "POST");
    return !parse_integer(span_of(kube_header(reply->headers, "Content-Length")), &length) ||
           length > (int64_t)HTTP_BACKLOG;
}

static bool on_head(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    if (!is_worth_streaming(exchange, reply))
        return false;
    exchange->splitter =
        (struct splitter){ .shape = exchange->route.watch ? SPLIT_VALUES : SPLIT_LIST,
                           .ceiling = KUBE_MAX_OBJECT };
    if (exchange->streaming)
        return true; /* a watch that was asked for again */
    if (exchange->hooks.answered)
        exchange->hooks.answered(exchange, reply);
    exchange->streaming = true;
    exchange->filtering = exchange->source || exchange->election;
    AUTO_STRINGS struct vec headers = { 0 };
    reply_headers(exchange, reply, &headers);
    http_begin(exchange->client, reply->status, &headers);
    return true;
}

enum flow { FLOW_ON, FLOW_AGAIN, FLOW_BROKEN };

static enum flow filter(struct exchange *exchange, struct span input, struct buf *out)
{
    struct span part;
    for (;;) {
        enum split_result result = splitter_next(&exchange->splitter, &input, &part);
        size_t before = out->size;
        if (result == SPLIT_MORE || result == SPLIT_TOO_BIG)
            return result == SPLIT_MORE ? FLOW_ON : FLOW_BROKEN;
        if (result == SPLIT_FRAME) {
            buf_add_span(out, part);
            exchange->after_item = false;
        } else if (exchange->route.watch) {
            if (!view_add_event(out, exchange, part))
                return FLOW_AGAIN;
        } else {
            buf_add_text(out, exchange->after_item ? "," : "");
            if (view_add_item(out, exchange, part))
                exchange->after_item = true;
            else
                buf_truncate(out, before);
        }
    }
}

static void on_data(struct span piece, void *arg)
{
    struct exchange *exchange = arg;
    AUTO_BUF struct buf filtered = { 0 };
    enum flow flow = exchange->filtering ? filter(exchange, piece, &filtered) : FLOW_ON;
    size_t backlog =
        http_write(exchange->client, exchange->filtering ? buf_span(&filtered) : piece);
    if (flow == FLOW_BROKEN) {
        exchange_end(exchange);
    } else if (flow == FLOW_AGAIN) {
        kube_cancel(take(&exchange->call));
        splitter_free(&exchange->splitter);
        exchange_forward(exchange, NULL, span_of(NULL), exchange->timeout_ms);
    } else if (backlog > HTTP_BACKLOG) {
        kube_pause(exchange->call, true);
    }
}

static void on_done(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    exchange->call = NULL;
    if (exchange->streaming) {
        if (reply->status && splitter_at_rest(&exchange->splitter))
            http_finish(take(&exchange->client));
        exchange_end(exchange);
        return;
    }
    if (exchange->hooks.answered && !exchange->hooks.answered(exchange, reply))
        return;
    if (!reply->status) {
        /* No Retry-After: a client would send a write again whose outcome it does not know. */
        exchange_refuse(exchange, reply->sent ? 504 : 503, "%s", reply->failure);
        return;
    }
    AUTO_STRINGS struct vec headers = { 0 };
    AUTO_BUF struct buf filtered = { 0 };
    bool filtering = kube_ok(reply) && (exchange->source || exchange->election);
    if (filtering)
        view_add_object(&filtered, exchange, reply->body);
    reply_headers(exchange, reply, &headers);
    http_reply(take(&exchange->client), reply->status, &headers,
               filtering ? buf_span(&filtered) : reply->body);
    exchange_end(exchange);
}

void exchange_forward(struct exchange *exchange, const char *type, struct span body,
                      int64_t timeout_ms)
{
    static const struct kube_handler handler = { exchange_may_send, on_head, on_data, on_done };
    static const struct http_client client = { on_client_closed, on_client_drained, NULL };
    if (exchange->upgrade) {
        tunnel_open(exchange);
        return;
    }
    const struct vec *given = &exchange->client->headers;
    AUTO_STRINGS struct vec headers = { 0 };
    AUTO_FREE char *url = route_url(&exchange->route);
    AUTO_FREE char *accept = view_accept(given, exchange->as_json);
    exchange_headers(exchange, &headers);
    struct kube_request request = {
        .method = exchange->method,
        .path = url,
        .accept = accept,
        .content_type = type ? type : or_empty(kube_header(given, "Content-Type")),
        .body = body,
        .headers = &headers,
        .timeout_ms = timeout_ms,
    };
    exchange->timeout_ms = timeout_ms;
    http_attach(exchange->client, &client, exchange);
    exchange->call = kube_send(exchange->sidecar->kube, &request, &handler, exchange);
}
