/* A raw connection to the API server, for requests that switch protocol (exec, attach and
 * port-forward). It uses the client's TLS settings, proxy and credentials. */
#ifndef BATON_KUBE_DIAL_H
#define BATON_KUBE_DIAL_H

#include "kube/client.h"

struct kube_stream;

/* As with a call: none runs before kube_dial() returns, and each may close the stream. */
struct kube_stream_handler {
    bool (*may_send)(void *arg); /* optional */
    /* The server's bytes as they come, from the status line on. */
    void (*data)(struct span piece, void *arg);
    /* All that was written has left. */
    void (*drained)(void *arg);
    /* `failure` is NULL when the server closed. The stream is gone by then. */
    void (*closed)(const char *failure, void *arg);
};

/* Connects and sends the request's head: its method, path and `headers`, with Host and the
 * credentials. `timeout_ms` covers connecting only. */
struct kube_stream *kube_dial(struct kube *kube, const struct kube_request *request,
                              const struct kube_stream_handler *handler, void *arg);
/* Queues bytes and returns how many are waiting: the caller keeps that small. */
size_t kube_stream_write(struct kube_stream *stream, struct span bytes);
void kube_stream_pause(struct kube_stream *stream, bool paused);
/* No callback runs afterwards. Accepts NULL. */
void kube_stream_close(struct kube_stream *stream);

#endif
