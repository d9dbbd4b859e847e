/* Carries many requests over a few HTTP/2 connections to the API server. Only kube/client uses this
 * header.
 *
 * libcurl makes each connection, and nghttp2 speaks the protocol. libcurl's own HTTP/2 cannot be
 * used: it buffers up to 32 MiB for each paused stream, and sends no health pings. */
#ifndef BATON_KUBE_CLIENT_HTTP2_H
#define BATON_KUBE_CLIENT_HTTP2_H

#include "kube/config/config.h"

enum http2_state {
    HTTP2_CLOSED,
    HTTP2_CONNECTING,
    HTTP2_READY, /* Call http2_stream_send(). */
    HTTP2_OPEN,
    HTTP2_DONE,
    HTTP2_REFUSED, /* The server has not processed the request, and never will. */
    HTTP2_FAILED,
};

/* These callbacks must not call a function of this header. */
struct http2_handler {
    void (*changed)(void *arg);            /* The state has changed, or data has arrived. */
    void (*header)(char *line, void *arg); /* Takes over a "Name: value" line. */
    void (*head)(int status, void *arg);   /* Runs after the headers of a reply. */
    void (*data)(struct span piece, void *arg);
};

/* A zeroed stream is closed. Its owner reads only `state` and `failure`. */
struct http2_stream {
    enum http2_state state;
    char *failure; /* This is set with HTTP2_REFUSED and HTTP2_FAILED. */

    const struct http2_handler *handler;
    void *arg;
    struct http2_connection *connection;
    int32_t id;
    int status;
    struct span unsent;
    size_t unconsumed;
    bool is_watch, has_large_window, reply_ended;
};

/* The body must last until the stream is closed. */
struct http2_request {
    const char *method, *path;
    const struct vec *headers; /* "Name: value" lines, with Host */
    struct span body;
};

struct http2_pool *http2_pool_new(struct kube *kube, struct event_base *loop,
                                  const struct config *config);
void http2_pool_free(struct http2_pool *pool); /* accepts NULL */

/* Gives the stream a place on a connection. Returns false if the server does not speak HTTP/2. */
bool http2_stream_open(struct http2_pool *pool, struct http2_stream *stream,
                       const struct http2_handler *handler, void *arg);
void http2_stream_send(struct http2_stream *stream, const struct http2_request *request);
/* Lets the server send as much more as has arrived since the last call. */
void http2_stream_consume(struct http2_stream *stream);
/* Closes the stream in any state. After a timeout, its connection gets no new stream until it has
 * answered a ping, so that a connection which is silently dead costs one request and not all. */
void http2_stream_close(struct http2_stream *stream, bool timed_out);

#endif
