/* Sends requests to the API server from an event loop, over HTTP/1.1 with libcurl, or over
 * HTTP/2. */
#ifndef BATON_KUBE_CLIENT_CLIENT_H
#define BATON_KUBE_CLIENT_CLIENT_H

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"
#include "kube/client/server_message.h"

struct event_base;
struct kube;
struct kube_call;

/* The values of kubectl's usual flags. A flag that was not given is NULL. */
struct kube_options {
    const char *kubeconfig, *context, *namespace;
};

/* Creates a client, and finds its configuration as kubectl does. No request is sent yet. */
struct kube *kube_open(struct event_base *loop, const struct kube_options *options,
                       struct error *err);
/* Frees the client, and cancels the remaining calls without running their callbacks. Accepts
 * NULL. */
void kube_close(struct kube *kube);
/* Lets later calls share HTTP/2 connections, if the server speaks that. This pays for a process
 * that has many calls open at once. */
void kube_prefer_http2(struct kube *kube);
struct event_base *kube_loop(const struct kube *kube);
/* Returns the namespace from -n, from the context or from the pod, in that order, or else
 * "default". */
const char *kube_namespace(const struct kube *kube);
const char *kube_server(const struct kube *kube); /* Returns the server's URL, for messages. */

#define TYPE_JSON "application/json"
#define TYPE_MERGE_PATCH "application/merge-patch+json"
#define TYPE_JSON_PATCH "application/json-patch+json"
#define TYPE_APPLY_PATCH "application/apply-patch+yaml"
#define ACCEPT_METADATA TYPE_JSON ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," TYPE_JSON
#define ACCEPT_METADATA_LIST TYPE_JSON ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," TYPE_JSON

/* This limits the size of a reply that is not streamed, and of one item of a list or a watch. */
#define KUBE_MAX_OBJECT (16 * MIB)
#define KUBE_NO_TIMEOUT (-1)

/* kube_send() copies the whole request, so nothing here need outlive that call.
 *
 * These `headers` are dropped: Authorization, Host, Content-Length, Transfer-Encoding and Expect,
 * and also Impersonate-* if the kubeconfig impersonates. The timeout does not run while an exec
 * plugin is waiting for a person. */
struct kube_request {
    const char *method; /* NULL means GET. */
    /* The path is absolute, already escaped, and includes the query. It is sent unchanged. */
    const char *path;
    const char *accept;       /* NULL means JSON, and "" omits the header. */
    const char *content_type; /* NULL means JSON if there is a body, and "" omits the header. */
    struct span body;
    /* These are extra "Name: value" lines. A User-Agent line replaces Baton's own. */
    const struct vec *headers;
    /* The timeout covers the whole call, including getting credentials. 0 means 30 s. */
    int64_t timeout_ms;
    /* Sends it before the loop polls again. Only a callback of the loop may ask for this: outside
     * one, a connection that has been closed in the meantime would go unnoticed. */
    bool in_this_turn;
};

struct kube_reply {
    /* The HTTP status is 0 if the server did not answer, or did not finish its answer. */
    int status;
    /* If `status` is 0, this message names the server, the cause and the fix. */
    const char *failure;
    bool sent; /* This is false only if no byte of the request can have been sent. */
    const struct vec *headers; /* Each header is a "Name: value" line. The vec is never NULL. */
    struct span body;          /* The body is followed by a NUL, and is empty if it was streamed. */
};

/* No callback runs before kube_send() returns. A callback may start, pause, resume or cancel any
 * call, including its own. A callback's arguments are valid only until it returns. */
struct kube_handler {
    /* This optional callback runs after connecting, just before the request is sent. If it returns
     * false, the call fails and nothing is sent. */
    bool (*may_send)(void *arg);
    /* This optional callback receives the final status and headers. If it returns true, the body is
     * streamed to `data` as it arrives. Otherwise the body is collected for `done`. */
    bool (*head)(const struct kube_reply *reply, void *arg);
    void (*data)(struct span piece, void *arg);
    /* This callback runs exactly once, unless the call is cancelled. The call's handle is no longer
     * valid by then. */
    void (*done)(const struct kube_reply *reply, void *arg);
};

/* Starts a call. Only a GET or a HEAD is ever sent twice. For other methods, libcurl's silent retry
 * on a dead connection is blocked, and the call ends with status 0 and `sent` true. Redirects are
 * not followed, and bodies are not decompressed. */
struct kube_call *kube_send(struct kube *kube, const struct kube_request *request,
                            const struct kube_handler *handler, void *arg);
/* Like kube_send(), with only a `done` callback. */
struct kube_call *kube_fetch(struct kube *kube, const struct kube_request *request,
                             void (*done)(const struct kube_reply *reply, void *arg), void *arg);
/* Applies back-pressure to a streamed body. While the call is paused, the server can send
 * no more than one flow-control window of it. */
void kube_pause(struct kube_call *call, bool paused);
/* Cancels the call, and none of its callbacks runs afterwards. Accepts NULL. */
void kube_cancel(struct kube_call *call);

/* Sends a request and runs the loop until the reply arrives, retrying as the server's Retry-After
 * asks. This is for commands and for libbaton's blocking calls. The reply belongs to the client,
 * and is valid until the next kube_wait(). */
const struct kube_reply *kube_wait(struct kube *kube, const struct kube_request *request);

static inline bool kube_ok(const struct kube_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

/* True if a write that got this reply may have landed, or may still land. */
static inline bool kube_outcome_unknown(const struct kube_reply *reply)
{
    /* Admission runs before storage, so a write whose webhook could not be called was not
     * stored. */
    if (reply->status == 500 && server_says_webhook_failed(reply->body))
        return false;
    return reply->status ? reply->status >= 500 : reply->sent;
}

/* Returns the value of the first header with that name, ignoring case, or NULL. `headers` holds
 * "Name: value" lines. */
const char *kube_header(const struct vec *headers, const char *name);
/* Returns the milliseconds that a 429 or 5xx reply asks the client to wait before a retry, or -1 if
 * the reply asks for no retry. */
int64_t kube_retry_after(const struct kube_reply *reply);
/* Fills `err` with the reason why the call failed, from the server's Status or from the transport.
 * Returns -1. */
int kube_explain(const struct kube_reply *reply, struct error *err);

#endif
