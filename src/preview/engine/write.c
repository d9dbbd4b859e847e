#include "preview/engine/write.h"

#include "base/text.h"

/* The longest chain of owners that is followed, as in Pod, ReplicaSet, Deployment, resource. */
#define MAX_OWNER_LOOKUPS 4

static void refuse_ended(struct exchange *exchange)
{
    exchange_refuse(exchange, 403, "the preview of this resource has ended");
}

static void run(struct preview_write *write)
{
    struct exchange *exchange = write->exchange;
    if (write->owner && write->owner->ended) {
        refuse_ended(exchange);
        return;
    }
    if (write->owner)
        write->owner->written = true;
    if (write->refusal) {
        AUTO_FREE char *target = route_describe(&exchange->route);
        write_note_problem(write, format("the preview refused %s %s, because %s", exchange->method,
                                         target, write->refusal));
        exchange_refuse(exchange, 403, "a preview refuses this request, because %s",
                        write->refusal);
    } else if (exchange->action != ACTION_DELETE) {
        run_update(write);
    } else if (*write->name) {
        run_delete(write);
    } else {
        run_delete_collection(write);
    }
}

static struct span controller_of(const struct meta *meta)
{
    struct span found = { 0 };
    for (struct scan it = scan_array(meta->owners); scan_next(&it);)
        if (!found.data || span_is(scan_get(it.value, "controller"), "true"))
            found = it.value;
    return found;
}

static void on_owner(const struct kube_reply *reply, void *arg);

/* Finds the resource that an object belongs to, through the object's owners if need be, and then
 * runs the write. */
static void find_owner(struct preview_write *write, const char *resource, struct meta meta)
{
    static const struct kube_handler handler = { .done = on_owner };
    struct engine *engine = write->engine;
    const char *namespace = route_namespace(&write->exchange->route);
    for (bool shared;;) {
        if (!*meta.namespace)
            text_copy(meta.namespace, sizeof meta.namespace, or_empty(namespace));
        write->owner = previewed_resources_owner(&engine->resources, resource, &meta, &shared);
        struct span reference = controller_of(&meta);
        AUTO_FREE char *api_version = scan_dup(scan_get(reference, "apiVersion"));
        AUTO_FREE char *kind_text = scan_dup(scan_get(reference, "kind"));
        AUTO_FREE char *name = scan_dup(scan_get(reference, "name"));
        const struct kind *kind = api_version && kind_text && !is_empty(name)
                                      ? discovery_by_kind(engine->discovery, api_version, kind_text)
                                      : NULL;
        if (write->owner || shared || !kind || write->owner_lookups++ == MAX_OWNER_LOOKUPS)
            break;
        free(write->owner_resource);
        resource = write->owner_resource = kind_name(kind);
        const struct overlay_entry *entry =
            overlay_find(&engine->overlay, resource, kind->namespaced ? namespace : NULL, name);
        if (!overlay_overrides(entry)) {
            AUTO_FREE char *path = kind_path(kind, namespace, name);
            exchange_get(write->exchange, path, &handler, write);
            return;
        }
        meta_read(span_of(entry->current), &meta);
    }
    run(write);
}

static void on_owner(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    struct meta meta;
    write->exchange->call = NULL;
    if (kube_ok(reply) && meta_read(reply->body, &meta))
        find_owner(write, write->owner_resource, meta);
    else
        run(write);
}

static void attribute(struct preview_write *write)
{
    const struct overlay_entry *entry = write_find_entry(write);
    struct meta meta;
    bool shared;
    write->owner = entry ? entry->owner : NULL;
    if (write->owner) {
        run(write);
        return;
    }
    /* The body comes first if it has a tie, since the operator may be adopting the object. */
    struct meta sent = write->body.meta;
    text_copy(sent.namespace, sizeof sent.namespace,
              or_empty(route_namespace(&write->exchange->route)));
    if (!meta_read(write_current(write), &meta) ||
        previewed_resources_owner(&write->engine->resources, write->resource, &sent, &shared))
        meta = sent;
    find_owner(write, write->resource, meta);
}

static void on_stored(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    struct exchange *exchange = write->exchange;
    exchange->call = NULL;
    if (kube_ok(reply)) {
        present_object(write->engine, &write->stored, &exchange->route, reply->body, true);
    } else if (reply->status == 404 && write_find_entry(write)) {
        write_find_entry(write)->stored_version = 0;
    } else if (reply->status != 404 && !write->refusal && exchange->action != ACTION_CREATE) {
        note_failed_read(write->engine, &exchange->route, reply);
        reply_failure(exchange, reply);
        return;
    }
    attribute(write);
}

/* An Event is not a change, but it may say why the operator did or did not act. */
static void note_event(struct engine *engine, const json_t *event)
{
    const json_t *about = json_object_get(event, "regarding");
    about = about ? about : json_object_get(event, "involvedObject");
    const char *message = json_string_at(event, "note");
    message = message ? message : json_text_at(event, "message");
    const struct kind *kind = discovery_by_kind(
        engine->discovery, json_text_at(about, "apiVersion"), json_text_at(about, "kind"));
    AUTO_FREE char *resource = kind ? kind_name(kind) : NULL;
    struct meta meta = { 0 };
    bool shared;
    text_copy(meta.namespace, sizeof meta.namespace, json_text_at(about, "namespace"));
    text_copy(meta.name, sizeof meta.name, json_text_at(about, "name"));
    struct previewed_resource *owner =
        kind ? previewed_resources_owner(&engine->resources, resource, &meta, &shared) : NULL;
    const struct overlay_entry *child =
        kind ? overlay_find(&engine->overlay, resource, meta.namespace, meta.name) : NULL;
    if (!owner && child)
        owner = child->owner;
    if (owner && !same(json_string_at(event, "type"), "Warning"))
        set_string(&owner->last_event, message);
    else if (owner && !owner->ended)
        note_problem(&owner->problem, format("the operator warned: %s", message));
}

static void on_event(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    json_auto_t *event = json_parse(kube_ok(reply) ? reply->body : buf_span(&write->body.bytes));
    write->exchange->call = NULL;
    if (event)
        note_event(write->engine, event);
    else if (reply->status == 403)
        write_note_problem(write,
                           format("the operator may not create %s yet, so its warnings are lost",
                                  write->resource));
    reply_failure(write->exchange, reply);
}

static void on_ended(struct exchange *exchange)
{
    struct preview_write *write = exchange->work;
    request_end(write->engine, write->is_new);
    body_free(&write->body);
    buf_free(&write->stored);
    json_decref(write->wanted);
    free(write->resource);
    free(write->owner_resource);
    free(write);
}

/* Most writes are compared with the stored object, which takes a GET. */
static bool needs_stored_object(const struct preview_write *write,
                                const struct overlay_entry *entry)
{
    const struct exchange *exchange = write->exchange;
    if (!*write->name)
        return false;
    if (write->refusal)
        return true;
    /* The dry run of a create itself shows whether the name is taken. */
    if (exchange->action == ACTION_CREATE)
        return entry != NULL;
    /* A whole new status needs only the stored resourceVersion, which the overlay may remember. */
    return !same(exchange->method, "PUT") || !same(exchange->route.subresource, "status") ||
           !entry || !overlay_overrides(entry) || !entry->stored_version;
}

static void start(struct preview_write *write)
{
    static const struct kube_handler handler = { .done = on_stored };
    struct exchange *exchange = write->exchange;
    const struct route *route = &exchange->route;
    text_copy(write->name, sizeof write->name, route->name ? route->name : write->body.meta.name);
    const struct overlay_entry *entry = write_find_entry(write);
    if (entry && entry->owner && entry->owner->ended) {
        refuse_ended(exchange);
    } else if (!needs_stored_object(write, entry)) {
        attribute(write);
    } else {
        struct kind kind = { route->group, route->version, route->plural, .namespaced = true };
        AUTO_FREE char *path = kind_path(&kind, route_namespace(route), write->name);
        exchange_get(exchange, path, &handler, write);
    }
}

void serve_write(struct engine *engine, struct exchange *exchange, const char *refusal)
{
    const struct route *route = &exchange->route;
    const char *type = kube_header(&exchange->client->headers, "Content-Type");
    if (answers_test_resource(engine, exchange)) {
        exchange_refuse(exchange, 403, "this is a preview's test resource");
        return;
    }
    struct preview_write *write = NEW(struct preview_write);
    *write = (struct preview_write){ .engine = engine,
                                     .exchange = exchange,
                                     .refusal = refusal,
                                     .resource = route->plural ? route_kind_name(route) : NULL,
                                     .is_new = request_begin(engine, exchange),
                                     .own_dry_run = !is_empty(route_get(route, "dryRun")) };
    exchange->work = write;
    exchange->hooks.ended = on_ended;
    bool has_object = !refusal && exchange->action != ACTION_DELETE;
    struct error err;
    int status;
    if (!route->plural) {
        run(write);
    } else if (has_object &&
               body_read(type, exchange->client->body, &write->body, &status, &err) < 0) {
        write_note_problem(write, format("the preview cannot read a write to %s", write->resource));
        exchange_refuse(exchange, status, "%s", err.message);
    } else if (has_object &&
               (route_is(route, "", "events") || route_is(route, "events.k8s.io", "events"))) {
        send_dry_run(write, &(struct dry_run){ exchange->method, false, type,
                                               exchange->client->body, on_event });
    } else {
        start(write);
    }
}
