/* An exchange is one of the operator's requests, on its way to the API server and back. Replies are
 * streamed, and the API server is read no faster than the operator reads. */
#ifndef BATON_PROXY_EXCHANGE_H
#define BATON_PROXY_EXCHANGE_H

#include "kube/client/client.h"
#include "kube/informer/splitter.h"
#include "proxy/action.h"
#include "proxy/budget.h"
#include "proxy/items.h"
#include "runtime/http.h"

struct exchange;

/* Callbacks through which a filter follows an exchange. Each may be NULL. */
struct exchange_hooks {
    /* Called just before the request is sent to the API server. Returning false cancels it. */
    bool (*may_send)(struct exchange *exchange);
    /* Called when the API server has answered, or never will. Unless it is streamed, the reply has
     * its body, and returning false withholds it from the operator and keeps the exchange open. */
    bool (*answered)(struct exchange *exchange, const struct kube_reply *reply);
    /* Called before edited items are sent to the operator. Returning false closes the
     * connection. */
    bool (*delivering)(struct exchange *exchange);
    /* Called just before the exchange is freed. */
    void (*ended)(struct exchange *exchange);
};

struct exchange {
    struct kube *kube;
    /* the list of open exchanges, from which this one removes itself */
    struct vec *open;
    struct budget *budget;
    struct http_request *client; /* NULL once the operator is answered or has disconnected */
    const char *method;
    struct route route;
    enum action action;
    bool upgrade;
    int64_t arrived_at;

    /* A filter may set the fields in this group. */
    struct item_editor editor; /* if set, the reply is requested as uncompressed JSON */
    bool as_json;              /* requests uncompressed JSON without an editor */
    char *warning;
    struct exchange_hooks hooks;
    void *work; /* private data of the hooks */

    struct kube_call *call;
    struct splitter splitter;
    struct budget_share share;
    size_t unread; /* bytes that wait for the operator */
    bool streaming, after_item;
    bool finishing;       /* The reply is complete, and waits for the client to read it. */
    struct buf postponed; /* watch events that wait to be offered to the editor again */
    struct timer *retry;
    int64_t postponed_at; /* 0 unless an event is waiting */
    void *tunnel;
    void (*free_tunnel)(void *tunnel);
};

/* Creates an exchange, which takes ownership of `route`, and adds it to `open`. */
struct exchange *exchange_new(struct kube *kube, struct vec *open, struct budget *budget,
                              struct http_request *client, struct route route, bool upgrade);

/* Sends the request to the API server and relays the reply. If `type` is NULL, the operator's own
 * Content-Type is sent. */
void exchange_forward(struct exchange *exchange, const char *type, struct span body,
                      int64_t timeout_ms);
/* Adds those of the operator's headers that may be forwarded to the API server. */
void exchange_headers(const struct exchange *exchange, struct vec *ret);
/* Adds only the operator's Impersonate-* headers. */
void exchange_impersonation(const struct exchange *exchange, struct vec *ret);
/* Returns the Accept header to send, which the caller frees. A header that is rewritten to JSON
 * still asks for a Table or for metadata only, if the operator's did. */
char *exchange_accept(const struct exchange *exchange);
bool exchange_may_send(void *exchange);

/* Answers the operator with an error Status, and frees the exchange. */
void exchange_refuse(struct exchange *exchange, int status, const char *template, ...) PRINTF(3, 4);
/* Answers a request that was not sent, and frees the exchange. The reply has Retry-After, without
 * which clients do not retry. */
void exchange_ask_retry(struct exchange *exchange, int status, int64_t after_ms, const char *why);
/* Answers the operator with a JSON body, and frees the exchange. */
void exchange_reply(struct exchange *exchange, int status, struct span json);
/* Frees the exchange. If the operator has not been answered, its connection is closed. */
void exchange_end(struct exchange *exchange);

#endif
