/* Serves a GET of one object, from the overlay or from the API server. */
#include "base/text.h"
#include "preview/engine/state.h"

struct get {
    struct engine *engine;
    bool is_new;
};

bool is_election_lease(const struct engine *engine, const char *resource, struct span object)
{
    struct meta meta;
    bool shared;
    return same(resource, "leases.coordination.k8s.io") && meta_read(object, &meta) &&
           !previewed_resources_owner(&engine->resources, resource, &meta, &shared);
}

static bool answer_from_overlay(struct engine *engine, struct exchange *exchange)
{
    const struct route *route = &exchange->route;
    AUTO_FREE char *resource = route_kind_name(route);
    const struct overlay_entry *entry =
        overlay_find(&engine->overlay, resource, route_namespace(route), route->name);
    if (overlay_overrides(entry) && !entry->deleted)
        reply_object(exchange, 200, span_of(entry->current));
    else if (overlay_overrides(entry) || new_kind_of(engine, route))
        reply_not_found(exchange, route->name);
    else
        return false;
    return true;
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    struct engine *engine = ((struct get *)exchange->work)->engine;
    const struct route *route = &exchange->route;
    AUTO_FREE char *resource = route_kind_name(route);
    exchange->call = NULL;
    if (answer_from_overlay(engine, exchange))
        return;
    if (!kube_ok(reply)) {
        note_failed_read(engine, route, reply);
        reply_failure(exchange, reply);
    } else if (is_election_lease(engine, resource, reply->body)) {
        /* The operator then creates the Lease in the overlay, and leads at once. */
        struct overlay_entry *entry =
            overlay_ensure(&engine->overlay, resource, route->namespace, route->name);
        entry->stored = entry->looked_up = entry->unreported = true;
        overlay_delete(&engine->overlay, entry, span_trim(reply->body));
        reply_not_found(exchange, route->name);
    } else {
        AUTO_BUF struct buf shown = { 0 };
        present_object(engine, &shown, route, reply->body, true);
        reply_object(exchange, 200, buf_span(&shown));
    }
}

static void on_ended(struct exchange *exchange)
{
    struct get *get = exchange->work;
    request_end(get->engine, get->is_new);
    free(get);
}

void serve_get(struct engine *engine, struct exchange *exchange)
{
    static const struct kube_handler handler = { .done = on_reply };
    struct get *get = NEW(struct get);
    *get = (struct get){ engine, request_begin(engine, exchange) };
    exchange->work = get;
    exchange->hooks.ended = on_ended;
    AUTO_FREE char *path = route_path(&exchange->route);
    if (!answer_from_overlay(engine, exchange))
        exchange_get(exchange, path, &handler, exchange);
}
