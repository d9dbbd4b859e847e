/* One HTTP request and its reply. The callbacks of libcurl and of HTTP/2 only store what arrives,
 * and step() passes it to the caller's handler. */
#include "kube/client/client.h"

#include "base/text.h"
#include "kube/client/http2.h"
#include "kube/client/transfer.h"

#define MAX_REPLY_HEADERS (256 * KIB)
#define PIECE (32 * KIB)
/* The read buffer is small because libcurl fills it up to a hundred times before it lets the loop
 * run. */
#define READ_BUFFER 4096L
#define MAX_STREAMS 3 /* This many HTTP/2 streams are tried for one call. */

struct kube_call {
    struct transfer transfer;
    struct kube_handler handler;
    void *arg;

    char *method;
    struct buf payload;
    struct curl_slist *lines;
    struct http2_stream stream;
    int streams_tried;
    bool sent;

    int status;
    struct vec headers;
    size_t header_bytes;
    /* When streaming, this holds the bytes that have not yet been passed to the handler. */
    struct buf body;
    bool head_arrived, head_passed, streaming;
    bool paused, reading_paused;
};

static bool is_read(const struct kube_call *call)
{
    return same(call->method, "GET") || same(call->method, "HEAD");
}

static bool is_over(const struct kube_call *call)
{
    return call->transfer.closed || call->transfer.failure;
}

static const char *address(const struct kube_call *call)
{
    return call->transfer.kube->config.address;
}

static bool may_send(struct kube_call *call)
{
    if (call->sent && !is_read(call))
        transfer_fail(&call->transfer,
                      "lost the connection to the API server at %s before it "
                      "answered; check whether the change was made",
                      address(call));
    if (!is_over(call) && call->handler.may_send && !call->handler.may_send(call->arg) &&
        !is_over(call))
        transfer_fail(&call->transfer, "the request to %s was cancelled before it was sent",
                      address(call));
    call->sent |= !is_over(call);
    return !is_over(call);
}

/* libcurl calls this before each attempt to send, so a second call means that libcurl is silently
 * resending the request. */
static int before_sending(void *arg, char *peer UNUSED, char *local UNUSED, int peer_port UNUSED,
                          int local_port UNUSED)
{
    return may_send(arg) ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

/* Returns false if the line is not wanted: it is a trailer, or the call is over. */
static bool count_header(struct kube_call *call, size_t size)
{
    if ((call->header_bytes += size) > MAX_REPLY_HEADERS)
        transfer_fail(&call->transfer,
                      "the API server at %s sent more than the limit of %zu KiB "
                      "of headers",
                      address(call), MAX_REPLY_HEADERS / KIB);
    return !is_over(call) && !call->head_arrived;
}

static void on_head(int status, void *arg)
{
    struct kube_call *call = arg;
    if (is_over(call) || call->head_arrived)
        return;
    call->status = status;
    call->head_arrived = status >= 200 || status == 101;
    if (!call->head_arrived)
        vec_free_all(&call->headers); /* Drop the headers of an interim 1xx reply. */
    if (status == 401)
        credentials_refused(&call->transfer.kube->credentials, call->transfer.generation);
    if (call->handler.head)
        transfer_wake(&call->transfer);
}

static size_t on_header(char *data, size_t one UNUSED, size_t size, void *arg)
{
    struct kube_call *call = arg;
    struct span line = span_trim((struct span){ data, size });
    if (!count_header(call, size))
        return is_over(call) ? 0 : size;
    if (!line.size) {
        long status = 0;
        curl_easy_getinfo(call->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
        on_head((int)status, call);
    } else if (line.size > 5 && memcmp(line.data, "HTTP/", 5) == 0) {
        vec_free_all(&call->headers);
    } else {
        vec_push(&call->headers, xstrndup(line.data, line.size));
    }
    return size;
}

static size_t on_body(char *data, size_t one UNUSED, size_t size, void *arg)
{
    struct kube_call *call = arg;
    if (!is_over(call) && !buf_add_within(&call->body, data, size, KUBE_MAX_OBJECT))
        transfer_fail(&call->transfer,
                      "the reply of the API server at %s is larger than the limit "
                      "of %zu MiB; ask for less at a time",
                      address(call), KUBE_MAX_OBJECT / MIB);
    if (call->streaming)
        transfer_wake(&call->transfer);
    return is_over(call) ? 0 : size;
}

static void on_stream_header(char *line, void *arg)
{
    struct kube_call *call = arg;
    if (count_header(call, strlen(line)))
        vec_push(&call->headers, line);
    else
        free(line);
}

static void on_stream_data(struct span piece, void *arg)
{
    on_body((char *)piece.data, 1, piece.size, arg);
}

static void on_stream_changed(void *arg)
{
    transfer_wake(arg);
}

static bool takes_over(struct transfer *transfer)
{
    static const struct http2_handler handler = { on_stream_changed, on_stream_header, on_head,
                                                  on_stream_data };
    struct kube_call *call = (struct kube_call *)transfer;
    call->streams_tried++;
    return transfer->kube->http2 &&
           http2_stream_open(transfer->kube->http2, &call->stream, &handler, call);
}

/* Takes the HTTP/2 stream's next step. As in client-go, a request is sent again if the server has
 * said that it did not process it, or if it is a read whose connection was lost before a reply. */
static void step_stream(struct kube_call *call)
{
    struct transfer *transfer = &call->transfer;
    struct http2_stream *stream = &call->stream;
    bool refused = stream->state == HTTP2_REFUSED;
    if (transfer->ended) {
        http2_stream_close(stream, transfer->timed_out);
    } else if (stream->state == HTTP2_READY && may_send(call)) {
        struct http2_request request = { call->method, transfer->path, &transfer->headers,
                                         buf_span(&call->payload) };
        http2_stream_send(stream, &request);
    } else if (stream->state == HTTP2_DONE) {
        transfer->ended = true;
    } else if (refused || stream->state == HTTP2_FAILED) {
        bool again = !call->head_arrived && call->streams_tried < MAX_STREAMS &&
                     (refused || (call->sent && is_read(call)));
        call->sent &= !refused || call->head_arrived;
        if (!again)
            transfer_fail(transfer, "%s", stream->failure);
        http2_stream_close(stream, false);
        if (again && !takes_over(transfer))
            transfer_use_libcurl(transfer);
    }
}

static void add_line(struct kube_call *call, const char *line)
{
    call->lines = must(curl_slist_append(call->lines, line));
}

static void prepare(struct transfer *transfer)
{
    struct kube_call *call = (struct kube_call *)transfer;
    CURL *easy = transfer->easy;
    VEC_FOREACH (const char *, line, &transfer->headers) {
        /* libcurl omits a header that is given as "Name:". An empty value must be given as
         * "Name;". */
        size_t name_size = strcspn(line, ":");
        bool empty = !span_trim(span_of(line + name_size + 1)).size;
        AUTO_FREE char *marked = empty ? format("%.*s;", (int)name_size, line) : NULL;
        add_line(call, empty ? marked : line);
    }
    add_line(call, "Expect:");
    if (!kube_header(&transfer->headers, "Accept"))
        add_line(call, "Accept:");
    if (!kube_header(&transfer->headers, "Content-Type"))
        add_line(call, "Content-Type:");
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->lines);

    if (same(call->method, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (call->payload.size || same(call->method, "POST") || same(call->method, "PUT") ||
               same(call->method, "PATCH")) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->payload.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buf_text(&call->payload));
    }
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, READ_BUFFER);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
}

static void finish(struct kube_call *call)
{
    struct transfer *transfer = &call->transfer;
    if (!call->head_arrived)
        transfer_fail(transfer,
                      "the API server at %s closed the connection in the middle of its "
                      "answer; try again",
                      address(call));
    if (transfer->failure)
        buf_free(&call->body);
    struct kube_reply reply = { transfer->failure ? 0 : call->status, transfer->failure, call->sent,
                                &call->headers, buf_span(&call->body) };
    transfer_close(transfer);
    call->handler.done(&reply, call->arg);
}

/* Passes the buffered body to the handler in pieces, so that the handler's own buffers stay small
 * and a pause takes effect soon. */
static void pass_body(struct kube_call *call)
{
    size_t passed = 0;
    while (passed < call->body.size && !call->paused && !call->transfer.closed) {
        struct span piece = { call->body.data + passed, MIN(call->body.size - passed, PIECE) };
        passed += piece.size;
        call->handler.data(piece, call->arg);
    }
    if (passed == call->body.size)
        buf_free(&call->body);
    else
        buf_drop_front(&call->body, passed);
}

static void step(struct transfer *transfer)
{
    struct kube_call *call = (struct kube_call *)transfer;
    if (call->stream.state)
        step_stream(call);
    if (transfer->closed)
        return;
    if (call->head_arrived && !call->head_passed && call->handler.head) {
        struct kube_reply head = { call->status, NULL, true, &call->headers, span_of("") };
        call->head_passed = true;
        call->streaming = call->handler.head(&head, call->arg);
    }
    if (call->streaming)
        pass_body(call);
    if (transfer->closed)
        return;

    /* A paused call does not finish until its buffered bytes have been passed on, or until its
     * deadline. */
    bool holding = call->streaming && call->body.size;
    if (transfer->ended && (!holding || transfer->timed_out)) {
        finish(call);
    } else if (call->stream.state == HTTP2_OPEN && !holding && !(call->streaming && call->paused)) {
        http2_stream_consume(&call->stream);
    } else if (transfer->easy && call->streaming && call->paused != call->reading_paused) {
        call->reading_paused = call->paused;
        curl_easy_pause(transfer->easy, call->paused ? CURLPAUSE_RECV : CURLPAUSE_CONT);
    }
}

static void release(struct transfer *transfer)
{
    struct kube_call *call = (struct kube_call *)transfer;
    http2_stream_close(&call->stream, false);
    free(call->method);
    buf_free(&call->payload);
    curl_slist_free_all(call->lines);
    vec_free_all(&call->headers);
    buf_free(&call->body);
    free(call);
}

/* Adds a header, unless the request's own headers already have one with that name. */
static void add_default(struct vec *headers, const char *name, const char *value)
{
    if (!is_empty(value) && !kube_header(headers, name))
        vec_push(headers, join_with(name, ": ", value));
}

struct kube_call *kube_send(struct kube *kube, const struct kube_request *request,
                            const struct kube_handler *handler, void *arg)
{
    static const struct transfer_ops ops = { takes_over, prepare, step, release, NULL };
    struct kube_call *call = NEW(struct kube_call);
    transfer_open(&call->transfer, kube, request, &ops);
    call->handler = *handler;
    call->arg = arg;
    call->method = xstrdup(request->method ? request->method : "GET");
    if (request->body.size)
        buf_add_span(&call->payload, request->body);
    struct vec *headers = &call->transfer.headers;
    add_default(headers, "Accept", request->accept ? request->accept : TYPE_JSON);
    add_default(headers, "Content-Type",
                request->content_type || !request->body.size ? request->content_type : TYPE_JSON);
    return call;
}

struct kube_call *kube_fetch(struct kube *kube, const struct kube_request *request,
                             void (*done)(const struct kube_reply *reply, void *arg), void *arg)
{
    return kube_send(kube, request, &(struct kube_handler){ .done = done }, arg);
}

void kube_pause(struct kube_call *call, bool paused)
{
    if (call->paused != paused)
        transfer_wake(&call->transfer);
    call->paused = paused;
}

void kube_cancel(struct kube_call *call)
{
    if (call)
        transfer_close(&call->transfer);
}
