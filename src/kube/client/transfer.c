#include "kube/client/transfer.h"

#include <assert.h>

#include <event2/event.h>

#include "base/clock.h"
#include "base/loop.h"
#include "kube/client/headers.h"

/* Frees the libcurl handle. If the transfer has not finished, this closes its connection too. */
static void drop_handle(struct transfer *transfer)
{
    if (transfer->ops->forget_socket)
        transfer->ops->forget_socket(transfer);
    if (transfer->easy) {
        transport_remove(transfer->kube->transport, transfer->easy);
        curl_easy_cleanup(take(&transfer->easy));
    }
    curl_slist_free_all(take(&transfer->routes));
}

void transfer_wake(struct transfer *transfer)
{
    event_active(transfer->wake, EV_TIMEOUT, 0);
}

void transfer_fail(struct transfer *transfer, const char *template, ...)
{
    if (transfer->failure)
        return;
    va_list arguments;
    va_start(arguments, template);
    transfer->failure = vformat(template, arguments);
    va_end(arguments);
    transfer->ended = true;
    transfer->awaits_plugin = false;
    transfer_wake(transfer);
}

void transfer_fail_with(struct transfer *transfer, CURLcode code)
{
    struct error err;
    transport_explain(transfer->easy, &transfer->kube->config, code, transfer->detail, &err);
    transfer_fail(transfer, "%s", err.message);
}

void transfer_finished(void *owner, CURLcode code)
{
    struct transfer *transfer = owner;
    if (code != CURLE_OK)
        transfer_fail_with(transfer, code);
    if (!transfer->ops->forget_socket)
        drop_handle(transfer);
    transfer->ended = true;
    transfer_wake(transfer);
}

void transfer_use_libcurl(struct transfer *transfer)
{
    struct kube *kube = transfer->kube;
    assert(!transfer->easy);
    transfer->easy = must(curl_easy_init());
    transfer->routes = transport_configure(transfer->easy, &kube->config, transfer->path);
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->detail);
    transfer->ops->prepare(transfer);
    CURLMcode code = transport_add(kube->transport, transfer->easy);
    if (code != CURLM_OK)
        transfer_fail(transfer, "libcurl refused the request: %s", curl_multi_strerror(code));
}

static void connect_now(struct transfer *transfer)
{
    struct kube *kube = transfer->kube;
    transfer->awaits_plugin = false;
    transfer->generation = kube->credentials.generation;
    headers_authorize(&kube->config, &transfer->headers);
    if (!transfer->ops->takes_over || !transfer->ops->takes_over(transfer))
        transfer_use_libcurl(transfer);
}

static void on_start(void *arg)
{
    struct transfer *transfer = arg;
    struct error err;
    if (transfer->ended || transfer->closed)
        return;
    int ready = credentials_prepare(&transfer->kube->credentials, &err);
    if (ready < 0)
        transfer_fail(transfer, "%s", err.message);
    else if (ready)
        connect_now(transfer);
    else
        transfer->awaits_plugin = true;
    /* Suspend the deadline while a person may be logging in at the terminal. */
    if (!ready && exec_plugin_has_terminal(transfer->kube->config.plugin))
        timer_cancel(transfer->deadline);
}

void transfers_resume(const struct error *failure, void *arg)
{
    struct kube *kube = arg;
    struct transfer *transfer;
    TAILQ_FOREACH (transfer, &kube->transfers, link) {
        if (!transfer->awaits_plugin || transfer->closed)
            continue;
        if (failure) {
            transfer_fail(transfer, "%s", failure->message);
            continue;
        }
        /* Restart a deadline that was suspended for a login. A deadline that is still running is
         * sooner, and stays. */
        if (transfer->timeout_ms > 0)
            timer_by(transfer->deadline, clock_now() + transfer->timeout_ms);
        connect_now(transfer);
    }
}

static void on_deadline(void *arg)
{
    struct transfer *transfer = arg;
    const struct config *config = &transfer->kube->config;
    transfer->timed_out = true;
    if (transfer->awaits_plugin)
        transfer_fail(transfer,
                      "%s: the exec plugin gave no credentials within %s; run it by hand "
                      "to see what it waits for",
                      config->user_place, format_duration(transfer->timeout_ms).text);
    else
        transfer_fail(transfer,
                      "the API server at %s did not finish answering within %s; check "
                      "the network and the cluster's health",
                      config->address, format_duration(transfer->timeout_ms).text);
    transfer_wake(transfer);
}

void transfer_close(struct transfer *transfer)
{
    transfer->closed = true;
    if (transfer->kube) {
        if (transport_busy(transfer->kube->transport)) {
            transfer_wake(transfer);
            return;
        }
        drop_handle(transfer);
        TAILQ_REMOVE(&transfer->kube->transfers, transfer, link);
        transfer->kube = NULL;
    }
    if (transfer->stepping)
        return;
    event_free(transfer->wake);
    timer_free(transfer->start);
    timer_free(transfer->deadline);
    vec_free_all(&transfer->headers);
    free(transfer->path);
    free(transfer->failure);
    transfer->ops->release(transfer);
}

static void on_wake(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct transfer *transfer = arg;
    if (!transfer->closed) {
        /* A failed transfer must stop sending, even if its owner is paused. */
        if (transfer->failure && !transfer->ops->forget_socket)
            drop_handle(transfer);
        transfer->stepping = true;
        transfer->ops->step(transfer);
        transfer->stepping = false;
    }
    if (transfer->closed)
        transfer_close(transfer);
}

void transfer_open(struct transfer *transfer, struct kube *kube, const struct kube_request *request,
                   const struct transfer_ops *ops)
{
    *transfer = (struct transfer){
        .kube = kube,
        .ops = ops,
        .path = xstrdup(request->path),
        .wake = must(event_new(kube->loop, -1, 0, on_wake, transfer)),
        .start = timer_new(kube->loop, on_start, transfer),
        .deadline = timer_new(kube->loop, on_deadline, transfer),
        .timeout_ms = request->timeout_ms ? request->timeout_ms : DEFAULT_TIMEOUT,
    };
    TAILQ_INSERT_TAIL(&kube->transfers, transfer, link);
    if (request->in_this_turn)
        timer_in_this_turn(transfer->start);
    else
        timer_after(transfer->start, 0);
    if (transfer->timeout_ms > 0)
        timer_after(transfer->deadline, transfer->timeout_ms);
    struct error err;
    if (headers_prepare(&kube->config, request, &transfer->headers, &err) < 0)
        transfer_fail(transfer, "%s", err.message);
}
