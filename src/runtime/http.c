#include "runtime/http.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <openssl/ssl.h>

#include "base/duration.h"
#include "base/loop.h"
#include "base/text.h"

#define IDLE_TIMEOUT (5 * MINUTE) /* longer than clients keep an idle connection */

struct http_server {
    struct event_base *loop;
    struct evhttp *evhttp;
    struct http_options options;
    struct vec connections;
    size_t trusted;
    int port;
};

/* A connection serves one request at a time, so one struct holds both. */
struct connection {
    struct http_request request; /* must be first: a request pointer is cast to its connection */
    struct http_server *server;
    struct evhttp_connection *evhttp;
    struct bufferevent *socket;
    struct evhttp_request *current;
    struct http_client client;
    void *arg;
    struct timer *emptied;
    bool trusted, switched, finishing;
};

static struct connection *connection_of(struct http_request *request)
{
    return (struct connection *)request;
}

static size_t backlog(const struct connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->socket));
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *info, void *arg)
{
    struct connection *connection = arg;
    if (!info->n_deleted || evbuffer_get_length(output))
        return;
    if (connection->finishing)
        timer_after(connection->emptied, 0);
    else
        timer_in_this_turn(connection->emptied);
}

static struct evhttp_request *end_request(struct connection *connection)
{
    evbuffer_remove_cb(bufferevent_get_output(connection->socket), on_output, connection);
    timer_cancel(connection->emptied);
    vec_free_all(&connection->request.headers);
    connection->client = (struct http_client){ 0 };
    connection->finishing = false;
    return take(&connection->current);
}

static void set_timeouts(struct connection *connection, bool enabled)
{
    const struct timeval idle = { .tv_sec = IDLE_TIMEOUT / SECOND };
    bufferevent_set_timeouts(connection->socket, enabled ? &idle : NULL, enabled ? &idle : NULL);
}

/* Over TLS, libevent defers its write callback, and a stale callback would treat a reply that was
 * ended in the meantime as sent. So a reply is ended only here, one turn of the loop after the
 * output buffer has emptied. */
static void on_emptied(void *arg)
{
    struct connection *connection = arg;
    if (backlog(connection))
        return;
    if (!connection->finishing) {
        if (connection->client.drained)
            connection->client.drained(connection->arg);
    } else if (connection->switched) {
        evhttp_connection_free(connection->evhttp);
    } else {
        bufferevent_setwatermark(connection->socket, EV_READ, 0, 0);
        set_timeouts(connection, true);
        evhttp_send_reply_end(end_request(connection));
    }
}

static void count_trusted(struct http_server *server, size_t count)
{
    server->trusted = count;
    if (server->options.trusted_changed)
        server->options.trusted_changed(count, server->options.arg);
}

static void on_closed(struct evhttp_connection *evhttp UNUSED, void *arg)
{
    AUTO_FREE struct connection *connection = arg;
    struct http_server *server = connection->server;
    struct http_client client = connection->client;
    struct evhttp_request *current = end_request(connection);
    /* evhttp frees an unanswered request when the client disconnects, but not when the server
     * closes the connection. */
    if (current && !evhttp_request_get_connection(current))
        evhttp_request_free(current);
    timer_free(connection->emptied);
    vec_remove(&server->connections, connection);
    if (client.closed)
        client.closed(connection->arg);
    if (connection->trusted)
        count_trusted(server, server->trusted - 1);
}

static struct connection *find_connection(struct http_server *server,
                                          struct evhttp_connection *evhttp)
{
    VEC_FOREACH (struct connection *, known, &server->connections)
        if (known->evhttp == evhttp)
            return known;
    struct connection *connection = NEW(struct connection);
    connection->server = server;
    connection->evhttp = evhttp;
    connection->socket = evhttp_connection_get_bufferevent(evhttp);
    connection->emptied = timer_new(server->loop, on_emptied, connection);
    evhttp_connection_set_closecb(evhttp, on_closed, connection);
    vec_push(&server->connections, connection);
    return connection;
}

static const struct {
    enum evhttp_cmd_type type;
    const char *name;
} methods[] = {
    { EVHTTP_REQ_GET, "GET" },         { EVHTTP_REQ_HEAD, "HEAD" },
    { EVHTTP_REQ_POST, "POST" },       { EVHTTP_REQ_PUT, "PUT" },
    { EVHTTP_REQ_DELETE, "DELETE" },   { EVHTTP_REQ_PATCH, "PATCH" },
    { EVHTTP_REQ_OPTIONS, "OPTIONS" },
};

/* Returns NULL for a method that this server does not serve, such as TRACE. */
static const char *method_name(enum evhttp_cmd_type type)
{
    for (size_t i = 0; i < COUNT(methods); i++)
        if (methods[i].type == type)
            return methods[i].name;
    return NULL;
}

static void on_request(struct evhttp_request *current, void *arg)
{
    struct http_server *server = arg;
    const char *method = method_name(evhttp_request_get_command(current));
    if (!method) {
        evhttp_send_error(current, HTTP_BADREQUEST, NULL);
        return;
    }
    struct connection *connection = find_connection(server, evhttp_request_get_connection(current));
    struct http_request *request = &connection->request;
    struct evbuffer *body = evhttp_request_get_input_buffer(current);
    connection->current = current;
    request->method = method;
    request->url = evhttp_request_get_uri(current);
    request->body = (struct span){ (char *)evbuffer_pullup(body, -1), evbuffer_get_length(body) };
    for (const struct evkeyval *header = evhttp_request_get_input_headers(current)->tqh_first;
         header; header = header->next.tqe_next)
        vec_push(&request->headers, join_with(header->key, ": ", header->value));
    server->options.handle(request, server->options.arg);
}

/* Must not return NULL, because evhttp would then serve plain text. */
static struct bufferevent *new_tls_socket(struct event_base *loop, void *arg)
{
    SSL *tls = must(SSL_new(arg));
    struct bufferevent *socket = must(bufferevent_openssl_socket_new(
        loop, -1, tls, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_openssl_set_allow_dirty_shutdown(socket, 1);
    return socket;
}

static void note_listener(struct http_server *server, int fd)
{
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* accepted sockets inherit it */
    struct sockaddr_in6 local = { 0 }; /* both families keep the port in the same place */
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){ sizeof local });
    server->port = ntohs(local.sin6_port);
}

static int adopt_listener(struct http_server *server, int fd, struct error *err)
{
    if (evutil_make_socket_nonblocking(fd) < 0 || evhttp_accept_socket(server->evhttp, fd) < 0)
        return fail(err, "cannot accept connections: %s", strerror(errno));
    note_listener(server, fd);
    return 0;
}

static int bind_address(struct http_server *server, const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || !parse_integer(span_of(colon + 1), &port) || port < 0 || port > UINT16_MAX)
        return fail(err, "\"%s\" is not an address; write HOST:PORT or :PORT", address);
    size_t bracket = address[0] == '[' && colon[-1] == ']';
    AUTO_FREE char *host = xstrndup(address + bracket, (size_t)(colon - address) - 2 * bracket);

    /* "::" takes IPv4 as well, where the machine has IPv6 at all. */
    errno = 0;
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(server->evhttp, *host ? host : "::", (uint16_t)port);
    if (!bound && !*host)
        bound = evhttp_bind_socket_with_handle(server->evhttp, "0.0.0.0", (uint16_t)port);
    if (!bound)
        return fail(err, "cannot listen on %s: %s", address,
                    errno ? strerror(errno) : "no such address");

    note_listener(server, evhttp_bound_socket_get_fd(bound));
    return 0;
}

struct http_server *http_listen(struct event_base *loop, const struct http_options *options,
                                struct error *err)
{
    struct http_server *server = NEW(struct http_server);
    *server =
        (struct http_server){ .loop = loop, .evhttp = must(evhttp_new(loop)), .options = *options };
    evhttp_set_allowed_methods(server->evhttp, UINT16_MAX); /* on_request() checks the method. */
    evhttp_set_default_content_type(server->evhttp, NULL);
    evhttp_set_max_headers_size(server->evhttp, HTTP_MAX_HEAD);
    evhttp_set_max_body_size(server->evhttp, (ev_ssize_t)options->max_body);
    evhttp_set_timeout(server->evhttp, IDLE_TIMEOUT / SECOND);
    evhttp_set_gencb(server->evhttp, on_request, server);
    if (options->tls)
        evhttp_set_bevcb(server->evhttp, new_tls_socket, options->tls);
    if ((options->listener ? adopt_listener(server, options->listener, err)
                           : bind_address(server, options->address, err)) < 0) {
        http_close(server);
        return NULL;
    }
    return server;
}

int http_port(const struct http_server *server)
{
    return server->port;
}

void http_close_idle(struct http_server *server)
{
    for (size_t i = server->connections.count; i-- > 0;) {
        const struct connection *connection = server->connections.items[i];
        if (!connection->current && !backlog(connection))
            evhttp_connection_free(connection->evhttp);
    }
}

void http_close(struct http_server *server)
{
    if (!server)
        return;
    evhttp_free(server->evhttp);
    vec_free(&server->connections);
    free(server);
}

void http_attach(struct http_request *request, const struct http_client *client, void *arg)
{
    connection_of(request)->client = *client;
    connection_of(request)->arg = arg;
}

void http_trust(struct http_request *request)
{
    struct connection *connection = connection_of(request);
    if (!connection->trusted) {
        connection->trusted = true;
        count_trusted(connection->server, connection->server->trusted + 1);
    }
}

static void add_headers(struct connection *connection, const struct vec *headers)
{
    if (!headers)
        return;
    VEC_FOREACH (const char *, line, headers) {
        size_t length = strcspn(line, ":");
        AUTO_FREE char *name = xstrndup(line, length);
        const char *value = line + length + strspn(line + length, ":");
        evhttp_add_header(evhttp_request_get_output_headers(connection->current), name,
                          value + strspn(value, " \t"));
    }
}

/* Has a small output sent in this turn of the loop, without asking the kernel whether there is
 * room. The output is joined into one piece. Otherwise libevent makes a TLS record and a system
 * call for each piece, and each one wakes the client. */
static void send_soon(const struct connection *connection)
{
    if (backlog(connection) > SSL3_RT_MAX_PLAIN_LENGTH)
        return;
    evbuffer_pullup(bufferevent_get_output(connection->socket), -1);
    event_base_active_by_fd(connection->server->loop, bufferevent_getfd(connection->socket),
                            EV_WRITE);
}

void http_reply(struct http_request *request, int status, const struct vec *headers,
                struct span body)
{
    struct connection *connection = connection_of(request);
    add_headers(connection, headers);
    if (body.size && !same(request->method, "HEAD"))
        evbuffer_add(evhttp_request_get_output_buffer(connection->current), body.data, body.size);
    evhttp_send_reply(end_request(connection), status, NULL, NULL);
    send_soon(connection);
}

void http_reply_as(struct http_request *request, int status, const char *type, struct span body)
{
    AUTO_STRINGS struct vec headers = { 0 };
    vec_push(&headers, format("Content-Type: %s", type));
    http_reply(request, status, &headers, body);
}

static void start_streaming(struct connection *connection)
{
    set_timeouts(connection, false); /* a watch may be quiet for as long as it likes */
    bufferevent_setwatermark(connection->socket, EV_READ, 0, HTTP_BACKLOG);
    must(evbuffer_add_cb(bufferevent_get_output(connection->socket), on_output, connection));
}

void http_begin(struct http_request *request, int status, const struct vec *headers)
{
    struct connection *connection = connection_of(request);
    add_headers(connection, headers);
    evhttp_send_reply_start(connection->current, status, NULL);
    start_streaming(connection);
    bufferevent_enable(connection->socket, EV_READ); /* only to learn when the client leaves */
}

size_t http_write(struct http_request *request, struct span piece)
{
    struct connection *connection = connection_of(request);
    if (piece.size && connection->switched) {
        bufferevent_write(connection->socket, piece.data, piece.size);
    } else if (piece.size) {
        struct evbuffer *chunk = evhttp_request_get_output_buffer(connection->current);
        evbuffer_add(chunk, piece.data, piece.size);
        evhttp_send_reply_chunk(connection->current, chunk);
        send_soon(connection);
    }
    return backlog(connection);
}

void http_finish(struct http_request *request)
{
    struct connection *connection = connection_of(request);
    connection->client = (struct http_client){ 0 };
    connection->finishing = true;
    timer_after(connection->emptied, 0);
}

void http_abort(struct http_request *request)
{
    connection_of(request)->client = (struct http_client){ 0 };
    evhttp_connection_free(connection_of(request)->evhttp);
}

static void on_raw_input(struct bufferevent *socket, void *arg)
{
    struct connection *connection = arg;
    struct evbuffer *input = bufferevent_get_input(socket);
    size_t size = evbuffer_get_length(input);
    if (!size)
        return;
    /* The bytes are copied, because the callback may close the connection. */
    AUTO_FREE char *bytes = xcalloc(size, 1);
    evbuffer_remove(input, bytes, size);
    if (connection->client.data)
        connection->client.data((struct span){ bytes, size }, connection->arg);
}

static void on_raw_end(struct bufferevent *socket UNUSED, short what UNUSED, void *arg)
{
    evhttp_connection_free(((struct connection *)arg)->evhttp);
}

void http_switch(struct http_request *request)
{
    struct connection *connection = connection_of(request);
    connection->switched = true;
    start_streaming(connection);
    bufferevent_setcb(connection->socket, on_raw_input, NULL, on_raw_end, connection);
    bufferevent_enable(connection->socket, EV_WRITE);
}

void http_read(struct http_request *request, bool wanted)
{
    struct bufferevent *socket = connection_of(request)->socket;
    if (!wanted) {
        bufferevent_disable(socket, EV_READ);
        return;
    }
    bufferevent_enable(socket, EV_READ);
    /* Deliver the bytes that arrived together with the request, which are already in the buffer. */
    bufferevent_trigger(socket, EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}
