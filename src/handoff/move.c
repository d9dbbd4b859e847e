#include "handoff/move_state.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/selector.h"
#include "kube/watch.h"

#define PATCHES_AT_ONCE 16
#define ATTEMPTS 5
#define TICK_MS 100
#define RETRY_MS 500

void move_remark(const struct move *move, const char *label, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    move->handler->remark(label, message, move->arg);
}

char *item_title(const struct item *item)
{
    const struct move *move = item->move;
    if (item == move->default_item)
        return format("the default owner (Lease %s)", item->name);
    if (item->kind != move->request.kind)
        return xstrdup(item->key);
    return object_key(move->request.namespace ? NULL : item->namespace, item->name);
}

static bool has_arrived(const struct item *item)
{
    return same(item->marks.owner, item->move->request.to) && !marks_moving(&item->marks);
}

enum item_state item_state(const struct item *item)
{
    if (item->failure)
        return ITEM_FAILED;
    if (!item->asked)
        return ITEM_PENDING;
    return !item->move->request.wait || has_arrived(item) ? ITEM_DONE : ITEM_PENDING;
}

static void item_fail(struct item *item, const char *why)
{
    AUTO_FREE char *title = item_title(item);
    free(item->failure);
    item->failure = format("%s: %s", title, why);
    move_remark(item->move, "warning", "%s", item->failure);
}

/* The later wish wins: this command reports it, and does not fight it. */
static void check_diversion(struct item *item)
{
    const char *desired = item->marks.desired;
    bool diverted = item->asked && item->move->request.wait &&
                    !same(desired, item->move->request.to) && !has_arrived(item);
    if (diverted && !item->diverted) {
        AUTO_FREE char *why = is_empty(desired)
                                  ? xstrdup("someone else removed its desired owner")
                                  : format("someone else changed its desired owner to %s", desired);
        item_fail(item, why);
    } else if (!diverted && item->diverted) {
        free(take(&item->failure));
    }
    item->diverted = diverted;
}

/* A patch's reply and the watch race, so either may bring the older state. */
static void item_see(struct item *item, const struct meta *meta)
{
    if (meta->version >= item->version) {
        item->version = meta->version;
        item->terminating = meta->terminating;
        set_string(&item->uid, meta->uid);
        marks_read(&item->marks, &item->move->view->keys, meta);
    }
    check_diversion(item);
}

static void item_drop(struct item *item)
{
    struct move *move = item->move;
    if (item->call)
        move->in_flight--;
    kube_cancel(take(&item->call));
    map_remove(&move->living, item->key);
    item->gone = true;
}

struct item *move_find(const struct move *move, const struct kind *kind, const struct meta *meta)
{
    AUTO_FREE char *key = report_name(kind, meta->namespace, meta->name);
    return map_get(&move->living, key);
}

struct item *move_add(struct move *move, const struct kind *kind, const struct meta *meta)
{
    struct item *item = NEW(struct item);
    *item = (struct item){ .move = move,
                           .kind = kind,
                           .key = report_name(kind, meta->namespace, meta->name),
                           .namespace = xstrdup(meta->namespace),
                           .name = xstrdup(meta->name),
                           .listed = true };
    item_see(item, meta);
    const struct marks *marks = &item->marks;
    item->asked = move->request.to ? same(marks->desired, move->request.to)
                                   : !marks->owner && !marks->desired && !marks->claim;
    vec_push(&move->items, item);
    map_put(&move->living, item->key, item);
    if (!item->asked)
        vec_push(&move->queue, item);
    return item;
}

static void send_patches(struct move *move);

static void on_patch_failed(struct item *item, const struct kube_reply *reply)
{
    struct move *move = item->move;
    struct error err;
    kube_explain(reply, &err);
    int status = reply->status;
    bool outage = !status || status == 429 || status == 502 || status == 503;
    /* A server that has just started may know neither the kind nor the user's rights yet. */
    bool passing = outage || status >= 500 || status == 404 || status == 409 ||
                   (status == 403 && move->trouble);
    if (!(outage && move->request.wait) && (!passing || ++item->attempts >= ATTEMPTS)) {
        item_fail(item, err.message);
        return;
    }
    if (outage) {
        set_string(&move->trouble, err.message);
        move->offline = true;
    }
    vec_push(&move->retries, item);
    move->retry_at = earlier(move->retry_at, clock_now() + RETRY_MS);
}

static void on_patched(const struct kube_reply *reply, void *arg)
{
    struct item *item = arg;
    struct move *move = item->move;
    item->call = NULL;
    move->in_flight--;
    if (kube_ok(reply)) {
        struct meta meta;
        meta_read(reply->body, &meta);
        item->asked = item->patched = true;
        item_see(item, &meta);
        set_string(&move->trouble, NULL);
    } else if (reply->status == 404 &&
               scan_equals(scan_path(reply->body, "details.name"), item->name)) {
        item_drop(item);
    } else {
        on_patch_failed(item, reply);
    }
    send_patches(move);
}

/* Unconditional, as `kubectl label` is: a busy resource would otherwise never stop conflicting. */
static void send_patch(struct item *item)
{
    struct move *move = item->move;
    const struct keys *keys = &move->view->keys;
    AUTO_FREE char *object = kind_path(item->kind, item->namespace, item->name);
    AUTO_FREE char *path = format("%s?fieldManager=baton", object);
    AUTO_FREE char *patch =
        move->request.to ? desire_patch(keys, move->request.to, 0) : clear_patch(keys, 0);
    struct kube_request request = { .method = "PATCH",
                                    .path = path,
                                    .accept = ACCEPT_METADATA,
                                    .content_type = TYPE_MERGE_PATCH,
                                    .body = span_of(patch) };
    item->call = kube_fetch(move->kube, &request, on_patched, item);
    move->in_flight++;
}

static void send_patches(struct move *move)
{
    while (!move->offline && !move->finished && move->in_flight < PATCHES_AT_ONCE &&
           move->queue_at < move->queue.count) {
        struct item *item = move->queue.items[move->queue_at++];
        if (!item->gone && !item->asked)
            send_patch(item);
    }
    if (move->queue_at == move->queue.count)
        move->queue_at = move->queue.count = 0;
}

static void on_list_begin(void *arg)
{
    struct move *move = arg;
    MAP_FOREACH (struct item *, item, &move->living)
        item->listed = item == move->default_item;
}

/* The watch has no selector, so that a chosen resource stays chosen when its labels change, as
 * they do if the selector is on the owner label. */
static void on_resource(struct span object, bool gone, void *arg)
{
    struct move *move = arg;
    struct meta meta;
    meta_read(object, &meta);
    struct item *item = move_find(move, move->request.kind, &meta);
    if (item) {
        item->listed = true;
        if (meta.version < item->version)
            return;
        if (!gone && same(meta.uid, item->uid)) {
            item_see(item, &meta);
            return;
        }
        item_drop(item);
    }
    if (gone || move->intake == INTAKE_CLOSED || !labels_match(move->request.selector, meta.labels))
        return;
    item = move_add(move, move->request.kind, &meta);
    item->asked = item->asked || has_arrived(item);
    send_patches(move);
}

static void on_list_end(void *arg)
{
    struct move *move = arg;
    MAP_FOREACH (struct item *, item, &move->living)
        if (!item->listed)
            item_drop(item);
    if (move->intake == INTAKE_LAST_LIST)
        move->intake = INTAKE_CLOSED;
}

static void on_watch_failed(const struct error *err, void *arg)
{
    struct move *move = arg;
    set_string(&move->trouble, err->message);
}

static void on_leases_begin(void *arg)
{
    struct move *move = arg;
    roster_list_begin(&move->view->roster);
    move->default_listed = false;
}

static void on_lease(struct span lease, bool gone, void *arg)
{
    struct move *move = arg;
    struct item *item = move->default_item;
    if (!operator_see(move->view, lease, gone, clock_now(), clock_wall()) || !item || item->gone)
        return;
    struct meta meta;
    meta_read(lease, &meta);
    move->default_listed = true;
    if (gone)
        item_drop(item);
    else
        item_see(item, &meta);
}

static void on_leases_end(void *arg)
{
    struct move *move = arg;
    roster_list_end(&move->view->roster);
    move->poll_at = move->polls_leases ? clock_now() + SECOND : 0;
    if (move->default_item && !move->default_listed)
        item_drop(move->default_item);
}

static void watch_resources(struct move *move)
{
    static const struct watch_handler handler = { on_list_begin, on_resource, on_list_end,
                                                  on_watch_failed, NULL };
    const struct move_request *request = &move->request;
    const char *only = request->names->count == 1 ? request->names->items[0] : NULL;
    AUTO_FREE char *fields = only ? format("metadata.name=%s", only) : NULL;
    struct watch_options options = { .kind = request->kind,
                                     .namespace = request->namespace,
                                     .field_selector = fields,
                                     .metadata_only = true };
    move->resources = watch_start(move->kube, &options, &handler, move);
}

static void watch_leases(struct move *move)
{
    static const struct watch_handler handler = { on_leases_begin, on_lease, on_leases_end, NULL,
                                                  NULL };
    AUTO_FREE char *labels = format(OPERATOR_LABEL "=%s", move->view->name);
    struct watch_options options = { .kind = &kind_lease,
                                     .namespace = move->view->namespace,
                                     .label_selector = labels,
                                     .list_only = move->polls_leases };
    watch_stop(move->leases);
    move->leases = watch_start(move->kube, &options, &handler, move);
    move->poll_at = 0;
}

static void retry(struct move *move)
{
    VEC_FOREACH (struct item *, item, &move->retries)
        vec_push(&move->queue, item);
    vec_free(&move->retries);
    move->retry_at = 0;
    move->offline = false;
}

static void on_tick(void *arg)
{
    struct move *move = arg;
    int64_t now = clock_now();
    if (move->trouble && !move->retry_at && move->resources && watch_current(move->resources)) {
        set_string(&move->trouble, NULL);
        if (move->leases)
            watch_retry(move->leases);
    }
    if (move->retry_at && now >= move->retry_at)
        retry(move);
    if (move->poll_at && now >= move->poll_at)
        watch_leases(move);
    struct move_tally tally = move_tally(move);
    bool idle = !tally.pending && !tally.default_pending;
    if (idle && move->intake == INTAKE_OPEN) {
        /* The watch may lag behind a resource that the old default owner has just adopted. */
        move->intake = INTAKE_LAST_LIST;
        watch_relist(move->resources);
    }
    move->finished =
        (idle && move->intake == INTAKE_CLOSED) || (move->deadline && now >= move->deadline);
    if (move->finished)
        return;
    send_patches(move);
    move->handler->tick(move, move->arg);
    timer_after(move->ticker, TICK_MS);
}

static void stop(struct move *move)
{
    VEC_FOREACH (struct item *, item, &move->items)
        kube_cancel(take(&item->call));
    watch_stop(take(&move->resources));
    watch_stop(take(&move->leases));
    timer_free(take(&move->ticker));
}

void move_run(struct move *move)
{
    const struct move_request *request = &move->request;
    move->deadline = request->timeout_ms ? clock_now() + request->timeout_ms : 0;
    move->intake = request->wait && !request->names->count ? INTAKE_OPEN : INTAKE_CLOSED;
    move->ticker = timer_new(kube_loop(move->kube), on_tick, move);
    /* First, so that fewer new resources go to the old owner. */
    if (move->default_item && !move->default_item->asked) {
        vec_remove(&move->queue, move->default_item);
        send_patch(move->default_item);
    }
    if (request->wait)
        watch_resources(move);
    if (request->wait && move->view->name)
        watch_leases(move);
    timer_after(move->ticker, 0);
    loop_run_until(kube_loop(move->kube), &move->finished);
    stop(move);
}

void move_free(struct move *move)
{
    VEC_FOREACH (struct item *, item, &move->items) {
        free(item->key);
        free(item->namespace);
        free(item->name);
        free(item->uid);
        free(item->failure);
        marks_free(&item->marks);
    }
    vec_free_all(&move->items);
    map_free(&move->living);
    vec_free(&move->queue);
    vec_free(&move->retries);
    free(move->trouble);
    free(move);
}
