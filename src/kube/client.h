/* Requests to the API server, on an event loop: libcurl, pinned to HTTP/1.1. */
#ifndef BATON_KUBE_CLIENT_H
#define BATON_KUBE_CLIENT_H

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

struct event_base;
struct kube;
struct kube_call;

/* kubectl's flags. NULL: not given. */
struct kube_options {
    const char *kubeconfig, *context, *namespace;
};

/* Finds the configuration as kubectl does. It sends nothing yet. */
struct kube *kube_open(struct event_base *loop, const struct kube_options *options,
                       struct error *err);
/* Drops the calls that are left, without their callbacks. Accepts NULL. */
void kube_close(struct kube *kube);
struct event_base *kube_loop(const struct kube *kube);
const char *kube_namespace(const struct kube *kube); /* -n, the context's, the pod's or "default" */
const char *kube_server(const struct kube *kube);    /* for messages */

#define TYPE_JSON "application/json"
#define TYPE_MERGE_PATCH "application/merge-patch+json"
#define TYPE_JSON_PATCH "application/json-patch+json"
#define TYPE_APPLY_PATCH "application/apply-patch+yaml"
#define ACCEPT_METADATA TYPE_JSON ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," TYPE_JSON
#define ACCEPT_METADATA_LIST TYPE_JSON ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," TYPE_JSON

/* The most that is collected of one reply, and the largest item of a list or a watch. */
#define KUBE_MAX_OBJECT (16 * MIB)
#define KUBE_NO_TIMEOUT (-1)

/* Everything is copied, so it need not outlive kube_send(). Among `headers`, Authorization, Host,
 * Content-Length, Transfer-Encoding and Expect are dropped, and so is Impersonate-* if the
 * kubeconfig impersonates. The time-out waits for a person who is answering an exec plugin. */
struct kube_request {
    const char *method;       /* NULL: GET */
    const char *path;         /* from the root, escaped, with its query; sent as it is */
    const char *accept;       /* NULL: JSON. "": no such header */
    const char *content_type; /* NULL: JSON if there is a body. "": no such header */
    struct span body;
    const struct vec *headers; /* more "Name: value" lines; a User-Agent replaces Baton's own */
    int64_t timeout_ms;        /* for the whole call, credentials included; 0: 30 s */
};

struct kube_reply {
    int status;                /* 0: the server did not answer, or not to the end */
    const char *failure;       /* why, when status is 0; names the server and the fix */
    bool sent;                 /* false only if no byte of the request can have left */
    const struct vec *headers; /* "Name: value" lines; never NULL */
    struct span body;          /* followed by a NUL; empty if it was streamed */
};

/* No callback runs before kube_send() returns. Any of them may start, pause, resume or cancel any
 * call, its own too. What they are passed is borrowed until they return. */
struct kube_handler {
    /* Optional. Asked once connected, just before the request leaves; false ends it unsent. */
    bool (*may_send)(void *arg);
    /* Optional. Gets the final status and headers, and returns true to have the body streamed to
     * `data` as it arrives. Otherwise the body is collected for `done`. */
    bool (*head)(const struct kube_reply *reply, void *arg);
    void (*data)(struct span piece, void *arg);
    /* Runs exactly once unless the call is cancelled. The call is gone by then. */
    void (*done)(const struct kube_reply *reply, void *arg);
};

/* Only a GET or HEAD is ever sent twice: libcurl's silent second try on a dead connection is
 * stopped for the rest, which then end with status 0 and `sent`. Redirects are not followed and
 * bodies are not decompressed. */
struct kube_call *kube_send(struct kube *kube, const struct kube_request *request,
                            const struct kube_handler *handler, void *arg);
/* The same with only a `done` callback. */
struct kube_call *kube_fetch(struct kube *kube, const struct kube_request *request,
                             void (*done)(const struct kube_reply *reply, void *arg), void *arg);
/* Back-pressure for a streamed body: nothing more is read from the server while paused. */
void kube_pause(struct kube_call *call, bool paused);
/* No callback runs afterwards. Accepts NULL. */
void kube_cancel(struct kube_call *call);

/* Runs the loop until the reply is there, retrying as the server's Retry-After asks. For commands
 * and the blocking library. The reply is the client's, until the next such call. */
const struct kube_reply *kube_wait(struct kube *kube, const struct kube_request *request);

static inline bool kube_ok(const struct kube_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

/* Whether a write that got this reply may have landed, or may yet. */
static inline bool kube_outcome_unknown(const struct kube_reply *reply)
{
    /* Admission comes before storage, so a webhook that could not be called has stopped it. */
    if (reply->status == 500 && span_contains(reply->body, "failed calling webhook"))
        return false;
    return reply->status ? reply->status >= 500 : reply->sent;
}

/* The first header of that name, in any case, among "Name: value" lines; or NULL. */
const char *kube_header(const struct vec *headers, const char *name);
/* The wait that a 429 or 5xx reply asks for before another try, or -1 if it asks for none. */
int64_t kube_retry_after(const struct kube_reply *reply);
/* Fills err with why the call failed: the Status's message, or the transport's. Returns -1. */
int kube_explain(const struct kube_reply *reply, struct error *err);

#endif
