/* An HTTP/1.1 server that can stream. It is libevent's evhttp, whose traps stay behind this header.
 * Every failure that it answers by itself is a Kubernetes Status when it serves TLS. */
#ifndef BATON_RUNTIME_HTTP_H
#define BATON_RUNTIME_HTTP_H

#include <openssl/types.h>

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

#define HTTP_MAX_HEAD (64 * KIB)
/* A writer stops feeding a client that is this far behind, until `drained`. */
#define HTTP_BACKLOG (128 * KIB)

struct event_base;
struct http_server;

/* It is the handler's until it calls http_reply(), http_finish() or http_abort(), or until the
 * client's `closed` runs. Nothing of it may be used after that. */
struct http_request {
    const char *method, *url;
    struct vec headers; /* "Name: value" */
    struct span body;
};

struct http_options {
    const char *address; /* "HOST:PORT" or ":PORT"; port 0 picks a free one */
    SSL_CTX *tls;        /* optional; borrowed */
    size_t max_body;
    void (*handle)(struct http_request *request, void *arg);
    /* Optional. The number of trusted connections has changed. */
    void (*trusted_changed)(size_t count, void *arg);
    void *arg;
};

struct http_server *http_listen(struct event_base *loop, const struct http_options *options,
                                struct error *err);
int http_port(const struct http_server *server);
/* Runs `closed` for the requests that are left. Accepts NULL. */
void http_close(struct http_server *server);

struct http_client {
    /* The client has gone. That is only noticed once the reply has begun. */
    void (*closed)(void *arg);
    /* All that was written has left. */
    void (*drained)(void *arg);
    /* Bytes from the client, after http_switch(). */
    void (*data)(struct span piece, void *arg);
};

/* Needed for any request that is not answered at once. */
void http_attach(struct http_request *request, const struct http_client *client, void *arg);
/* Counts the request's connection as trusted from now on. */
void http_trust(struct http_request *request);

/* Headers are "Name: value" lines, without any that frame the body; NULL for none. */
void http_reply(struct http_request *request, int status, const struct vec *headers,
                struct span body);
void http_reply_as(struct http_request *request, int status, const char *type, struct span body);

/* A streamed reply. http_write() returns how many bytes are waiting for the client. */
void http_begin(struct http_request *request, int status, const struct vec *headers);
size_t http_write(struct http_request *request, struct span piece);
void http_finish(struct http_request *request);
/* Cuts the connection, so that the client cannot take the reply for whole. */
void http_abort(struct http_request *request);

/* Leaves HTTP: http_write() now sends raw bytes, and http_finish() closes once they have left.
 * Nothing is read until http_read() says so. */
void http_switch(struct http_request *request);
void http_read(struct http_request *request, bool wanted);

#endif
