#include "handoff/move/state.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/server_message.h"
#include "kube/object/selector.h"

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

static void item_fail(struct item *item, const char *why)
{
    AUTO_FREE char *title = item_title(item);
    free(item->failure);
    item->failure = format("%s: %s", title, why);
    move_remark(item->move, "warning", "%s", item->failure);
}

/* Checks whether someone else has set another desired owner since this command did. The later
 * request wins: the command reports that, and does not patch again. */
static void check_overridden(struct item *item)
{
    const char *desired = item->marks.desired;
    bool overridden = item->asked && item->move->request.wait &&
                      !same(desired, item->move->request.to) && !item_has_arrived(item);
    if (overridden && !item->overridden) {
        AUTO_FREE char *why = is_empty(desired)
                                  ? xstrdup("someone else removed its desired owner")
                                  : format("someone else changed its desired owner to %s", desired);
        item_fail(item, why);
    } else if (!overridden && item->overridden) {
        free(take(&item->failure));
    }
    item->overridden = overridden;
}

/* A patch's reply and the watch race, so either may bring the older state. */
static void item_see(struct item *item, const struct meta *meta)
{
    if (meta->version >= item->version) {
        item->version = meta->version;
        item->terminating = meta->terminating;
        set_string(&item->uid, meta->uid);
        ownership_keys_read(&item->marks, &item->move->view->keys, meta);
    }
    check_overridden(item);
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
                           .namespace = xstrdup(meta->namespace) };
    item->name = item->key + strlen(item->key) - strlen(meta->name);
    item_see(item, meta);
    const struct ownership_keys *marks = &item->marks;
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
    /* An API server that has just started may not know the kind or the user's RBAC permissions
     * yet. */
    bool passing = outage || status >= 500 || status == 404 || status == 409 ||
                   (status == 403 && move->trouble);
    if (!(outage && move->request.wait) && (!passing || ++item->attempts >= ATTEMPTS)) {
        move->webhook_down |= server_says_webhook_failed(reply->body);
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

/* The patch has no precondition, like `kubectl label`. With one, a resource that changes often
 * would conflict for ever. */
static void send_patch(struct item *item)
{
    struct move *move = item->move;
    const struct keys *keys = &move->view->keys;
    AUTO_FREE char *object = kind_path(item->kind, item->namespace, item->name);
    AUTO_FREE char *path = format("%s?fieldManager=baton", object);
    AUTO_FREE char *patch =
        move->request.to ? desired_owner_patch(keys, move->request.to, 0) : clear_patch(keys, 0);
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

/* The watch has no selector, so that a selected resource stays in the move when its labels change,
 * as they do if the selector is on the owner label. Returns the item, which the cache borrows, or
 * NULL for a resource that is no part of the move. */
static void *track_resource(struct span object UNUSED, const struct meta *meta,
                            const void *old UNUSED, void *arg)
{
    struct move *move = arg;
    struct item *item = move_find(move, move->request.kind, meta);
    if (item) {
        if (watch_rewound(cache_watch(move->resources)))
            item->version = 0;
        if (meta->version < item->version || same(meta->uid, item->uid)) {
            item_see(item, meta);
            return item;
        }
        item_drop(item);
    }
    if (move->intake == INTAKE_CLOSED || !labels_match(move->request.selector, meta->labels))
        return NULL;
    item = move_add(move, move->request.kind, meta);
    item->asked = item->asked || item_has_arrived(item);
    send_patches(move);
    return item;
}

static void keep_item(void *item UNUSED)
{
}

/* The cache never held a resource that was deleted between move_prepare() and the first list, so
 * it cannot report that deletion. */
static void drop_missing_items(struct move *move)
{
    MAP_FOREACH (struct item *, item, &move->living) {
        AUTO_FREE char *key = object_key(item->namespace, item->name);
        if (item != move->default_item && !cache_get(move->resources, key))
            item_drop(item);
    }
}

static void on_resources_changed(const struct cached *entry, bool gone, void *arg)
{
    struct move *move = arg;
    if (entry) {
        struct item *item = entry->data;
        /* If the UIDs differ, a patch has already reached a newer resource of the same name. */
        if (gone && !item->gone && same(entry->uid, item->uid))
            item_drop(item);
    } else if (cache_problem(move->resources)) {
        set_string(&move->trouble, cache_problem(move->resources));
    } else if (cache_listed(move->resources)) {
        drop_missing_items(move);
        if (move->intake == INTAKE_LAST_LIST)
            move->intake = INTAKE_CLOSED;
    }
}

static void on_default_lease(struct span lease, void *arg)
{
    struct move *move = arg;
    struct item *item = move->default_item;
    struct meta meta;
    operator_set_default_lease(move->view, lease);
    if (!item || item->gone)
        return;
    if (!meta_read(lease, &meta)) {
        item_drop(item);
        return;
    }
    if (watch_rewound(cache_watch(move->leases.cache)))
        item->version = 0;
    item_see(item, &meta);
}

static void on_leases_state(void *arg)
{
    struct move *move = arg;
    if (move->polls_leases && cache_listed(move->leases.cache))
        move->poll_at = clock_now() + SECOND;
}

static void watch_resources(struct move *move)
{
    static const struct cache_handler handler = { track_resource, keep_item, on_resources_changed };
    const struct move_request *request = &move->request;
    const char *only = request->names->count == 1 ? request->names->items[0] : NULL;
    AUTO_FREE char *fields = only ? format("metadata.name=%s", only) : NULL;
    struct watch_options options = { .kind = request->kind,
                                     .namespace = request->namespace,
                                     .field_selector = fields,
                                     .metadata_only = true };
    move->resources = cache_new(move->kube, &options, &handler, move);
}

static void watch_leases(struct move *move)
{
    static const struct lease_watch_handler handler = { .default_changed = on_default_lease,
                                                        .state_changed = on_leases_state };
    move->leases = (struct lease_watch){ .namespace = move->view->namespace,
                                         .operator_name = move->view->name,
                                         .owners = &move->view->owner_leases,
                                         .handler = &handler,
                                         .arg = move,
                                         .list_only = move->polls_leases };
    lease_watch_start(&move->leases, move->kube);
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
    if (move->trouble && !move->retry_at && move->resources &&
        watch_current(cache_watch(move->resources))) {
        set_string(&move->trouble, NULL);
        if (move->leases.cache)
            watch_retry(cache_watch(move->leases.cache));
    }
    if (move->retry_at && now >= move->retry_at)
        retry(move);
    if (move->poll_at && now >= move->poll_at) {
        move->poll_at = 0;
        cache_relist(move->leases.cache);
    }
    struct move_counts counts = move_counts(move);
    bool idle = !counts.pending && !counts.default_pending;
    if (idle && move->intake == INTAKE_OPEN) {
        /* The watch may lag behind a resource that the old default owner has just adopted. */
        move->intake = INTAKE_LAST_LIST;
        cache_relist(move->resources);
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
    cache_free(take(&move->resources));
    lease_watch_stop(&move->leases);
    timer_free(take(&move->ticker));
}

void move_run(struct move *move)
{
    const struct move_request *request = &move->request;
    move->deadline = request->timeout_ms ? clock_now() + request->timeout_ms : 0;
    move->intake = request->wait && !request->names->count ? INTAKE_OPEN : INTAKE_CLOSED;
    move->ticker = timer_new(kube_loop(move->kube), on_tick, move);
    /* The default owner moves first, so that fewer new resources go to the old owner. */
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
        free(item->uid);
        free(item->failure);
        ownership_keys_free(&item->marks);
    }
    vec_free_all(&move->items);
    map_free(&move->living);
    vec_free(&move->queue);
    vec_free(&move->retries);
    free(move->trouble);
    free(move);
}
