/* Private to the client: what a call and a raw stream share. A transfer waits for credentials,
 * owns a libcurl handle and a deadline, and runs its owner's `step` from the loop. The user's
 * callbacks are made from there, outside libcurl, which is what lets them do as they like. */
#ifndef BATON_KUBE_TRANSFER_H
#define BATON_KUBE_TRANSFER_H

#include <sys/queue.h>

#include "kube/credentials.h"
#include "kube/transport.h"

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
    TAILQ_HEAD(, transfer) transfers;
    struct kept_reply *waited; /* kube_wait()'s last */
};

struct transfer_ops {
    /* Adds the owner's options to `easy`. By now `headers` has the credentials. */
    void (*prepare)(struct transfer *transfer);
    /* Follows transfer_wake(), and the transfer's end. Not run once it is closed. */
    void (*step)(struct transfer *transfer);
    /* Frees the owner, whose first member the transfer is. */
    void (*release)(struct transfer *transfer);
    /* Set if the owner uses the connection after libcurl has finished: it is about to close. */
    void (*forget_socket)(struct transfer *transfer);
};

struct transfer {
    struct kube *kube; /* NULL once it has let go of libcurl */
    const struct transfer_ops *ops;
    TAILQ_ENTRY(transfer) link;
    char *path;
    struct vec headers;
    unsigned generation; /* of the credentials that it took */

    CURL *easy; /* NULL until there are credentials, and after a failure */
    struct curl_slist *routes;
    char detail[CURL_ERROR_SIZE];

    struct event *wake;
    struct timer *start, *deadline;
    int64_t timeout_ms;
    bool awaits_plugin, stepping;
    bool ended;    /* libcurl has finished, or there is a failure */
    char *failure; /* the first one */
    bool timed_out, closed;
};

/* Begins on the loop's next turn. */
void transfer_open(struct transfer *transfer, struct kube *kube, const struct kube_request *request,
                   const struct transfer_ops *ops);
void transfer_wake(struct transfer *transfer);
/* Both end the transfer, unless it has failed already. Allowed inside libcurl's callbacks. */
void transfer_fail(struct transfer *transfer, const char *template, ...) PRINTF(2, 3);
void transfer_fail_with(struct transfer *transfer, CURLcode code);
/* Allowed anywhere: the owner is released as soon as that is safe. */
void transfer_close(struct transfer *transfer);

/* For the transport and the credentials to call. */
void transfer_finished(void *owner, CURLcode code);
void transfers_resume(const struct error *failure, void *kube);

#endif
