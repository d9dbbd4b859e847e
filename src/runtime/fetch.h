/* HTTP requests on the event loop, one at a time, with their replies read whole. */
#ifndef BATON_RUNTIME_FETCH_H
#define BATON_RUNTIME_FETCH_H

#include <stdint.h>

#include "base/buf.h"

#define FETCH_STALL_SECONDS 10

struct event_base;
struct fetcher;

struct fetch_request {
    const char *method, *url;
    const char *accept, *content_type; /* optional */
    struct span body;                  /* optional */
    struct span ca;                    /* PEM; by default the system's */
    size_t max_body;                   /* the size limit for the body of a successful reply */
};

enum fetch_outcome {
    FETCH_ANSWERED,
    FETCH_TOO_LARGE,
    FETCH_STALLED,
    FETCH_NO_TLS,
    FETCH_UNTRUSTED,
    FETCH_FAILED,
};

struct fetch_reply {
    enum fetch_outcome outcome;
    /* For a request that got no usable reply: the reason, in words that do not vary between
     * tries. */
    char cause[160];
    long status;
    int64_t retry_after;                    /* the reply's Retry-After in milliseconds, or 0 */
    struct buf location, challenge, digest; /* the values of three reply headers */
    struct buf body;
};

/* `done` runs from the loop. It may start another request or free the fetcher, and the reply is
 * valid until it does. */
struct fetcher *fetcher_new(struct event_base *loop,
                            void (*done)(const struct fetch_reply *reply, void *arg), void *arg);
/* Starts a request, which is copied. Redirects are not followed. `authorization` is the value of
 * that header, or NULL. */
void fetcher_start(struct fetcher *fetcher, const struct fetch_request *request,
                   const char *authorization);
void fetcher_stop(struct fetcher *fetcher);
void fetcher_free(struct fetcher *fetcher);

#endif
