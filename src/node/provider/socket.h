/* An asynchronous HTTP client for a Unix socket. It sends one request at a time. */
#ifndef BATON_NODE_PROVIDER_SOCKET_H
#define BATON_NODE_PROVIDER_SOCKET_H

#include "base/buf.h"

struct event_base;
struct host_socket;

#define HOST_MAX_REPLY (1 * MIB)

struct host_reply {
    int status; /* the HTTP status code; 0 if no complete reply arrived */
    struct span body;
    const char *summary; /* describes the request and its outcome, for an error message */
};

/* Borrows `path`. Every `done` callback receives `arg`. */
struct host_socket *host_socket_new(struct event_base *loop, const char *path, void *arg);
void host_socket_free(struct host_socket *socket);
/* Sends a GET, or a POST without a body. The event loop calls `done` once, and `done` may send the
 * next request. */
void host_socket_send(struct host_socket *socket, const char *method, const char *path,
                      void (*done)(const struct host_reply *reply, void *arg));
/* Cancels the request in flight, if there is one. Its callback is not called. */
void host_socket_cancel(struct host_socket *socket);

#endif
