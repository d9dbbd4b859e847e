/* One request of the operator's, on its way to the API server and back. Replies are streamed, and
 * the server is read no faster than the operator reads. */
#ifndef BATON_SIDECAR_EXCHANGE_H
#define BATON_SIDECAR_EXCHANGE_H

#include "kube/route.h"
#include "kube/splitter.h"
#include "runtime/http.h"
#include "sidecar/fence.h"
#include "sidecar/state.h"

struct exchange;

/* All are optional. */
struct exchange_hooks {
    bool (*may_send)(struct exchange *exchange);
    /* The server has answered, or never will. The body is there unless it is streamed. Returning
     * false keeps the reply from the operator, and the exchange open. */
    bool (*answered)(struct exchange *exchange, const struct kube_reply *reply);
    /* The exchange is about to be freed. */
    void (*ended)(struct exchange *exchange);
};

struct exchange {
    struct sidecar *sidecar;
    struct http_request *client; /* NULL once it is answered or gone */
    const char *method;
    struct route route;
    enum action action;
    bool upgrade;

    /* What the sidecar changes in it. */
    struct source *source;     /* the view and the hidden keys */
    struct election *election; /* the name */
    bool as_json;              /* the reply is asked for as plain JSON, so that it can be read */
    char *warning;

    struct exchange_hooks hooks;
    void *work; /* the hooks' own */

    struct kube_call *call;
    int64_t timeout_ms;
    struct tunnel *tunnel;
    struct splitter splitter;
    bool streaming, filtering, after_item;
};

/* `type` is NULL for the operator's own Content-Type. */
void exchange_forward(struct exchange *exchange, const char *type, struct span body,
                      int64_t timeout_ms);
/* The operator's headers that may go on to the server. */
void exchange_headers(const struct exchange *exchange, struct vec *ret);
bool exchange_may_send(void *exchange);

/* Each of these frees the exchange. */
void exchange_refuse(struct exchange *exchange, int status, const char *template, ...) PRINTF(3, 4);
void exchange_reply(struct exchange *exchange, int status, struct span json);
/* Cuts the connection, unless the operator has been answered. */
void exchange_end(struct exchange *exchange);

#endif
