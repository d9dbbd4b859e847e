/* The code that a call and a raw stream share. Only kube/client uses this header.
 *
 * A transfer waits for credentials, owns a libcurl handle and a deadline, and runs its owner's
 * `step` from the loop. `step` runs the user's callbacks outside libcurl, which is why those
 * callbacks may start or cancel any call. */
#ifndef BATON_KUBE_CLIENT_TRANSFER_H
#define BATON_KUBE_CLIENT_TRANSFER_H

#include <sys/queue.h>

#include "kube/client/transport.h"
#include "kube/config/credentials.h"

#define DEFAULT_TIMEOUT (30 * SECOND)

/* A reply that outlives its call. */
struct kept_reply {
    struct kube_reply reply;
    char *failure;
    struct vec headers;
    struct buf body;
};

struct kube {
    struct event_base *loop;
    struct config config;
    struct credentials credentials;
    struct transport *transport;
    struct http2_pool *http2; /* This is NULL unless kube_prefer_http2() was called. */
    TAILQ_HEAD(, transfer) transfers;
    struct kept_reply *waited; /* This is the reply that kube_wait() last returned. */
};

struct transfer_ops {
    /* This optional callback runs once there are credentials. It returns true if the owner sends
     * the request itself, so that the transfer needs no libcurl handle. */
    bool (*takes_over)(struct transfer *transfer);
    /* Sets the owner's options on `easy`. By this time, `headers` includes the credentials. */
    void (*prepare)(struct transfer *transfer);
    /* Runs after transfer_wake() and when the transfer ends, but never after the transfer is
     * closed. */
    void (*step)(struct transfer *transfer);
    /* Frees the owner. The transfer is the first member of the owner's struct. */
    void (*release)(struct transfer *transfer);
    /* Runs just before the connection is closed. Only an owner that uses the connection after
     * libcurl has finished sets this callback. */
    void (*forget_socket)(struct transfer *transfer);
};

struct transfer {
    /* This is NULL once the transfer has been closed and its libcurl handle is gone. */
    struct kube *kube;
    const struct transfer_ops *ops;
    TAILQ_ENTRY(transfer) link;
    char *path;
    struct vec headers;
    unsigned generation; /* This is the generation of the credentials that were sent. */

    CURL *easy; /* The handle is NULL until there are credentials, and after a failure. */
    struct curl_slist *routes;
    char detail[CURL_ERROR_SIZE];

    struct event *wake;
    struct timer *start, *deadline;
    int64_t timeout_ms;
    bool awaits_plugin, stepping;
    bool ended;    /* True once libcurl has finished or the transfer has failed. */
    char *failure; /* Only the first failure is kept. */
    bool timed_out, closed;
};

/* Initialises the transfer, which starts once the caller has returned to the loop. */
void transfer_open(struct transfer *transfer, struct kube *kube, const struct kube_request *request,
                   const struct transfer_ops *ops);
/* Sends a request with libcurl after all, although its owner had taken it over. */
void transfer_use_libcurl(struct transfer *transfer);
void transfer_wake(struct transfer *transfer);
/* These two functions fail the transfer, unless it has already failed. They may be called inside
 * libcurl's callbacks. */
void transfer_fail(struct transfer *transfer, const char *template, ...) PRINTF(2, 3);
void transfer_fail_with(struct transfer *transfer, CURLcode code);
/* Closes the transfer. This may be called from any callback, because the owner is released only
 * when that is safe. */
void transfer_close(struct transfer *transfer);

/* The transport calls transfer_finished(), and the credentials call transfers_resume(). */
void transfer_finished(void *owner, CURLcode code);
void transfers_resume(const struct error *failure, void *kube);

#endif
