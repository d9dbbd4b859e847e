#include "proxy/tunnel.h"

#include <strings.h>

#include "base/duration.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/dial.h"

#define CLOSE_TIMEOUT (5 * SECOND) /* time to flush the last bytes after one side closes */

struct tunnel {
    struct exchange *exchange;
    struct kube_stream *stream;
    struct buf head;
    bool answered, switched;
    size_t unsent; /* bytes that wait to be sent to the API server */
    struct timer *close_timer;
};

bool tunnel_wanted(const struct vec *headers)
{
    const char *protocol = or_empty(kube_header(headers, "Upgrade"));
    return strcasestr(or_empty(kube_header(headers, "Connection")), "upgrade") &&
           (strncasecmp(protocol, "SPDY/", 5) == 0 || strcasecmp(protocol, "websocket") == 0) &&
           !strpbrk(protocol, "\r\n");
}

static void finish(void *arg)
{
    struct exchange *exchange = ((struct tunnel *)arg)->exchange;
    if (exchange->client)
        http_finish(take(&exchange->client));
    exchange_end(exchange);
}

static void on_client_closed(void *arg)
{
    struct tunnel *tunnel = arg;
    tunnel->exchange->client = NULL;
    if (tunnel->unsent)
        timer_after(tunnel->close_timer, CLOSE_TIMEOUT);
    else
        finish(tunnel);
}

static void on_client_drained(void *arg)
{
    kube_stream_pause(((struct tunnel *)arg)->stream, false);
}

static void on_client_data(struct span piece, void *arg)
{
    struct tunnel *tunnel = arg;
    /* Bytes are dropped unless the API server has switched protocols. It would read them as further
     * requests, which would bypass the fence. */
    if (!tunnel->switched)
        return;
    tunnel->unsent = kube_stream_write(tunnel->stream, piece);
    if (tunnel->unsent > HTTP_BACKLOG)
        http_read(tunnel->exchange->client, false);
}

static void on_server_drained(void *arg)
{
    struct tunnel *tunnel = arg;
    bool held_back = tunnel->unsent > HTTP_BACKLOG;
    tunnel->unsent = 0;
    if (!tunnel->exchange->client)
        finish(tunnel);
    else if (held_back)
        http_read(tunnel->exchange->client, true);
}

static void relay_head(struct tunnel *tunnel)
{
    struct http_request *client = tunnel->exchange->client;
    const char *head = buf_text(&tunnel->head);
    const char *line_end = (char *)memmem(head, tunnel->head.size, "\r\n", 2) + 2;
    tunnel->answered = true;
    tunnel->switched = after_prefix(head, "HTTP/1.1 101") != NULL;
    http_switch(client);
    http_write(client, span_between(head, line_end));
    if (!tunnel->switched) {
        http_write(client, span_of("Connection: close\r\n"));
        timer_after(tunnel->close_timer, CLOSE_TIMEOUT);
    }
    http_write(client, span_between(line_end, head + tunnel->head.size));
    buf_free(&tunnel->head);
    http_read(client, true);
}

static void on_server_data(struct span piece, void *arg)
{
    struct tunnel *tunnel = arg;
    struct exchange *exchange = tunnel->exchange;
    if (!exchange->client)
        return;
    if (tunnel->answered) {
        if (http_write(exchange->client, piece) > HTTP_BACKLOG)
            kube_stream_pause(tunnel->stream, true);
        return;
    }
    buf_add_span(&tunnel->head, piece);
    if (span_contains(buf_span(&tunnel->head), "\r\n\r\n"))
        relay_head(tunnel);
    else if (tunnel->head.size > HTTP_MAX_HEAD)
        exchange_refuse(exchange, 503, "the headers of the API server's reply are too long");
}

static void on_server_closed(const char *failure, void *arg)
{
    struct tunnel *tunnel = arg;
    tunnel->stream = NULL;
    if (tunnel->answered || !tunnel->exchange->client)
        finish(tunnel);
    else
        exchange_refuse(tunnel->exchange, 503, "%s",
                        failure ? failure : "the API server closed the connection");
}

static bool may_send(void *arg)
{
    return exchange_may_send(((struct tunnel *)arg)->exchange);
}

static void tunnel_free(void *arg)
{
    struct tunnel *tunnel = arg;
    kube_stream_close(tunnel->stream);
    timer_free(tunnel->close_timer);
    buf_free(&tunnel->head);
    free(tunnel);
}

void tunnel_open(struct exchange *exchange)
{
    static const struct http_client client = { on_client_closed, on_client_drained,
                                               on_client_data };
    static const struct kube_stream_handler server = { may_send, on_server_data, on_server_drained,
                                                       on_server_closed, NULL };
    const struct vec *given = &exchange->client->headers;
    AUTO_STRINGS struct vec headers = { 0 };
    AUTO_FREE char *url = route_url(&exchange->route), *accept = exchange_accept(exchange);
    exchange_headers(exchange, &headers);
    vec_push(&headers, xstrdup("Connection: Upgrade"));
    vec_push(&headers, format("Upgrade: %s", kube_header(given, "Upgrade")));
    if (*accept)
        vec_push(&headers, format("Accept: %s", accept));
    struct kube_request request = { .method = exchange->method, .path = url, .headers = &headers };

    struct tunnel *tunnel = exchange->tunnel = NEW(struct tunnel);
    exchange->free_tunnel = tunnel_free;
    tunnel->exchange = exchange;
    tunnel->close_timer = timer_new(kube_loop(exchange->kube), finish, tunnel);
    tunnel->stream = kube_dial(exchange->kube, &request, &server, tunnel);
    http_attach(exchange->client, &client, tunnel);
}
