/* Opens and closes a client, makes blocking calls, and interprets replies. */
#include "kube/client/client.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/scan.h"
#include "base/text.h"
#include "kube/client/http2.h"
#include "kube/client/server_message.h"
#include "kube/client/transfer.h"

#define MAX_RETRIES 10
#define MAX_QUOTED_BODY 200

struct kube *kube_open(struct event_base *loop, const struct kube_options *options,
                       struct error *err)
{
    struct config config;
    if (config_load(options, &config, err) < 0)
        return NULL;
    struct kube *kube = NEW(struct kube);
    *kube = (struct kube){
        .loop = loop,
        .config = config,
        .credentials = { .loop = loop,
                         .config = &kube->config,
                         .fetched = transfers_resume,
                         .arg = kube },
        .transport = transport_new(loop, transfer_finished),
    };
    TAILQ_INIT(&kube->transfers);
    return kube;
}

static void kept_reply_free(struct kept_reply *kept)
{
    if (!kept)
        return;
    free(kept->failure);
    vec_free_all(&kept->headers);
    buf_free(&kept->body);
    free(kept);
}

void kube_close(struct kube *kube)
{
    if (!kube)
        return;
    http2_pool_free(kube->http2);
    while (!TAILQ_EMPTY(&kube->transfers))
        transfer_close(TAILQ_FIRST(&kube->transfers));
    transport_free(kube->transport);
    config_free(&kube->config);
    kept_reply_free(kube->waited);
    free(kube);
}

void kube_prefer_http2(struct kube *kube)
{
    /* The offer would also go to a proxy that speaks TLS. */
    if (same(kube->config.server.scheme, "https") && !same(kube->config.proxy.scheme, "https"))
        kube->http2 = http2_pool_new(kube, kube->loop, &kube->config);
}

struct event_base *kube_loop(const struct kube *kube)
{
    return kube->loop;
}

const char *kube_namespace(const struct kube *kube)
{
    return kube->config.namespace;
}

const char *kube_server(const struct kube *kube)
{
    return kube->config.address;
}

struct blocking_call {
    struct kube *kube;
    struct kube_request request;
    struct timer *retry;
    int64_t deadline_ms; /* 0 means no deadline. */
    int retries;
    struct kept_reply *kept;
    bool sent, done;
};

static void on_waited(const struct kube_reply *reply, void *arg)
{
    struct blocking_call *waiting = arg;
    waiting->sent |= reply->sent;
    int64_t delay = kube_retry_after(reply);
    int64_t left = waiting->deadline_ms - clock_now() - delay;
    if (delay >= 0 && waiting->retries++ < MAX_RETRIES && (!waiting->deadline_ms || left > 0)) {
        if (waiting->deadline_ms)
            waiting->request.timeout_ms = left;
        timer_after(waiting->retry, delay);
        return;
    }
    struct kept_reply *kept = waiting->kept = NEW(struct kept_reply);
    kept->failure = xstrdup(reply->failure);
    VEC_FOREACH (const char *, line, reply->headers)
        vec_push(&kept->headers, xstrdup(line));
    buf_add_span(&kept->body, reply->body);
    kept->reply = (struct kube_reply){ reply->status, kept->failure, waiting->sent, &kept->headers,
                                       buf_span(&kept->body) };
    waiting->done = true;
}

static void send_waited(void *arg)
{
    struct blocking_call *waiting = arg;
    kube_fetch(waiting->kube, &waiting->request, on_waited, waiting);
}

const struct kube_reply *kube_wait(struct kube *kube, const struct kube_request *request)
{
    int64_t timeout = request->timeout_ms ? request->timeout_ms : DEFAULT_TIMEOUT;
    struct blocking_call waiting = { .kube = kube,
                                     .request = *request,
                                     .retry = timer_new(kube->loop, send_waited, &waiting),
                                     .deadline_ms = timeout > 0 ? clock_now() + timeout : 0 };
    send_waited(&waiting);
    loop_run_until(kube->loop, &waiting.done);
    timer_free(waiting.retry);
    /* Free the previous reply only now, because the request may point into it. */
    kept_reply_free(kube->waited);
    kube->waited = waiting.kept;
    return &kube->waited->reply;
}

int64_t kube_retry_after(const struct kube_reply *reply)
{
    int64_t seconds;
    if ((reply->status != 429 && reply->status < 500) ||
        !parse_integer(span_of(kube_header(reply->headers, "Retry-After")), &seconds) ||
        seconds < 0)
        return -1;
    return MIN(seconds, HOUR / SECOND) * SECOND;
}

static int explain(const struct kube_reply *reply, struct error *err)
{
    if (!reply->status)
        return fail(err, "%s", or_empty(reply->failure));
    if (reply->status == 401)
        return fail(err, "the API server refused the credentials (401 Unauthorized); log in again, "
                         "or renew the token or certificate in the kubeconfig");
    AUTO_FREE char *message = scan_dup(scan_get(reply->body, "message"));
    AUTO_BUF struct buf text = { 0 };
    if (!is_empty(message)) {
        buf_add_printable(&text, message);
        /* A refused eviction names its PodDisruptionBudget only in details.causes. */
        struct scan causes = scan_array(scan_path(reply->body, "details.causes"));
        AUTO_FREE char *cause = reply->status == 429 && scan_next(&causes)
                                    ? scan_dup(scan_get(causes.value, "message"))
                                    : NULL;
        if (cause) {
            buf_add_char(&text, ' ');
            buf_add_printable(&text, cause);
        }
        if (reply->status == 403 && server_says_rbac_denied(span_of(message)))
            buf_add_text(&text, "; ask for a role that grants this");
        return fail(err, "%s", buf_text(&text));
    }
    /* The body is not a Status, so it comes from an overloaded server or from a proxy in front of
     * the server. */
    struct span body = span_trim(reply->body);
    AUTO_FREE char *start = xstrndup(body.data, MIN(body.size, MAX_QUOTED_BODY));
    start[strcspn(start, "\r\n")] = '\0';
    buf_add_printable(&text, start);
    return fail(err, "the API server answered with HTTP status %d%s%s", reply->status,
                text.size ? ": " : "", buf_text(&text));
}

int kube_explain(const struct kube_reply *reply, struct error *err)
{
    explain(reply, err);
    err->status = reply->status;
    return -1;
}
