#include "kube/client/dial.h"

#include <event2/event.h>
#include <openssl/ssl.h>

#include "base/loop.h"
#include "base/text.h"
#include "kube/client/transfer.h"

/* This is the size of one TLS record. */
#define PIECE_SIZE (16 * KIB)
/* After this many pieces, reading pauses so that other events get a turn. */
#define PIECES_PER_TURN 16

struct kube_stream {
    struct transfer transfer;
    struct kube_stream_handler handler;
    void *arg;
    char *method; /* This is NULL for kube_dial_http2(). */
    bool speaks_http2;
    const SSL *tls; /* This is set only for kube_dial_http2() without a proxy. */

    struct event *readable, *writable; /* These are NULL until the stream is connected. */
    struct timer *next_turn;
    struct buf output;
    /* TLS requires that a write that would have blocked is repeated with the same size. */
    size_t stalled_size;
    bool write_failed, received_any, paused;
};

static void on_ready(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    transfer_wake(arg);
}

static void on_next_turn(void *arg)
{
    transfer_wake(arg);
}

static void on_tls_progress(const SSL *tls, int where, int result UNUSED)
{
    if (!(where & SSL_CB_HANDSHAKE_DONE))
        return;
    struct kube_stream *stream = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
    const unsigned char *protocol;
    unsigned size;
    SSL_get0_alpn_selected(tls, &protocol, &size);
    stream->tls = stream->transfer.kube->config.proxy.scheme ? NULL : tls;
    stream->speaks_http2 = span_is((struct span){ (const char *)protocol, size }, "h2");
}

static CURLcode configure_tls(CURL *easy UNUSED, void *tls, void *stream)
{
    static const unsigned char protocols[] = "\2h2\10http/1.1";
    /* The output buffer may move before a write that would have blocked is repeated. */
    SSL_CTX_set_mode(tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (((const struct kube_stream *)stream)->method)
        return CURLE_OK;
    /* This offer bypasses libcurl, which would otherwise speak HTTP/2 on the connection itself. */
    SSL_CTX_set_alpn_protos(tls, protocols, sizeof protocols - 1);
    SSL_CTX_set_app_data(tls, stream);
    SSL_CTX_set_info_callback(tls, on_tls_progress);
    SSL_CTX_set_read_ahead(tls, 1);
    return CURLE_OK;
}

static void prepare(struct transfer *transfer)
{
    if (!((struct kube_stream *)transfer)->method)
        curl_easy_setopt(transfer->easy, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(transfer->easy, CURLOPT_SSL_CTX_FUNCTION, configure_tls);
    curl_easy_setopt(transfer->easy, CURLOPT_SSL_CTX_DATA, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    if (after_prefix(transfer->kube->config.proxy.scheme, "http"))
        curl_easy_setopt(transfer->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
}

/* Puts the request's head in front of what the caller has written so far. */
static void begin(struct kube_stream *stream)
{
    struct transfer *transfer = &stream->transfer;
    struct kube *kube = transfer->kube;
    curl_socket_t fd = CURL_SOCKET_BAD;
    timer_cancel(transfer->deadline);
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &fd);
    if (fd == CURL_SOCKET_BAD) {
        transfer_fail_with(transfer, CURLE_GOT_NOTHING);
        return;
    }
    bool allowed = !stream->handler.may_send || stream->handler.may_send(stream->arg);
    if (transfer->closed)
        return;
    if (!allowed) {
        transfer_fail(transfer, "the request to %s was cancelled before it was sent",
                      kube->config.address);
        return;
    }
    stream->readable = must(event_new(kube->loop, fd, EV_READ | EV_PERSIST, on_ready, stream));
    stream->writable = must(event_new(kube->loop, fd, EV_WRITE, on_ready, stream));
    if (!stream->method) {
        stream->handler.connected(stream->speaks_http2, stream->arg);
        return;
    }
    struct buf head = { 0 };
    buf_printf(&head, "%s %s%s HTTP/1.1\r\n", stream->method, kube->config.server.prefix,
               transfer->path);
    VEC_FOREACH (const char *, line, &transfer->headers)
        buf_printf(&head, "%s\r\n", line);
    if (same(stream->method, "POST"))
        buf_add_text(&head, "Content-Length: 0\r\n");
    buf_add_text(&head, "\r\n");
    buf_add_span(&head, buf_span(&stream->output));
    buf_replace(&stream->output, &head);
}

static void write_some(struct kube_stream *stream)
{
    size_t done = 0;
    CURLcode code = CURLE_OK;
    while (done < stream->output.size && code == CURLE_OK) {
        size_t size = MIN(stream->output.size - done, PIECE_SIZE), sent = 0;
        if (stream->stalled_size)
            size = stream->stalled_size;
        code = curl_easy_send(stream->transfer.easy, stream->output.data + done, size, &sent);
        stream->stalled_size = code == CURLE_AGAIN ? size : 0;
        done += sent;
    }
    buf_drop_front(&stream->output, done);
    if (code == CURLE_AGAIN) {
        event_add(stream->writable, NULL);
    } else if (code != CURLE_OK) {
        /* Do not fail yet. The server's last bytes are still unread, and reading will detect the
         * end of the connection. */
        stream->write_failed = true;
        buf_free(&stream->output);
    } else if (done && stream->handler.drained) {
        stream->handler.drained(stream->arg);
    }
}

static void finish(struct kube_stream *stream)
{
    kube_stream_close(stream);
    stream->handler.closed(stream->transfer.failure, stream->arg);
}

/* Reads until TLS is known to have no more data, because bytes that it has buffered do not make the
 * socket readable. */
static void read_some(struct kube_stream *stream)
{
    struct transfer *transfer = &stream->transfer;
    for (int count = 0; !transfer->closed && !stream->paused; count++) {
        if (count == PIECES_PER_TURN) {
            timer_after(stream->next_turn, 0);
            return;
        }
        char piece[PIECE_SIZE];
        size_t size = 0;
        CURLcode code = curl_easy_recv(transfer->easy, piece, sizeof piece, &size);
        if (code == CURLE_AGAIN)
            return;
        if (code != CURLE_OK)
            transfer_fail_with(transfer, code);
        if (!size) {
            finish(stream);
            return;
        }
        if (stream->method && !stream->received_any && size >= 12 &&
            memcmp(piece + 8, " 401", 4) == 0)
            credentials_refused(&transfer->kube->credentials, transfer->generation);
        stream->received_any = true;
        stream->handler.data((struct span){ piece, size }, stream->arg);
        if (!transfer->closed && stream->tls && !SSL_has_pending(stream->tls))
            return;
    }
}

static void step(struct transfer *transfer)
{
    struct kube_stream *stream = (struct kube_stream *)transfer;
    if (transfer->ended && !transfer->failure && !stream->readable)
        begin(stream);
    if (transfer->closed || !transfer->ended)
        return;
    if (transfer->failure) {
        finish(stream);
        return;
    }
    write_some(stream);
    read_some(stream);
    if (transfer->closed)
        return;
    if (stream->paused)
        event_del(stream->readable);
    else
        event_add(stream->readable, NULL);
}

static void forget_socket(struct transfer *transfer)
{
    struct kube_stream *stream = (struct kube_stream *)transfer;
    if (stream->readable) {
        event_free(take(&stream->readable));
        event_free(take(&stream->writable));
    }
}

static void release(struct transfer *transfer)
{
    struct kube_stream *stream = (struct kube_stream *)transfer;
    timer_free(stream->next_turn);
    buf_free(&stream->output);
    free(stream->method);
    free(stream);
}

struct kube_stream *kube_dial(struct kube *kube, const struct kube_request *request,
                              const struct kube_stream_handler *handler, void *arg)
{
    static const struct transfer_ops ops = { NULL, prepare, step, release, forget_socket };
    struct kube_stream *stream = NEW(struct kube_stream);
    transfer_open(&stream->transfer, kube, request, &ops);
    stream->handler = *handler;
    stream->arg = arg;
    stream->method = xstrdup(request->method ? request->method : "GET");
    stream->next_turn = timer_new(kube->loop, on_next_turn, stream);
    return stream;
}

struct kube_stream *kube_dial_http2(struct kube *kube, const struct kube_stream_handler *handler,
                                    void *arg)
{
    struct kube_stream *stream =
        kube_dial(kube, &(struct kube_request){ .path = "/" }, handler, arg);
    free(take(&stream->method));
    return stream;
}

void kube_stream_write_now(struct kube_stream *stream, struct span bytes)
{
    if (stream->write_failed)
        return;
    buf_add_span(&stream->output, bytes);
    if (!stream->stalled_size)
        write_some(stream);
}

size_t kube_stream_write(struct kube_stream *stream, struct span bytes)
{
    if (stream->write_failed)
        /* `drained` will never run, so the caller stops writing until the stream closes. */
        return bytes.size;
    buf_add_span(&stream->output, bytes);
    /* Write from the timer, so that a caller who writes from `drained` cannot starve other
     * events. */
    if (stream->readable && !stream->stalled_size)
        timer_after(stream->next_turn, 0);
    return stream->output.size;
}

void kube_stream_pause(struct kube_stream *stream, bool paused)
{
    if (stream->paused && !paused)
        timer_after(stream->next_turn, 0);
    stream->paused = paused;
}

void kube_stream_close(struct kube_stream *stream)
{
    if (stream)
        transfer_close(&stream->transfer);
}
