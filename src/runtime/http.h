/* An HTTP/1.1 server that can stream. It wraps libevent's evhttp, and hides that library's lifetime
 * rules. evhttp itself answers a malformed or oversized request, with an HTML page. */
#ifndef BATON_RUNTIME_HTTP_H
#define BATON_RUNTIME_HTTP_H

#include <openssl/types.h>

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

#define HTTP_MAX_HEAD (64 * KIB)
/* A caller should stop writing while this many bytes wait for the client, and resume when `drained`
 * runs. */
#define HTTP_BACKLOG (128 * KIB)

struct event_base;
struct http_server;

/* A request belongs to the handler until the handler calls http_reply(), http_finish() or
 * http_abort(), or until the client's `closed` runs. No field may be used after that. */
struct http_request {
    const char *method, *url;
    struct vec headers; /* "Name: value" */
    struct span body;
};

struct http_options {
    const char *address; /* "HOST:PORT" or ":PORT"; port 0 picks a free one */
    int listener;        /* a listening socket to take over instead of `address`; 0 if none */
    SSL_CTX *tls;        /* optional; borrowed */
    size_t max_body;
    void (*handle)(struct http_request *request, void *arg);
    /* Optional. Runs when the number of connections marked by http_trust() changes. */
    void (*trusted_changed)(size_t count, void *arg);
    void *arg;
};

struct http_server *http_listen(struct event_base *loop, const struct http_options *options,
                                struct error *err);
int http_port(const struct http_server *server);
/* Closes the connections that are between two requests. */
void http_close_idle(struct http_server *server);
/* Closes the server, and runs `closed` for each unanswered request. Accepts NULL. */
void http_close(struct http_server *server);

struct http_client {
    /* Runs when the client has disconnected. The server notices that only once the reply has
     * begun. */
    void (*closed)(void *arg);
    /* Runs when all written bytes have been sent. */
    void (*drained)(void *arg);
    /* Receives bytes from the client, after http_switch(). */
    void (*data)(struct span piece, void *arg);
};

/* Registers callbacks for a request. A handler that does not answer at once must call this. */
void http_attach(struct http_request *request, const struct http_client *client, void *arg);
/* Counts the request's connection as trusted from now on. */
void http_trust(struct http_request *request);

/* Sends a whole reply. `headers` holds "Name: value" lines or is NULL, and must not include
 * Content-Length or Transfer-Encoding. */
void http_reply(struct http_request *request, int status, const struct vec *headers,
                struct span body);
void http_reply_as(struct http_request *request, int status, const char *type, struct span body);

/* http_begin() starts a streamed reply. http_write() returns how many bytes are waiting for the
 * client. */
void http_begin(struct http_request *request, int status, const struct vec *headers);
size_t http_write(struct http_request *request, struct span piece);
void http_finish(struct http_request *request);
/* Closes the connection at once, so that the client cannot mistake a partial reply for a whole
 * one. */
void http_abort(struct http_request *request);

/* Switches the connection from HTTP to raw bytes. http_write() then sends bytes as they are, and
 * http_finish() closes the connection once they are sent. Reading starts with http_read(). */
void http_switch(struct http_request *request);
void http_read(struct http_request *request, bool wanted);

#endif
