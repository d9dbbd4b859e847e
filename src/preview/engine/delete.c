/* Previews a delete, an eviction or a deletecollection. */
#include "base/text.h"
#include "preview/engine/write.h"
#include "preview/model/verdict.h"

#define DELETED "{\"apiVersion\":\"v1\",\"kind\":\"Status\",\"status\":\"Success\"}"
/* The field dryRun: ["All"] of DeleteOptions, in protobuf. */
#define PROTOBUF_DRY_RUN \
    "\x2a\x03"           \
    "All"

static struct span delete_options(const struct preview_write *write)
{
    struct span body = write->exchange->client->body;
    struct span of_eviction = scan_get(body, "deleteOptions");
    return of_eviction.data ? of_eviction : body;
}

/* As in the API server, the options are those of the body if there is one. */
static bool is_own_dry_run(const struct preview_write *write)
{
    struct span options = delete_options(write);
    struct scan values = scan_array(scan_get(options, "dryRun"));
    if (!options.size || write->exchange->route.subresource)
        return write->own_dry_run || scan_next(&values);
    return scan_is_object(options) ? scan_next(&values) : span_contains(options, PROTOBUF_DRY_RUN);
}

static bool orphans(const struct preview_write *write)
{
    const struct route *route = &write->exchange->route;
    struct span options = delete_options(write);
    return span_contains(options, "Orphan") ||
           span_is(scan_get(options, "orphanDependents"), "true") ||
           same(route_get(route, "propagationPolicy"), "Orphan");
}

/* Deletes the write's object from the overlay. Returns true if that ends its resource's preview. */
static bool record_deletion(struct preview_write *write)
{
    struct span now = write_current(write);
    if (!now.data || write->own_dry_run)
        return false;
    AUTO_FREE char *before = xstrndup(now.data, now.size);
    struct overlay_entry *entry = write_entry(write);
    entry_before_change(entry, before);
    write->engine->has_changes = true;
    if (!entry->stored_deleted)
        entry->orphaned = orphans(write);
    free(take(&entry->problem));
    overlay_delete(&write->engine->overlay, entry, span_of(before));
    note_activity(write->engine, "deleted %s %s", entry->resource, entry->key);
    /* No pod will replace this one, so all that the operator did next would be guesswork. It must
     * not see the pod go either, or it might start a failover through a port that is open. */
    bool ends = same(write->resource, "pods") && entry->stored && write->owner &&
                !pod_has_ended(span_of(before));
    if (ends)
        write->owner->ended = entry->withheld = true;
    else
        publish_change(write->engine, entry, span_of(before));
    return ends;
}

static void answer(struct preview_write *write, bool ended)
{
    if (ended)
        exchange_refuse(write->exchange, 403, "the preview of a resource ends at a pod's deletion");
    else
        exchange_reply(write->exchange, write->exchange->route.subresource ? 201 : 200,
                       span_of(DELETED));
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    write->exchange->call = NULL;
    /* A disruption budget only delays an eviction. */
    bool delayed = reply->status == 429 && write->exchange->route.subresource;
    if (kube_ok(reply) || delayed)
        answer(write, record_deletion(write));
    else
        write_failed(write, reply);
}

void run_delete(struct preview_write *write)
{
    struct span current = write_current(write);
    AUTO_FREE char *uid = scan_dup(scan_path(delete_options(write), "preconditions.uid"));
    write->own_dry_run = is_own_dry_run(write);
    if (!current.data)
        reply_not_found(write->exchange, write->name);
    else if (uid && !scan_equals(scan_path(current, "metadata.uid"), uid))
        write_conflicts(write, "Conflict", "has another UID than the precondition");
    else if (overlay_is_created(write_find_entry(write)) || !write->stored.size)
        answer(write, record_deletion(write));
    else
        send_dry_run(write, &(struct dry_run){ write->exchange->method, .done = on_reply });
}

static bool delete_item(struct preview_write *write, struct span object)
{
    struct meta meta;
    bool shared;
    meta_read(object, &meta);
    text_copy(write->name, sizeof write->name, meta.name);
    write->owner =
        previewed_resources_owner(&write->engine->resources, write->resource, &meta, &shared);
    if (write->owner)
        write->owner->written = true;
    return route_selects(&write->exchange->route, write_current(write)) && record_deletion(write);
}

static void on_listed(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    struct engine *engine = write->engine;
    const struct route *route = &write->exchange->route;
    bool ended = false;
    write->exchange->call = NULL;
    if (!kube_ok(reply)) {
        note_failed_read(engine, route, reply);
        reply_failure(write->exchange, reply);
        return;
    }
    for (struct scan it = scan_array(scan_get(reply->body, "items")); scan_next(&it);) {
        AUTO_BUF struct buf typed = { 0 }, with_kind = { 0 };
        AUTO_FREE char *list_kind = scan_dup(scan_get(reply->body, "kind"));
        AUTO_FREE char *kind =
            format("\"%.*s\"", (int)strlen(or_empty(list_kind)) - (int)strlen("List"),
                   or_empty(list_kind));
        buf_add_json_with(&with_kind, it.value, "kind", span_of(kind));
        buf_add_json_with(&typed, buf_span(&with_kind), "apiVersion",
                          scan_get(reply->body, "apiVersion"));
        buf_free(&write->stored);
        present_object(engine, &write->stored, route, buf_span(&typed), true);
        ended |= delete_item(write, buf_span(&write->stored));
    }
    buf_free(&write->stored);
    VEC_FOREACH (const struct overlay_entry *, entry, &engine->overlay.entries)
        if (same(entry->resource, write->resource) && overlay_is_created(entry) &&
            same(entry->namespace, route_namespace(route)))
            ended |= delete_item(write, span_of(entry->current));
    answer(write, ended);
}

/* A deletecollection is never sent. Its objects are listed, and deleted from the overlay. */
void run_delete_collection(struct preview_write *write)
{
    static const struct kube_handler handler = { .done = on_listed };
    AUTO_FREE char *path = route_list_path(&write->exchange->route);
    write->own_dry_run = is_own_dry_run(write);
    exchange_get(write->exchange, path, &handler, write);
}
