/* Plain HTTP over a Unix socket, on the event loop, one request at a time. */
#ifndef BATON_NODE_PROVIDER_SOCKET_H
#define BATON_NODE_PROVIDER_SOCKET_H

#include "base/buf.h"

struct event_base;
struct host_socket;

#define HOST_MAX_REPLY (1 * MIB)

struct host_reply {
    int status; /* 0: none, or not a whole one */
    struct span body;
    const char *summary; /* the request and what came of it, for a message */
};

/* Borrows the path. */
struct host_socket *host_socket_new(struct event_base *loop, const char *path, void *arg);
void host_socket_free(struct host_socket *socket);
/* Sends a GET, or a POST with no body. `done` runs once, from the loop, and may send the next. */
void host_socket_send(struct host_socket *socket, const char *method, const char *path,
                      void (*done)(const struct host_reply *reply, void *arg));
/* Drops the request, if there is one, without its callback. */
void host_socket_cancel(struct host_socket *socket);

#endif
