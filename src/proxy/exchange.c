#include "proxy/exchange.h"

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object/status.h"

#define OFFER_AGAIN_AFTER 10
#define MAX_UNCOUNTED (32 * KIB)

static bool is_named(const char *line, const char *const *names, size_t count)
{
    size_t length = strcspn(line, ":");
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == length && strncasecmp(line, names[i], length) == 0)
            return true;
    return false;
}

static bool is_hop_by_hop(const char *line)
{
    static const char *const names[] = {
        "Connection",       "Keep-Alive",     "TE",
        "Trailer",          "Upgrade",        "Transfer-Encoding",
        "Proxy-Connection", "Content-Length", "Proxy-Authorization"
    };
    return is_named(line, names, COUNT(names));
}

static bool wants_json(const struct exchange *exchange)
{
    return exchange->as_json || exchange->editor.edit;
}

void exchange_headers(const struct exchange *exchange, struct vec *ret)
{
    static const char *const replaced[] = { "Host", "Authorization", "Expect", "Accept",
                                            "Content-Type" };
    static const char *const compression[] = { "Accept-Encoding" };
    VEC_FOREACH (const char *, line, &exchange->client->headers)
        if (!is_hop_by_hop(line) && !is_named(line, replaced, COUNT(replaced)) &&
            !(wants_json(exchange) && is_named(line, compression, 1)) && !strpbrk(line, "\r\n"))
            vec_push(ret, xstrdup(line));
}

void exchange_impersonation(const struct exchange *exchange, struct vec *ret)
{
    VEC_FOREACH (const char *, line, &exchange->client->headers)
        if (strncasecmp(line, "Impersonate-", strlen("Impersonate-")) == 0 &&
            !strpbrk(line, "\r\n"))
            vec_push(ret, xstrdup(line));
}

static void add_as_json(struct buf *accept, struct span range)
{
    struct span part, name;
    span_split(&range, ';', &part);
    buf_add_text(accept, TYPE_JSON);
    while (span_split(&range, ';', &part)) {
        struct span parameter = span_trim(part), value = parameter;
        span_split(&value, '=', &name);
        if (span_is(name, "as") || span_is(name, "g") || span_is(name, "v"))
            buf_printf(accept, ";%.*s", SPAN_ARG(parameter));
    }
}

char *exchange_accept(const struct exchange *exchange)
{
    struct buf accept = { 0 };
    VEC_FOREACH (const char *, line, &exchange->client->headers) {
        if (strncasecmp(line, "Accept:", 7) != 0 || strpbrk(line, "\r\n"))
            continue;
        for (struct span rest = span_of(line + 7), range; span_split(&rest, ',', &range);) {
            buf_separate(&accept, ",");
            if (wants_json(exchange))
                add_as_json(&accept, range);
            else
                buf_add_span(&accept, span_trim(range));
        }
    }
    return buf_take(&accept);
}

static void reply_headers(const struct exchange *exchange, const struct kube_reply *reply,
                          struct vec *ret)
{
    VEC_FOREACH (const char *, line, reply->headers)
        if (!is_hop_by_hop(line))
            vec_push(ret, xstrdup(line));
    if (exchange->warning)
        vec_push(ret, format("Warning: 299 - \"%s\"", exchange->warning));
}

void exchange_end(struct exchange *exchange)
{
    if (exchange->hooks.ended)
        exchange->hooks.ended(exchange);
    vec_remove(exchange->open, exchange);
    budget_leave(exchange->budget, &exchange->share);
    kube_cancel(exchange->call);
    if (exchange->tunnel)
        exchange->free_tunnel(exchange->tunnel);
    if (exchange->client)
        http_abort(exchange->client);
    timer_free(exchange->retry);
    buf_free(&exchange->postponed);
    splitter_free(&exchange->splitter);
    route_free(&exchange->route);
    free(exchange->warning);
    free(exchange);
}

void exchange_reply(struct exchange *exchange, int status, struct span json)
{
    http_reply_as(take(&exchange->client), status, TYPE_JSON, json);
    exchange_end(exchange);
}

void exchange_refuse(struct exchange *exchange, int status, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *cause = vformat(template, arguments);
    va_end(arguments);
    AUTO_FREE char *message = format(REFUSAL_PREFIX "%s", cause),
                   *body = status_text(status, message);
    log_debug("%s answered with %d: %s", exchange->method, status, cause);
    exchange_reply(exchange, status, span_of(body));
}

void exchange_ask_retry(struct exchange *exchange, int status, int64_t after_ms, const char *why)
{
    AUTO_FREE char *message = format(REFUSAL_PREFIX "%s", why),
                   *body = status_text(status, message);
    AUTO_STRINGS struct vec headers = { 0 };
    vec_push(&headers, xstrdup("Content-Type: " TYPE_JSON));
    vec_push(&headers, format("Retry-After: %" PRId64, MAX(after_ms / SECOND, 1)));
    log_debug("%s answered with %d: %s", exchange->method, status, why);
    http_reply(take(&exchange->client), status, &headers, span_of(body));
    exchange_end(exchange);
}

static void on_client_closed(void *arg)
{
    struct exchange *exchange = arg;
    exchange->client = NULL;
    exchange_end(exchange);
}

/* Reads from the API server only while neither the operator nor the budget is behind. */
static void regulate(void *arg)
{
    struct exchange *exchange = arg;
    size_t partial =
        exchange->postponed.size + (exchange->splitter.in_item ? exchange->splitter.held.size : 0);
    bool within = budget_update(exchange->budget, &exchange->share, partial, exchange->unread);
    if (exchange->call)
        kube_pause(exchange->call,
                   !within || exchange->postponed_at || exchange->unread > HTTP_BACKLOG);
}

/* Ends a streamed reply. It stays in the budget for as long as the client has much of it to read.
 */
static void finish(struct exchange *exchange)
{
    exchange->finishing = exchange->unread > MAX_UNCOUNTED;
    if (exchange->finishing) {
        regulate(exchange);
    } else {
        http_finish(take(&exchange->client));
        exchange_end(exchange);
    }
}

static void on_client_drained(void *arg)
{
    struct exchange *exchange = arg;
    exchange->unread = 0;
    if (exchange->finishing)
        finish(exchange);
    else
        regulate(exchange);
}

static void on_over_budget(void *exchange)
{
    exchange_end(exchange);
}

struct exchange *exchange_new(struct kube *kube, struct vec *open, struct budget *budget,
                              struct http_request *client, struct route route, bool upgrade)
{
    static const struct http_client events = { on_client_closed, on_client_drained, NULL };
    struct exchange *exchange = NEW(struct exchange);
    *exchange = (struct exchange){ .kube = kube,
                                   .open = open,
                                   .budget = budget,
                                   .share = { regulate, on_over_budget, .arg = exchange },
                                   .client = client,
                                   .method = client->method,
                                   .route = route,
                                   .action = action_of(client->method, &route, upgrade),
                                   .upgrade = upgrade,
                                   .arrived_at = clock_now() };
    exchange->route.watch &= exchange->action == ACTION_READ;
    vec_push(open, exchange);
    http_attach(client, &events, exchange);
    return exchange;
}

bool exchange_may_send(void *arg)
{
    struct exchange *exchange = arg;
    return !exchange->hooks.may_send || exchange->hooks.may_send(exchange);
}

static bool is_worth_streaming(const struct exchange *exchange, const struct kube_reply *reply)
{
    const struct route *route = &exchange->route;
    int64_t length;
    if (same(exchange->method, "HEAD") || reply->status == 204 || reply->status == 304)
        return false;
    if (wants_json(exchange))
        return reply->status == 200 && (route->watch || !route->name) &&
               !same(exchange->method, "POST");
    return !parse_integer(span_of(kube_header(reply->headers, "Content-Length")), &length) ||
           length > (int64_t)HTTP_BACKLOG;
}

static bool on_head(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    if (!is_worth_streaming(exchange, reply))
        return false;
    exchange->splitter =
        (struct splitter){ .shape = exchange->route.watch ? SPLIT_VALUES : SPLIT_LIST,
                           .limit = KUBE_MAX_OBJECT };
    if (exchange->hooks.answered)
        exchange->hooks.answered(exchange, reply);
    exchange->streaming = true;
    AUTO_STRINGS struct vec headers = { 0 };
    reply_headers(exchange, reply, &headers);
    http_begin(exchange->client, reply->status, &headers);
    return true;
}

static void add_list_item(struct exchange *exchange, struct span item, struct buf *out)
{
    size_t before = out->size;
    buf_add_text(out, exchange->after_item ? "," : "");
    if (items_add_object(out, &exchange->editor, item,
                         exchange->action == ACTION_READ ? ITEM_LISTED : ITEM_BY_NAME) == ITEM_KEPT)
        exchange->after_item = true;
    else
        buf_truncate(out, before);
}

/* Splits `input` into items and appends them, edited, to `out`. Returns false if an item is too
 * large. */
static bool edit_stream(struct exchange *exchange, struct span input, struct buf *out)
{
    for (struct span part;;) {
        enum split_result result = splitter_next(&exchange->splitter, &input, &part);
        if (result == SPLIT_MORE || result == SPLIT_TOO_BIG)
            return result == SPLIT_MORE;
        if (result == SPLIT_FRAME) {
            buf_add_span(out, part);
            exchange->after_item = false;
        } else if (!exchange->route.watch) {
            add_list_item(exchange, part, out);
        } else if (items_add_event(out, &exchange->editor, part) == ITEM_POSTPONED) {
            buf_add_span(&exchange->postponed, part);
            buf_add_span(&exchange->postponed, input);
            exchange->postponed_at = earlier(exchange->postponed_at, clock_now());
            return true;
        } else {
            exchange->postponed_at = 0;
        }
    }
}

static void offer_again(void *arg);

/* Sends a piece of a streamed reply to the operator. This may free the exchange. */
static void pass_on(struct exchange *exchange, struct span piece)
{
    AUTO_BUF struct buf edited = { 0 };
    bool editing = exchange->editor.edit, whole = !editing || edit_stream(exchange, piece, &edited);
    bool allowed = !exchange->hooks.delivering || exchange->hooks.delivering(exchange);
    exchange->unread =
        allowed ? http_write(exchange->client, editing ? buf_span(&edited) : piece) : 0;
    if (!whole || !allowed) {
        exchange_end(exchange);
        return;
    }
    if (exchange->postponed_at) {
        if (!exchange->retry)
            exchange->retry = timer_new(kube_loop(exchange->kube), offer_again, exchange);
        timer_after(exchange->retry, OFFER_AGAIN_AFTER);
    }
    regulate(exchange);
}

static void offer_again(void *arg)
{
    struct exchange *exchange = arg;
    AUTO_BUF struct buf waiting = { 0 };
    buf_replace(&waiting, &exchange->postponed);
    pass_on(exchange, buf_span(&waiting));
}

static void on_data(struct span piece, void *arg)
{
    struct exchange *exchange = arg;
    if (exchange->postponed.size)
        buf_add_span(&exchange->postponed, piece);
    else
        pass_on(exchange, piece);
}

static void on_done(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    exchange->call = NULL;
    if (exchange->streaming) {
        /* Watch events that are still held back are dropped. The operator has not seen their
         * resourceVersions, so its next watch receives them again. */
        timer_free(take(&exchange->retry));
        if (reply->status && splitter_is_between_items(&exchange->splitter))
            finish(exchange);
        else
            exchange_end(exchange);
        return;
    }
    if (exchange->hooks.answered && !exchange->hooks.answered(exchange, reply))
        return;
    if (!reply->status) {
        /* The reply has no Retry-After, which would make a client repeat a write whose outcome is
         * unknown. */
        exchange_refuse(exchange, reply->sent ? 504 : 503, "%s", reply->failure);
        return;
    }
    AUTO_STRINGS struct vec headers = { 0 };
    AUTO_BUF struct buf edited = { 0 };
    bool editing = kube_ok(reply) && exchange->editor.edit;
    if (editing)
        items_add_object(&edited, &exchange->editor, reply->body, ITEM_BY_NAME);
    if (exchange->hooks.delivering && !exchange->hooks.delivering(exchange)) {
        exchange_end(exchange);
        return;
    }
    reply_headers(exchange, reply, &headers);
    struct span body = editing ? buf_span(&edited) : reply->body;
    if (body.size > HTTP_BACKLOG) {
        http_begin(exchange->client, reply->status, &headers);
        exchange->unread = http_write(exchange->client, body);
        finish(exchange);
    } else {
        http_reply(take(&exchange->client), reply->status, &headers, body);
        exchange_end(exchange);
    }
}

void exchange_forward(struct exchange *exchange, const char *type, struct span body,
                      int64_t timeout_ms)
{
    static const struct kube_handler handler = { exchange_may_send, on_head, on_data, on_done };
    AUTO_STRINGS struct vec headers = { 0 };
    AUTO_FREE char *url = route_url(&exchange->route), *accept = exchange_accept(exchange);
    exchange_headers(exchange, &headers);
    struct kube_request request = {
        .method = exchange->method,
        .path = url,
        .accept = accept,
        .content_type =
            type ? type : or_empty(kube_header(&exchange->client->headers, "Content-Type")),
        .body = body,
        .headers = &headers,
        .timeout_ms = timeout_ms,
        .in_this_turn = true,
    };
    exchange->call = kube_send(exchange->kube, &request, &handler, exchange);
}
