/* HTTP requests on the event loop, one at a time, with their replies read whole. */
#ifndef BATON_HOSTED_FETCH_H
#define BATON_HOSTED_FETCH_H

#include "base/buf.h"

#define FETCH_STALL_SECONDS 10

struct event_base;
struct fetcher;

struct fetch_request {
    const char *method, *url;
    const char *accept, *content_type; /* optional */
    struct span body;                  /* optional */
    size_t ceiling;                    /* of the body of a successful reply */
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
    char cause[160]; /* of the last three; the same words each time */
    long status;
    struct buf location, challenge, digest; /* headers */
    struct buf body;
};

/* `done` runs from the loop. The reply lasts until it starts another request or frees the fetcher,
 * which it may. */
struct fetcher *fetcher_new(struct event_base *loop,
                            void (*done)(const struct fetch_reply *reply, void *arg), void *arg);
/* Follows no redirect. Copies the request. `authorization` is a header's value, or NULL. */
void fetcher_start(struct fetcher *fetcher, const struct fetch_request *request,
                   const char *authorization);
void fetcher_stop(struct fetcher *fetcher);
void fetcher_free(struct fetcher *fetcher);

#endif
