#include "kube/informer/watch.h"

#include <assert.h>
#include <inttypes.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/server_message.h"
#include "kube/informer/splitter.h"
#include "kube/object/meta.h"

#define PAGE_LIMIT "500"
#define PAGE_TIMEOUT (90 * SECOND) /* The API server's own timeout is one minute. */
#define DEFAULT_PERIOD (5 * MINUTE)
#define MAX_LIST_FRAME MIB
/* Jitter can double each back-off, so the longest wait is 5 s. */
#define FIRST_BACKOFF ((int64_t)200)
#define MAX_BACKOFF ((int64_t)2500)
/* A watch request that ends sooner than this counts as cut short. The shortest timeoutSeconds is
 * 1. */
#define SHORT_WATCH ((int64_t)900)
/* watch_list() retries this many times when a reply has a Retry-After. */
#define MAX_LIST_RETRIES 10
#define LISTS_AT_ONCE 4 /* This many watches of one list queue may list at the same time. */
/* A page that takes longer than this stops blocking the list queue, because its aggregated API may
 * be down. */
#define LONGEST_TURN (2 * SECOND)

struct watch {
    int64_t list_asked_at;
    struct kube *kube;
    struct watch_handler handler;
    void *arg;
    char *name, *collection; /* `collection` is the request path, including the selectors. */
    bool metadata_only, list_only;
    int64_t period_ms;
    /* The watch is in this queue from when it needs a list until the list ends or fails. */
    struct vec *list_queue;
    bool awaits_turn;

    /* Every request starts from this timer, so that no request is set up while a callback is
     * running. */
    struct timer *timer;
    struct kube_call *call;
    struct splitter splitter;
    struct buf frame;
    int64_t started_ms;
    bool answered;

    bool listing, unpaged;
    char *next_page, *position;
    bool listed, failing, backing_off;
    bool just_expired;        /* True if no watch request has lasted since the last 410 Gone. */
    bool position_unverified; /* True if a request has failed since the server last confirmed the
                                 position. */
    bool rewound;
    int64_t backoff_ms, retry_after_ms;

    bool in_callback, interrupted, stopped;
};

static void watch_free(struct watch *watch)
{
    assert(!watch->in_callback && !watch->call);
    timer_free(watch->timer);
    splitter_free(&watch->splitter);
    buf_free(&watch->frame);
    free(watch->name);
    free(watch->collection);
    free(watch->next_page);
    free(watch->position);
    free(watch);
}

static void callback_begin(struct watch *watch)
{
    assert(!watch->in_callback);
    watch->in_callback = true;
    watch->interrupted = false;
}

/* Ends a callback. Returns false if the callback stopped or restarted the watch. The watch may then
 * have been freed, so the caller must not touch it. */
static bool callback_end(struct watch *watch)
{
    bool keep_going = !watch->interrupted;
    watch->in_callback = false;
    if (watch->stopped)
        watch_free(watch);
    return keep_going;
}

static bool notify(struct watch *watch, void (*callback)(void *arg))
{
    callback_begin(watch);
    if (callback)
        callback(watch->arg);
    return callback_end(watch);
}

static bool deliver_object(struct watch *watch, struct span object, bool gone)
{
    callback_begin(watch);
    watch->handler.object(object, gone, watch->arg);
    return callback_end(watch);
}

static bool has_turn(struct watch *watch)
{
    size_t ahead = 0;
    if (!vec_has(watch->list_queue, watch))
        vec_push(watch->list_queue, watch);
    for (size_t i = 0; watch->list_queue->items[i] != watch && ahead < LISTS_AT_ONCE; i++) {
        const struct watch *other = watch->list_queue->items[i];
        ahead += !other->call || clock_now() - other->started_ms < LONGEST_TURN;
    }
    watch->awaits_turn = ahead == LISTS_AT_ONCE;
    return !watch->awaits_turn;
}

static void leave_list_queue(struct watch *watch)
{
    if (!watch->list_queue || !vec_has(watch->list_queue, watch))
        return;
    vec_remove(watch->list_queue, watch);
    VEC_FOREACH (struct watch *, next, watch->list_queue) {
        if (next->awaits_turn) {
            next->awaits_turn = false;
            timer_after(next->timer, 0);
            return;
        }
    }
}

static void restart_list(struct watch *watch)
{
    watch->listing = true;
    free(take(&watch->next_page));
}

static void back_off(struct watch *watch)
{
    watch->backoff_ms = backoff_next(watch->backoff_ms, FIRST_BACKOFF, MAX_BACKOFF);
    int64_t delay = jitter(watch->backoff_ms);
    watch->backing_off = true;
    timer_after(watch->timer, MAX(delay, MIN(watch->retry_after_ms, 2 * MAX_BACKOFF)));
}

static void report(struct watch *watch, const struct error *err)
{
    watch->failing = watch->position_unverified = true;
    leave_list_queue(watch);
    back_off(watch);
    callback_begin(watch);
    if (watch->handler.failed)
        watch->handler.failed(err, watch->arg);
    callback_end(watch);
}

static void report_reply(struct watch *watch, const char *verb, const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    error_wrap(&err, "cannot %s %s", verb, watch->name);
    watch->retry_after_ms = kube_retry_after(reply);
    report(watch, &err);
}

static void end_page(struct watch *watch, const struct kube_reply *reply)
{
    bool was_paging = watch->next_page != NULL;
    struct span list = scan_value(buf_span(&watch->frame));
    restart_list(watch);
    if (reply->status == 410 && was_paging) {
        /* The list's snapshot expired between two pages. Retry without paging, since a single
         * request cannot expire. */
        watch->unpaged = true;
        timer_after(watch->timer, 0);
        return;
    }
    if (!kube_ok(reply)) {
        report_reply(watch, "list", reply);
        return;
    }
    if (!splitter_is_between_items(&watch->splitter) || !scan_get(list, "items").data) {
        struct error err;
        error_set(&err,
                  "cannot list %s: the answer of %s is not a whole list; check that this is "
                  "an API server",
                  watch->name, kube_server(watch->kube));
        report(watch, &err);
        return;
    }

    AUTO_FREE char *token = scan_dup(scan_path(list, "metadata.continue"));
    if (!is_empty(token)) {
        watch->next_page = take(&token);
        timer_after(watch->timer, 0);
        return;
    }
    free(watch->position);
    watch->position = scan_dup(scan_path(list, "metadata.resourceVersion"));
    watch->listing = watch->unpaged = watch->failing = watch->position_unverified = watch->rewound =
        false;
    watch->listed = true;
    leave_list_queue(watch);
    if (watch->list_only)
        watch->backoff_ms = 0;
    else
        timer_after(watch->timer, 0);
    notify(watch, watch->handler.list_end);
}

/* True if a failure with this status does not suggest that the position is invalid, so that the
 * watch can resume from the position. */
static bool is_transient(int status)
{
    return !status || status == 401 || status == 403 || status == 429 || status == 502 ||
           status == 503;
}

static void end_watch(struct watch *watch, const struct kube_reply *reply)
{
    bool lasted = watch->answered && clock_now() - watch->started_ms >= SHORT_WATCH;
    if (lasted) {
        watch->backoff_ms = 0;
        watch->just_expired = false;
    }
    if (kube_ok(reply)) {
        if (lasted)
            timer_after(watch->timer, 0);
        else
            back_off(watch);
        return;
    }
    if (!is_transient(reply->status))
        restart_list(watch);
    bool expired = reply->status == 410 || server_says_version_too_large(reply->body);
    if (expired && !watch->just_expired) {
        /* An expired position is routine, so list again without reporting a failure. A second
         * expiry in a row is reported. */
        watch->just_expired = watch->failing = true;
        timer_after(watch->timer, 0);
        return;
    }
    report_reply(watch, "watch", reply);
}

/* Handles one watch event. Returns false if the rest of the reply must not be read. */
static bool handle_event(struct watch *watch, struct span event)
{
    struct span type = scan_get(event, "type"), object = scan_get(event, "object");
    if (scan_equals(type, "ERROR")) {
        int64_t code = scan_integer(scan_get(object, "code"), 0);
        kube_cancel(take(&watch->call));
        end_watch(watch,
                  &(struct kube_reply){ .status = code >= 400 && code < 600 ? (int)code : 500,
                                        .body = object });
        return false;
    }
    bool gone = scan_equals(type, "DELETED");
    bool change = gone || scan_equals(type, "ADDED") || scan_equals(type, "MODIFIED");
    if (!scan_is_object(object) || !(change || scan_equals(type, "BOOKMARK"))) {
        log_warning("skipping a watch event for %s: it has an unknown type or no object",
                    watch->name);
        return true;
    }
    AUTO_FREE char *version = scan_dup(scan_path(object, "metadata.resourceVersion"));
    if (!is_empty(version))
        set_string(&watch->position, version);
    return !change || deliver_object(watch, object, gone);
}

static bool on_head(const struct kube_reply *reply, void *arg)
{
    struct watch *watch = arg;
    if (!kube_ok(reply))
        return false;
    watch->answered = true;
    if (!watch->listing && watch->failing) {
        watch->failing = false;
        notify(watch, watch->handler.resumed);
    } else if (watch->listing && !watch->next_page) {
        notify(watch, watch->handler.list_begin);
    }
    return true;
}

static void on_data(struct span piece, void *arg)
{
    struct watch *watch = arg;
    for (bool keep_going = true; keep_going;) {
        struct span part;
        switch (splitter_next(&watch->splitter, &piece, &part)) {
        case SPLIT_MORE:
            return;
        case SPLIT_FRAME:
            /* If the frame is truncated here, end_page() finds the list incomplete and reports
             * that. */
            buf_add(&watch->frame, part.data, MIN(part.size, MAX_LIST_FRAME - watch->frame.size));
            break;
        case SPLIT_ITEM:
            keep_going =
                watch->listing ? deliver_object(watch, part, false) : handle_event(watch, part);
            break;
        case SPLIT_TOO_BIG:
            log_warning("skipping an object of %s: it is larger than the limit of %zu MiB",
                        watch->name, KUBE_MAX_OBJECT / MIB);
            break;
        }
    }
}

static void on_done(const struct kube_reply *reply, void *arg)
{
    struct watch *watch = arg;
    watch->call = NULL;
    if (watch->listing)
        end_page(watch, reply);
    else
        end_watch(watch, reply);
}

static void on_checked(const struct kube_reply *reply, void *arg)
{
    struct watch *watch = arg;
    watch->call = NULL;
    if (!kube_ok(reply)) {
        if (!is_transient(reply->status))
            restart_list(watch);
        report_reply(watch, "watch", reply);
        return;
    }
    AUTO_FREE char *text = scan_dup(scan_path(reply->body, "metadata.resourceVersion"));
    int64_t newest = version_number(text);
    watch->position_unverified = false;
    if (newest && newest < version_number(watch->position)) {
        log_warning("listing %s again: the resourceVersion went back from %s to %s, as it does "
                    "when etcd is restored",
                    watch->name, watch->position, text);
        watch->rewound = true;
        restart_list(watch);
    }
    timer_after(watch->timer, 0);
}

/* Checks that the server has reached the watch's position. The server accepts a watch from a future
 * resourceVersion and then sends nothing, so only a list reveals its current version. */
static void check_position(struct watch *watch)
{
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, watch->collection);
    buf_add_query(&path, "limit", "1");
    struct kube_request request = { .path = buf_text(&path), .accept = ACCEPT_METADATA_LIST };
    watch->backing_off = false;
    watch->call = kube_fetch(watch->kube, &request, on_checked, watch);
}

static void send_next(void *arg)
{
    static const struct kube_handler handler = { .head = on_head,
                                                 .data = on_data,
                                                 .done = on_done };
    struct watch *watch = arg;
    assert(!watch->call);
    if (watch->list_queue && watch->listing && !watch->next_page && !has_turn(watch)) {
        timer_after(watch->timer, LONGEST_TURN / 4);
        return;
    }
    if (!watch->listing && watch->position_unverified) {
        check_position(watch);
        return;
    }
    struct kube_request request = { .timeout_ms = PAGE_TIMEOUT };
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, watch->collection);
    if (watch->listing) {
        buf_add_query(&path, "limit", watch->unpaged ? NULL : PAGE_LIMIT);
        buf_add_query(&path, "continue", watch->next_page);
    } else {
        int64_t seconds = (jitter(watch->period_ms) + SECOND - 1) / SECOND;
        buf_add_query(&path, "watch", "true");
        buf_add_query(&path, "resourceVersion", watch->position);
        buf_printf(&path, "&allowWatchBookmarks=true&timeoutSeconds=%" PRId64, seconds);
        /* The server enforces timeoutSeconds, but over a dead connection the client would never see
         * the watch end. So the client has a timeout too. */
        request.timeout_ms = seconds * SECOND + 3 * SECOND + watch->period_ms / 20;
    }
    request.path = buf_text(&path);
    if (watch->metadata_only)
        request.accept = watch->listing ? ACCEPT_METADATA_LIST : ACCEPT_METADATA;

    splitter_free(&watch->splitter);
    buf_free(&watch->frame);
    watch->splitter = (struct splitter){ .shape = watch->listing ? SPLIT_LIST : SPLIT_VALUES,
                                         .limit = KUBE_MAX_OBJECT };
    watch->answered = watch->backing_off = false;
    watch->retry_after_ms = -1;
    watch->started_ms = clock_now();
    if (watch->listing && !watch->next_page)
        watch->list_asked_at = clock_now();
    watch->call = kube_send(watch->kube, &request, &handler, watch);
}

struct watch *watch_start(struct kube *kube, const struct watch_options *options,
                          const struct watch_handler *handler, void *arg)
{
    AUTO_FREE char *base = kind_path(options->kind, options->namespace, NULL);
    struct buf path = { 0 };
    buf_add_text(&path, base);
    buf_add_query(&path, "labelSelector", options->label_selector);
    buf_add_query(&path, "fieldSelector", options->field_selector);
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){
        .kube = kube,
        .handler = *handler,
        .arg = arg,
        .name = kind_name(options->kind),
        .collection = buf_take(&path),
        .metadata_only = options->metadata_only,
        .list_only = options->list_only,
        .period_ms = options->period_ms > 0 ? options->period_ms : DEFAULT_PERIOD,
        .list_queue = options->list_queue,
        .timer = timer_new(kube_loop(kube), send_next, watch),
    };
    watch_relist(watch);
    return watch;
}

void watch_relist(struct watch *watch)
{
    kube_cancel(take(&watch->call));
    watch->interrupted = true;
    restart_list(watch);
    timer_after(watch->timer, 0);
}

void watch_retry(struct watch *watch)
{
    if (watch->backing_off)
        timer_after(watch->timer, 0);
}

const char *watch_position(const struct watch *watch)
{
    return or_empty(watch->position);
}

int64_t watch_list_asked_at(const struct watch *watch)
{
    return watch->list_asked_at;
}

bool watch_rewound(const struct watch *watch)
{
    return watch->rewound;
}

bool watch_current(const struct watch *watch)
{
    return watch->listed && !watch->failing;
}

void watch_stop(struct watch *watch)
{
    if (!watch)
        return;
    kube_cancel(take(&watch->call));
    leave_list_queue(watch);
    watch->interrupted = watch->stopped = true;
    if (!watch->in_callback)
        watch_free(watch);
}

/* The state of watch_list(), whose callbacks wrap those of the caller. */
struct one_list {
    struct watch *watch;
    const struct watch_handler *handler;
    void *arg;
    int retries;
    struct error *err;
    bool done, failed;
};

static void one_list_begin(void *arg)
{
    struct one_list *list = arg;
    if (list->handler->list_begin)
        list->handler->list_begin(list->arg);
}

static void one_list_object(struct span object, bool gone, void *arg)
{
    struct one_list *list = arg;
    list->handler->object(object, gone, list->arg);
}

static void one_list_end(void *arg)
{
    struct one_list *list = arg;
    list->done = true;
    if (list->handler->list_end)
        list->handler->list_end(list->arg);
}

static void one_list_failed(const struct error *err, void *arg)
{
    struct one_list *list = arg;
    if (list->watch->retry_after_ms >= 0 && list->retries++ < MAX_LIST_RETRIES)
        return;
    *list->err = *err;
    list->done = list->failed = true;
    watch_stop(take(&list->watch));
}

int watch_list(struct kube *kube, const struct watch_options *options,
               const struct watch_handler *handler, void *arg, struct error *err)
{
    static const struct watch_handler relay = { one_list_begin, one_list_object, one_list_end,
                                                one_list_failed, NULL };
    struct watch_options once = *options;
    once.list_only = true;
    struct one_list list = { .handler = handler, .arg = arg, .err = err };
    list.watch = watch_start(kube, &once, &relay, &list);
    loop_run_until(kube_loop(kube), &list.done);
    watch_stop(list.watch);
    return list.failed ? -1 : 0;
}
