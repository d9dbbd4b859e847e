#include "kube/client/http2.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>

#include <nghttp2/nghttp2.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/dial.h"

/* These two are client-go's. */
#define PING_AFTER (30 * SECOND)
#define PING_TIMEOUT (15 * SECOND)
/* A server that has declined HTTP/2 is offered it again after this long. */
#define OFFER_AGAIN_AFTER (10 * MINUTE)
#define MAX_STREAMS 250
#define USUAL_STREAMS 100
/* A stream whose reader has stalled buffers one window. So a stream has the protocol's default of
 * 64 KiB, and only a few large replies at a time get more. */
#define LARGE_WINDOW (1 << 20)
#define MAX_LARGE_WINDOWS 8

struct http2_pool {
    struct kube *kube;
    struct event_base *loop;
    const struct config *config;
    struct vec connections;
    int64_t declined_until;
    size_t large_windows;
    size_t last_limit; /* This is assumed for a connection whose own is not known yet. */
};

struct http2_connection {
    struct http2_pool *pool;
    struct kube_stream *socket;
    nghttp2_session *session; /* This is NULL until the socket is connected. */
    struct vec streams;
    size_t limit;            /* of streams; 0 until the server's first SETTINGS frame */
    struct buf certificates; /* those that the connection was made with */
    struct timer *health;
    int64_t received_at, pinged_at;
    bool retired; /* It gets no new stream. */
    bool suspect; /* It gets no new stream until something arrives on it. */
};

static void set_state(struct http2_stream *stream, enum http2_state state)
{
    stream->state = state;
    stream->handler->changed(stream->arg);
}

static void detach(struct http2_stream *stream)
{
    struct http2_connection *connection = take(&stream->connection);
    vec_remove(&connection->streams, stream);
    connection->pool->large_windows -= stream->has_large_window;
    if (stream->id > 0)
        nghttp2_session_set_stream_user_data(connection->session, stream->id, NULL);
}

static void end_stream(struct http2_stream *stream, enum http2_state state, const char *failure)
{
    detach(stream);
    stream->failure = xstrdup(failure);
    set_state(stream, state);
}

static char *explain_loss(const struct http2_connection *connection, const char *cause)
{
    return format("lost the connection to the API server at %s: %s; check that the cluster is "
                  "running, and try again",
                  connection->pool->config->address, cause);
}

/* `failure` is for the streams that are left. */
static void close_connection(struct http2_connection *connection, const char *failure)
{
    while (connection->streams.count) {
        struct http2_stream *stream = connection->streams.items[0];
        bool declined = clock_now() < connection->pool->declined_until;
        bool unsent = stream->state == HTTP2_READY || (declined && stream->state != HTTP2_OPEN);
        end_stream(stream,
                   stream->reply_ended ? HTTP2_DONE
                   : unsent            ? HTTP2_REFUSED
                                       : HTTP2_FAILED,
                   failure);
    }
    vec_remove(&connection->pool->connections, connection);
    kube_stream_close(connection->socket);
    nghttp2_session_del(connection->session);
    timer_free(connection->health);
    vec_free(&connection->streams);
    buf_free(&connection->certificates);
    free(connection);
}

static void lose_connection(struct http2_connection *connection, const char *cause)
{
    AUTO_FREE char *failure = explain_loss(connection, cause);
    close_connection(connection, failure);
}

static bool has_room(const struct http2_connection *connection)
{
    size_t limit = connection->limit ? connection->limit : connection->pool->last_limit;
    return !connection->retired && !connection->suspect && connection->streams.count < limit;
}

/* True if the connection is idle, and another one has room. */
static bool is_spare(const struct http2_connection *connection)
{
    VEC_FOREACH (const struct http2_connection *, other, &connection->pool->connections)
        if (other != connection && has_room(other))
            return !connection->streams.count;
    return false;
}

/* Sends what nghttp2 has queued, and closes a connection that is of no more use. */
static void flush(struct http2_connection *connection)
{
    AUTO_BUF struct buf out = { 0 };
    const uint8_t *data;
    ssize_t size = 0;
    while (connection->session && (size = nghttp2_session_mem_send(connection->session, &data)) > 0)
        buf_add(&out, data, (size_t)size);
    if (out.size)
        kube_stream_write_now(connection->socket, buf_span(&out));
    if (size < 0)
        lose_connection(connection, nghttp2_strerror((int)size));
    else if (connection->session && !nghttp2_session_want_read(connection->session))
        lose_connection(connection, "the server has ended it");
    else if (!connection->streams.count && (connection->retired || connection->suspect))
        close_connection(connection, NULL);
}

static void ping(struct http2_connection *connection)
{
    if (connection->pinged_at || !connection->session)
        return;
    connection->pinged_at = clock_now();
    nghttp2_submit_ping(connection->session, NGHTTP2_FLAG_NONE, NULL);
    timer_after(connection->health, PING_TIMEOUT);
}

static void check_health(void *arg)
{
    struct http2_connection *connection = arg;
    if (connection->pinged_at) {
        lose_connection(connection, "it has not answered a ping");
    } else if (is_spare(connection)) {
        close_connection(connection, NULL);
    } else if (clock_now() < connection->received_at + PING_AFTER) {
        timer_at(connection->health, connection->received_at + PING_AFTER);
    } else {
        ping(connection);
        flush(connection);
    }
}

static struct http2_stream *stream_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size UNUSED, const uint8_t *value, size_t value_size UNUSED,
                     uint8_t flags UNUSED, void *arg UNUSED)
{
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    if (!stream)
        return 0;
    /* nghttp2 has checked that the only pseudo-header is a status of three digits. */
    if (*name == ':') {
        stream->status = (int)strtol((const char *)value, NULL, 10);
        return 0;
    }
    char *line = join_with((const char *)name, ": ", (const char *)value);
    for (char *c = line; *c != ':'; c++)
        if (c == line || c[-1] == '-')
            *c = (char)toupper((unsigned char)*c);
    stream->handler->header(line, stream->arg);
    return 0;
}

/* A stream beyond the server's limit would wait in nghttp2 behind watches, long after its caller
 * has checked that it may be sent. So no stream is ready until the limit is known. */
static void apply_limit(struct http2_connection *connection)
{
    size_t limit = nghttp2_session_get_remote_settings(connection->session,
                                                       NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    connection->pool->last_limit = connection->limit = MAX(MIN(limit, MAX_STREAMS), 1);
    AUTO_FREE char *failure = explain_loss(connection, "it allows too few streams");
    for (size_t i = connection->streams.count; i-- > connection->limit;) {
        struct http2_stream *stream = connection->streams.items[i];
        if (stream->state == HTTP2_CONNECTING || stream->state == HTTP2_READY)
            end_stream(stream, HTTP2_REFUSED, failure);
    }
    VEC_FOREACH (struct http2_stream *, stream, &connection->streams)
        if (stream->state == HTTP2_CONNECTING)
            set_state(stream, HTTP2_READY);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    struct http2_connection *connection = arg;
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    connection->retired |= frame->hd.type == NGHTTP2_GOAWAY;
    if (frame->hd.type == NGHTTP2_SETTINGS && !(frame->hd.flags & NGHTTP2_FLAG_ACK))
        apply_limit(connection);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    stream->reply_ended |= frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS)
        stream->handler->head(stream->status, stream->arg);
    if (stream->reply_ended)
        set_state(stream, HTTP2_DONE);
    return 0;
}

static int on_chunk(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *data,
                    size_t size, void *arg UNUSED)
{
    struct http2_stream *stream = stream_of(session, id);
    nghttp2_session_consume_connection(session, size);
    if (stream) {
        stream->unconsumed += size;
        stream->handler->data((struct span){ (const char *)data, size }, stream->arg);
        stream->handler->changed(stream->arg);
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *arg)
{
    struct http2_stream *stream = stream_of(session, id);
    if (!stream)
        return 0;
    AUTO_FREE char *failure =
        stream->reply_ended ? NULL : explain_loss(arg, nghttp2_http2_strerror(code));
    end_stream(stream,
               !failure                         ? HTTP2_DONE
               : code == NGHTTP2_REFUSED_STREAM ? HTTP2_REFUSED
                                                : HTTP2_FAILED,
               failure);
    return 0;
}

static ssize_t read_body(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                         uint32_t *flags, nghttp2_data_source *source UNUSED, void *arg UNUSED)
{
    struct http2_stream *stream = stream_of(session, id);
    if (!stream)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    size_t size = MIN(room, stream->unsent.size);
    memcpy(out, stream->unsent.data, size);
    stream->unsent = (struct span){ stream->unsent.data + size, stream->unsent.size - size };
    if (!stream->unsent.size)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static nghttp2_session *session_new(struct http2_connection *connection)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    nghttp2_session *session;
    must(nghttp2_session_callbacks_new(&callbacks) ? NULL : callbacks);
    must(nghttp2_option_new(&options) ? NULL : options);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_chunk);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, MIB);
    must(nghttp2_session_client_new2(&session, callbacks, connection, options) ? NULL : session);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE,
                            &(nghttp2_settings_entry){ NGHTTP2_SETTINGS_ENABLE_PUSH, 0 }, 1);
    /* Only the streams' own windows hold the server back. */
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, 1 << 30);
    return session;
}

static void on_connected(bool speaks_http2, void *arg)
{
    struct http2_connection *connection = arg;
    if (!speaks_http2) {
        connection->pool->declined_until = clock_now() + OFFER_AGAIN_AFTER;
        lose_connection(connection, "it does not speak HTTP/2");
        return;
    }
    connection->session = session_new(connection);
    connection->received_at = clock_now();
    connection->suspect = false;
    timer_after(connection->health, PING_AFTER);
    flush(connection);
}

static void on_received(struct span piece, void *arg)
{
    struct http2_connection *connection = arg;
    connection->received_at = clock_now();
    connection->pinged_at = 0;
    connection->suspect = false;
    ssize_t result =
        nghttp2_session_mem_recv(connection->session, (const uint8_t *)piece.data, piece.size);
    if (result < 0)
        lose_connection(connection, nghttp2_strerror((int)result));
    else
        flush(connection);
}

static void on_closed(const char *failure, void *arg)
{
    struct http2_connection *connection = arg;
    connection->socket = NULL;
    if (failure)
        close_connection(connection, failure);
    else
        lose_connection(connection, "the server has closed it");
}

static bool has_current_certificates(const struct http2_connection *connection)
{
    const struct config *config = connection->pool->config;
    const struct buf *ca = &config->ca.data, *own = &config->certificate.data,
                     *used = &connection->certificates;
    return used->size == ca->size + own->size &&
           memcmp(buf_text(used), buf_text(ca), ca->size) == 0 &&
           memcmp(buf_text(used) + ca->size, buf_text(own), own->size) == 0;
}

static struct http2_connection *find_connection(struct http2_pool *pool)
{
    static const struct kube_stream_handler handler = { .data = on_received,
                                                        .closed = on_closed,
                                                        .connected = on_connected };
    VEC_FOREACH (struct http2_connection *, connection, &pool->connections) {
        connection->retired |=
            !has_current_certificates(connection) ||
            (connection->session && !nghttp2_session_check_request_allowed(connection->session));
        if (has_room(connection))
            return connection;
    }
    struct http2_connection *connection = NEW(struct http2_connection);
    *connection =
        (struct http2_connection){ pool, kube_dial_http2(pool->kube, &handler, connection),
                                   .health = timer_new(pool->loop, check_health, connection) };
    buf_add_span(&connection->certificates, buf_span(&pool->config->ca.data));
    buf_add_span(&connection->certificates, buf_span(&pool->config->certificate.data));
    vec_push(&pool->connections, connection);
    return connection;
}

bool http2_stream_open(struct http2_pool *pool, struct http2_stream *stream,
                       const struct http2_handler *handler, void *arg)
{
    assert(stream->state == HTTP2_CLOSED);
    if (clock_now() < pool->declined_until)
        return false;
    struct http2_connection *connection = find_connection(pool);
    *stream =
        (struct http2_stream){ HTTP2_CONNECTING, NULL, handler, arg, .connection = connection };
    vec_push(&connection->streams, stream);
    if (connection->limit)
        set_state(stream, HTTP2_READY);
    return true;
}

static nghttp2_nv field(struct span name, struct span value)
{
    return (nghttp2_nv){ (uint8_t *)name.data, (uint8_t *)value.data, name.size, value.size,
                         NGHTTP2_NV_FLAG_NONE };
}

void http2_stream_send(struct http2_stream *stream, const struct http2_request *request)
{
    assert(stream->state == HTTP2_READY);
    struct http2_connection *connection = stream->connection;
    const struct url *server = &connection->pool->config->server;
    AUTO_FREE char *path = join_with(or_empty(server->prefix), "", request->path);
    AUTO_FREE nghttp2_nv *fields = xcalloc(request->headers->count + 5, sizeof *fields);
    size_t count = 0;
    fields[count++] = field(span_of(":method"), span_of(request->method));
    fields[count++] = field(span_of(":scheme"), span_of("https"));
    fields[count++] = field(span_of(":authority"), span_of(server->authority));
    fields[count++] = field(span_of(":path"), span_of(path));
    VEC_FOREACH (const char *, line, request->headers) {
        struct span name = { line, strcspn(line, ":") };
        if (!span_is(name, "Host"))
            fields[count++] = field(name, span_trim(span_of(line + name.size + 1)));
    }
    char length[24];
    if (request->body.size) {
        snprintf(length, sizeof length, "%zu", request->body.size);
        fields[count++] = field(span_of("content-length"), span_of(length));
    }
    stream->unsent = request->body;
    stream->is_watch = strstr(request->path, "watch=") != NULL;
    stream->state = HTTP2_OPEN;
    stream->id = nghttp2_submit_request(
        connection->session, NULL, fields, count,
        request->body.size ? &(nghttp2_data_provider){ .read_callback = read_body } : NULL, stream);
    if (stream->id < 0) {
        AUTO_FREE char *failure = explain_loss(connection, nghttp2_strerror(stream->id));
        connection->retired = true;
        end_stream(stream, HTTP2_REFUSED, failure);
    }
    flush(connection);
}

void http2_stream_consume(struct http2_stream *stream)
{
    struct http2_connection *connection = stream->connection;
    if (stream->unconsumed < NGHTTP2_INITIAL_WINDOW_SIZE / 4)
        return;
    struct http2_pool *pool = connection->pool;
    nghttp2_session_consume_stream(connection->session, stream->id, stream->unconsumed);
    stream->unconsumed = 0;
    if (!stream->is_watch && !stream->has_large_window && pool->large_windows < MAX_LARGE_WINDOWS) {
        stream->has_large_window = true;
        pool->large_windows++;
        nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, stream->id,
                                              LARGE_WINDOW);
    }
    flush(connection);
}

void http2_stream_close(struct http2_stream *stream, bool timed_out)
{
    struct http2_connection *connection = stream->connection;
    if (connection) {
        detach(stream);
        if (stream->id > 0)
            nghttp2_submit_rst_stream(connection->session, NGHTTP2_FLAG_NONE, stream->id,
                                      NGHTTP2_CANCEL);
        connection->suspect |= timed_out;
        if (timed_out)
            ping(connection);
        flush(connection);
    }
    free(stream->failure);
    *stream = (struct http2_stream){ 0 };
}

struct http2_pool *http2_pool_new(struct kube *kube, struct event_base *loop,
                                  const struct config *config)
{
    struct http2_pool *pool = NEW(struct http2_pool);
    *pool = (struct http2_pool){ kube, loop, .config = config, .last_limit = USUAL_STREAMS };
    return pool;
}

void http2_pool_free(struct http2_pool *pool)
{
    if (!pool)
        return;
    while (pool->connections.count)
        close_connection(pool->connections.items[0], "the client was closed");
    vec_free(&pool->connections);
    free(pool);
}
