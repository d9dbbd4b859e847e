/* Serves lists and watches. A list is streamed from the API server, with the overlay applied. A
 * watch delivers only the overlay's changes, so that the running version's work during the preview
 * does not keep the previewed operator busy. */
#include <inttypes.h>

#include "base/loop.h"
#include "base/text.h"
#include "kube/object/selector.h"
#include "preview/engine/state.h"

/* A watch whose client is this far behind is closed. */
#define MAX_WATCH_BACKLOG (16 * MIB)

struct collection_read {
    struct engine *engine;
    struct exchange *exchange;
    char *resource, *api_version;
    const char *kind;
    bool is_new, metadata_only;
    int64_t version;  /* the overlay's version that the list has, or that the watch starts from */
    json_t *replaced; /* the keys of the listed objects that the overlay overrides */
    struct timer *expiry;
};

bool route_selects(const struct route *route, struct span object)
{
    struct meta meta;
    return meta_read(object, &meta) &&
           (!route_namespace(route) || same(route->namespace, meta.namespace)) &&
           (!route->name || same(route->name, meta.name)) &&
           labels_match(route_get(route, "labelSelector"), meta.labels) &&
           fields_match(route_get(route, "fieldSelector"), meta.namespace, meta.name);
}

char *route_list_path(const struct route *route)
{
    struct kind kind = { route->group, route->version, route->plural, .namespaced = true };
    AUTO_FREE char *collection = kind_path(&kind, route_namespace(route), NULL);
    AUTO_FREE char *by_name = route->name ? format("metadata.name=%s", route->name) : NULL;
    struct buf path = { 0 };
    buf_add_text(&path, collection);
    buf_add_query(&path, "labelSelector", route_get(route, "labelSelector"));
    buf_add_query(&path, "fieldSelector", by_name ? by_name : route_get(route, "fieldSelector"));
    return buf_take(&path);
}

static void add_type(struct buf *out, const struct collection_read *read, const char *suffix)
{
    buf_printf(out, "{\"apiVersion\":\"%s\",\"kind\":\"%s%s\",",
               read->metadata_only ? "meta.k8s.io/v1" : read->api_version,
               read->metadata_only ? "PartialObjectMetadata" : read->kind, suffix);
}

/* Appends an object as an item of the list, or as a watch event of that type. */
static void add_item(struct buf *out, struct collection_read *read, const char *type,
                     struct span object)
{
    struct exchange *exchange = read->exchange;
    struct span api_version = scan_get(object, "apiVersion");
    if (api_version.data && !scan_equals(api_version, read->api_version))
        note_problem(&read->engine->problem,
                     format("the operator uses %s at two API versions, between which a preview "
                            "cannot convert",
                            read->resource));
    if (exchange->route.watch)
        buf_printf(out, "{\"type\":\"%s\",\"object\":", type);
    else if (exchange->after_item)
        buf_add_char(out, ',');
    exchange->after_item = true;
    if (read->metadata_only) {
        buf_add_metadata_only(out, object);
    } else if (api_version.data) {
        buf_add_span(out, object);
    } else {
        /* The API server leaves the type out of the items of a built-in kind's list. */
        add_type(out, read, "");
        buf_add_span(out, (struct span){ object.data + 1, object.size - 1 });
    }
    buf_add_text(out, exchange->route.watch ? "}\n" : "");
}

static void add_stored_item(struct buf *out, struct collection_read *read, struct span object)
{
    struct meta meta;
    AUTO_BUF struct buf shown = { 0 };
    if (!meta_read(object, &meta))
        return;
    present_object(read->engine, &shown, &read->exchange->route, object, true);
    const struct overlay_entry *entry =
        overlay_find(&read->engine->overlay, read->resource, meta.namespace, meta.name);
    if (!overlay_overrides(entry)) {
        add_item(out, read, "ADDED", buf_span(&shown));
        return;
    }
    json_object_set_new_nocheck(read->replaced, entry->key, json_null());
    if (!entry->deleted && route_selects(&read->exchange->route, span_of(entry->current)))
        add_item(out, read, "ADDED", span_of(entry->current));
}

/* Adds the selected objects that the API server's list could not have. */
static void add_overlay_items(struct buf *out, struct collection_read *read)
{
    const struct route *route = &read->exchange->route;
    const struct map *entries = overlay_of_kind(&read->engine->overlay, read->resource);
    if (!entries)
        return;
    MAP_FOREACH (const struct overlay_entry *, entry, entries) {
        /* Only the API server can evaluate every field selector, and it has left this one out. */
        bool left_out = !overlay_is_created(entry) && route_get(route, "fieldSelector");
        if (overlay_overrides(entry) && !entry->deleted && !left_out &&
            !json_object_get(read->replaced, entry->key) &&
            route_selects(route, span_of(entry->current)))
            add_item(out, read, "ADDED", span_of(entry->current));
    }
}

static void add_event(struct buf *out, struct collection_read *watch,
                      const struct overlay_entry *entry, bool was_selected)
{
    struct span object = span_of(entry->current);
    if (!entry->deleted && route_selects(&watch->exchange->route, object))
        add_item(out, watch, was_selected ? "MODIFIED" : "ADDED", object);
    else if (was_selected)
        add_item(out, watch, "DELETED", object);
}

void publish_change(struct engine *engine, const struct overlay_entry *entry, struct span before)
{
    for (size_t i = engine->watches.count; i-- > 0;) {
        struct collection_read *watch = engine->watches.items[i];
        struct exchange *exchange = watch->exchange;
        AUTO_BUF struct buf event = { 0 };
        if (same(watch->resource, entry->resource))
            add_event(&event, watch, entry, route_selects(&exchange->route, before));
        if (event.size && http_write(exchange->client, buf_span(&event)) > MAX_WATCH_BACKLOG)
            exchange_end(exchange);
    }
}

static void finish(void *arg)
{
    struct collection_read *read = arg;
    http_finish(take(&read->exchange->client));
    exchange_end(read->exchange);
}

static int compare_versions(const void *first, const void *second)
{
    int64_t a = (*(struct overlay_entry *const *)first)->version;
    int64_t b = (*(struct overlay_entry *const *)second)->version;
    return (a > b) - (a < b);
}

/* Sends the changes that the watch has missed, oldest first, and then follows the overlay. */
static void follow_overlay(struct collection_read *watch)
{
    struct engine *engine = watch->engine;
    const struct route *route = &watch->exchange->route;
    AUTO(vec_free) struct vec missed = { 0 };
    AUTO_BUF struct buf events = { 0 };
    VEC_FOREACH (struct overlay_entry *, entry, &engine->overlay.entries)
        if (overlay_overrides(entry) && entry->version > watch->version &&
            same(entry->resource, watch->resource))
            vec_push(&missed, entry);
    vec_sort(&missed, compare_versions);
    VEC_FOREACH (const struct overlay_entry *, entry, &missed)
        add_event(
            &events, watch, entry,
            entry->added_version <= watch->version &&
                route_selects(route, span_of(entry->original ? entry->original : entry->current)));
    http_write(watch->exchange->client, buf_span(&events));
    vec_push(&engine->watches, watch);
    request_end(engine, watch->is_new);
    watch->is_new = false;

    int64_t seconds;
    if (parse_integer(span_of(route_get(route, "timeoutSeconds")), &seconds) && seconds > 0) {
        watch->expiry = timer_new(kube_loop(engine->kube), finish, watch);
        timer_after(watch->expiry, MIN(seconds, 24 * HOUR / SECOND) * SECOND);
    }
}

static void begin_reply(struct collection_read *read)
{
    struct exchange *exchange = read->exchange;
    AUTO_STRINGS struct vec headers = { 0 };
    AUTO_BUF struct buf head = { 0 };
    strings_add(&headers, "Content-Type: " TYPE_JSON);
    http_begin(exchange->client, 200, &headers);
    exchange->streaming = true;
    if (exchange->route.watch)
        return;
    add_type(&head, read, "List");
    buf_printf(&head, "\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"},\"items\":[",
               read->version);
    http_write(exchange->client, buf_span(&head));
}

static void end_list(struct collection_read *read)
{
    struct engine *engine = read->engine;
    const struct route *route = &read->exchange->route;
    const struct profile_kind *kind = profile_kind(&engine->profile, read->resource);
    AUTO_BUF struct buf tail = { 0 };
    if (kind)
        engine->resources.kinds[kind - engine->profile.kinds].listed = true;
    add_overlay_items(&tail, read);
    if (!route->watch) {
        buf_add_text(&tail, "]}");
    } else if (route_flag(route, "sendInitialEvents")) {
        buf_add_text(&tail, "{\"type\":\"BOOKMARK\",\"object\":");
        add_type(&tail, read, "");
        buf_printf(&tail,
                   "\"metadata\":{\"resourceVersion\":\"%" PRId64
                   "\",\"annotations\":{\"k8s.io/initial-events-end\":\"true\"}}}}\n",
                   read->version);
    }
    http_write(read->exchange->client, buf_span(&tail));
    if (route->watch)
        follow_overlay(read);
    else
        finish(read);
}

static bool on_head(const struct kube_reply *reply, void *arg)
{
    if (reply->status == 200)
        begin_reply(arg);
    return reply->status == 200;
}

static void on_data(struct span piece, void *arg)
{
    struct collection_read *read = arg;
    struct exchange *exchange = read->exchange;
    AUTO_BUF struct buf out = { 0 };
    enum split_result result;
    for (struct span item; (result = splitter_next(&exchange->splitter, &piece, &item));)
        if (result == SPLIT_ITEM)
            add_stored_item(&out, read, item);
        else if (result == SPLIT_TOO_BIG)
            note_problem(&read->engine->problem,
                         format("one of the %s is larger than 16 MiB", read->resource));
    if (http_write(exchange->client, buf_span(&out)) > HTTP_BACKLOG)
        kube_pause(exchange->call, true);
}

static void on_done(const struct kube_reply *reply, void *arg)
{
    struct collection_read *read = arg;
    struct exchange *exchange = read->exchange;
    exchange->call = NULL;
    if (kube_ok(reply)) {
        end_list(read);
        return;
    }
    note_failed_read(read->engine, &exchange->route, reply);
    if (exchange->streaming)
        exchange_end(exchange);
    else
        reply_failure(exchange, reply);
}

static void on_ended(struct exchange *exchange)
{
    struct collection_read *read = exchange->work;
    request_end(read->engine, read->is_new);
    vec_remove(&read->engine->watches, read);
    timer_free(read->expiry);
    json_decref(read->replaced);
    free(read->resource);
    free(read->api_version);
    free(read);
}

/* Returns the name of the request's kind, such as "Pod", or NULL if it is not served. */
static const char *kind_of(const struct engine *engine, const struct route *route)
{
    AUTO_FREE char *name = format("%s.%s.%s", route->plural, route->version, route->group);
    const struct kind *kind = discovery_resolve(engine->discovery, name, &(struct error){ 0 });
    if (kind && route_is(route, kind->group, kind->plural) && same(kind->version, route->version))
        return kind->kind;
    return json_string_at(new_kind_of(engine, route), "kind");
}

void serve_list(struct engine *engine, struct exchange *exchange)
{
    static const struct kube_handler handler = { NULL, on_head, on_data, on_done };
    const struct route *route = &exchange->route;
    const char *kind = kind_of(engine, route);
    if (!kind) {
        AUTO_FREE char *resource = route_kind_name(route);
        if (json_array_has(json_object_get(engine->settings, "changedCrds"), resource))
            note_problem(&engine->problem, format("the operator reads %s at %s, which only its new "
                                                  "CRD serves",
                                                  resource, route->version));
        exchange_refuse(exchange, 404, "the server could not find the requested resource");
        return;
    }
    int64_t from = version_number(route_get(route, "resourceVersion"));
    bool needs_list = !route->watch || !from || route_flag(route, "sendInitialEvents");
    struct collection_read *read = NEW(struct collection_read);
    *read = (struct collection_read){
        .engine = engine,
        .exchange = exchange,
        .resource = route_kind_name(route),
        .api_version =
            kind_api_version(&(struct kind){ .group = route->group, .version = route->version }),
        .kind = kind,
        .is_new = request_begin(engine, exchange),
        .metadata_only = wants_metadata(exchange),
        .version = needs_list ? overlay_version(&engine->overlay) : from,
        .replaced = json_object(),
    };
    exchange->work = read;
    exchange->hooks.ended = on_ended;
    exchange->splitter = (struct splitter){ .shape = SPLIT_LIST, .limit = KUBE_MAX_OBJECT };
    if (!needs_list) {
        begin_reply(read);
        follow_overlay(read);
    } else if (new_kind_of(engine, route)) {
        begin_reply(read);
        end_list(read);
    } else {
        AUTO_FREE char *path = route_list_path(route);
        exchange_get(exchange, path, &handler, read);
    }
}
