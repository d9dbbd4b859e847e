/* One HTTP request and its reply. libcurl's callbacks only store what arrives; step() hands it on.
 */
#include "kube/client.h"

#include "base/text.h"
#include "kube/transfer.h"

#define MAX_REPLY_HEADERS (256 * KIB)
#define PIECE (32 * KIB)
/* libcurl fills it up to a hundred times before it lets the loop run. */
#define READ_BUFFER 4096L

struct kube_call {
    struct transfer transfer;
    struct kube_handler handler;
    void *arg;

    char *method;
    struct buf payload;
    struct curl_slist *lines;
    bool sent;

    int status;
    struct vec headers;
    size_t header_bytes;
    struct buf body; /* when streaming: what has not been passed on yet */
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

/* libcurl calls this before each try, so a second call is its silent resend. */
static int before_sending(void *arg, char *peer UNUSED, char *local UNUSED, int peer_port UNUSED,
                          int local_port UNUSED)
{
    struct kube_call *call = arg;
    if (call->sent && !is_read(call))
        transfer_fail(&call->transfer,
                      "lost the connection to the API server at %s before it "
                      "answered; check whether the change was made",
                      address(call));
    if (!is_over(call) && call->handler.may_send && !call->handler.may_send(call->arg))
        transfer_fail(&call->transfer, "the request to %s was withdrawn before it left",
                      address(call));
    if (is_over(call))
        return CURL_PREREQFUNC_ABORT;
    call->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t on_header(char *data, size_t one UNUSED, size_t size, void *arg)
{
    struct kube_call *call = arg;
    if ((call->header_bytes += size) > MAX_REPLY_HEADERS)
        transfer_fail(&call->transfer,
                      "the API server at %s sent more than the limit of %zu KiB "
                      "of headers",
                      address(call), MAX_REPLY_HEADERS / KIB);
    if (is_over(call))
        return 0;
    if (call->head_arrived)
        return size; /* a trailer */

    struct span line = span_trim((struct span){ data, size });
    if (line.size > 5 && memcmp(line.data, "HTTP/", 5) == 0) {
        vec_free_all(&call->headers); /* those of an interim reply */
    } else if (line.size) {
        vec_push(&call->headers, xstrndup(line.data, line.size));
    } else {
        long status = 0;
        curl_easy_getinfo(call->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
        call->status = (int)status;
        call->head_arrived = status >= 200 || status == 101;
        if (status == 401)
            credentials_refused(&call->transfer.kube->credentials, call->transfer.generation);
        if (call->handler.head)
            transfer_wake(&call->transfer);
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

static void add_line(struct kube_call *call, const char *line)
{
    call->lines = must(curl_slist_append(call->lines, line));
}

static void prepare(struct transfer *transfer)
{
    struct kube_call *call = (struct kube_call *)transfer;
    CURL *easy = transfer->easy;
    VEC_FOREACH (const char *, line, &transfer->headers) {
        /* To libcurl "Name:" means "leave it out", and "Name;" an empty value. */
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

/* In pieces, so that the handler's own buffers stay small and its pause is soon obeyed. */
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
    if (call->head_arrived && !call->head_passed && call->handler.head) {
        struct kube_reply head = { call->status, NULL, true, &call->headers, span_of("") };
        call->head_passed = true;
        call->streaming = call->handler.head(&head, call->arg);
    }
    if (call->streaming)
        pass_body(call);
    if (transfer->closed)
        return;

    /* The end waits behind bytes that a pause holds back, but only until the deadline. */
    bool holding = call->streaming && call->body.size;
    if (transfer->ended && (!holding || transfer->timed_out)) {
        finish(call);
    } else if (transfer->easy && call->streaming && call->paused != call->reading_paused) {
        call->reading_paused = call->paused;
        curl_easy_pause(transfer->easy, call->paused ? CURLPAUSE_RECV : CURLPAUSE_CONT);
    }
}

static void release(struct transfer *transfer)
{
    struct kube_call *call = (struct kube_call *)transfer;
    free(call->method);
    buf_free(&call->payload);
    curl_slist_free_all(call->lines);
    vec_free_all(&call->headers);
    buf_free(&call->body);
    free(call);
}

/* A line among the request's own headers comes first. */
static void add_default(struct vec *headers, const char *name, const char *value)
{
    if (!is_empty(value) && !kube_header(headers, name))
        vec_push(headers, join_with(name, ": ", value));
}

struct kube_call *kube_send(struct kube *kube, const struct kube_request *request,
                            const struct kube_handler *handler, void *arg)
{
    static const struct transfer_ops ops = { prepare, step, release, NULL };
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
