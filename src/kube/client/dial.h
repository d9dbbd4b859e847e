/* A raw connection to the API server, for requests that switch protocol (exec, attach and
 * port-forward) and for HTTP/2. It uses the client's TLS settings, proxy and credentials. */
#ifndef BATON_KUBE_CLIENT_DIAL_H
#define BATON_KUBE_CLIENT_DIAL_H

#include "kube/client/client.h"

struct kube_stream;

/* No callback runs before kube_dial() returns, and each callback may close the stream. */
struct kube_stream_handler {
    bool (*may_send)(void *arg); /* This is optional, and works as in struct kube_handler. */
    /* Receives the server's bytes as they arrive, starting with the HTTP status line. */
    void (*data)(struct span piece, void *arg);
    /* Runs when all the bytes given to kube_stream_write() have been sent. */
    void (*drained)(void *arg);
    /* Runs when the stream ends. `failure` is NULL if the server closed the connection. The
     * stream's handle is no longer valid by then. */
    void (*closed)(const char *failure, void *arg);
    /* This is only for kube_dial_http2(). Nothing may be written before it runs. */
    void (*connected)(bool speaks_http2, void *arg);
};

/* Connects and sends the request's head: its method, path and `headers`, with Host and the
 * credentials. `timeout_ms` covers connecting only. */
struct kube_stream *kube_dial(struct kube *kube, const struct kube_request *request,
                              const struct kube_stream_handler *handler, void *arg);
/* Connects over TLS, offers HTTP/2, and sends nothing. */
struct kube_stream *kube_dial_http2(struct kube *kube, const struct kube_stream_handler *handler,
                                    void *arg);
/* Sends what the socket takes at once, and queues the rest. The stream must be connected, and have
 * no `drained` callback. */
void kube_stream_write_now(struct kube_stream *stream, struct span bytes);
/* Queues bytes, and returns how many are waiting to be sent. The queue has no limit, so the caller
 * must keep it short. */
size_t kube_stream_write(struct kube_stream *stream, struct span bytes);
void kube_stream_pause(struct kube_stream *stream, bool paused);
/* Closes the stream, and none of its callbacks runs afterwards. Accepts NULL. */
void kube_stream_close(struct kube_stream *stream);

#endif
