#include "base/text.h"
#include "kube/object/status.h"
#include "preview/engine/write.h"
#include "preview/model/policy.h"

#define DRY_RUN_OPTIONS "{\"dryRun\":[\"All\"]}"

/* The URL is built here, with only known parameters, so nothing that the operator sends can turn
 * the dry run off. The API server ignores the query of a delete that has a body, so such a body is
 * never the operator's. */
void send_dry_run(struct preview_write *write, const struct dry_run *dry_run)
{
    struct exchange *exchange = write->exchange;
    const struct route *route = &exchange->route;
    struct kind kind = { route->group, route->version, route->plural, .namespaced = true };
    AUTO_FREE char *base =
        dry_run->to_collection ? kind_path(&kind, route_namespace(route), NULL) : route_path(route);
    AUTO_BUF struct buf path = { 0 }, options = { 0 };
    buf_printf(&path, "%s?dryRun=All", base);
    if (same(dry_run->method, "DELETE")) {
        buf_add_text(&options, DRY_RUN_OPTIONS);
    } else if (same(route->subresource, "eviction")) {
        buf_add_text(&options, "{\"apiVersion\":\"policy/v1\",\"kind\":\"Eviction\","
                               "\"deleteOptions\":" DRY_RUN_OPTIONS ",\"metadata\":{\"name\":");
        buf_add_json_string(&options, span_of(route->name));
        buf_add_text(&options, "}}");
    } else {
        buf_add_query(&path, "fieldManager", route_get(route, "fieldManager"));
        buf_add_query(&path, "fieldValidation", route_get(route, "fieldValidation"));
        buf_add_query(&path, "force", write->sent == SENT_AS_IS ? route_get(route, "force") : NULL);
    }
    AUTO_STRINGS struct vec headers = { 0 };
    const char *agent = kube_header(&exchange->client->headers, "User-Agent");
    exchange_impersonation(exchange, &headers);
    /* The API server derives the default field manager from this header. */
    if (agent && !strpbrk(agent, "\r\n"))
        vec_push(&headers, format("User-Agent: %s", agent));
    struct kube_request request = { .method = dry_run->method,
                                    .path = buf_text(&path),
                                    .content_type = options.size ? NULL : dry_run->content_type,
                                    .body = options.size ? buf_span(&options) : dry_run->body,
                                    .headers = &headers };
    exchange->call = kube_fetch(exchange->kube, &request, dry_run->done, write);
}

struct overlay_entry *write_find_entry(const struct preview_write *write)
{
    if (!*write->name)
        return NULL;
    return overlay_find(&write->engine->overlay, write->resource,
                        route_namespace(&write->exchange->route), write->name);
}

struct overlay_entry *write_entry(const struct preview_write *write)
{
    struct overlay_entry *entry =
        overlay_ensure(&write->engine->overlay, write->resource,
                       route_namespace(&write->exchange->route), write->name);
    if (!entry->looked_up)
        entry->stored = write->stored.size > 0;
    entry->looked_up = true;
    struct meta stored;
    if (meta_read(buf_span(&write->stored), &stored))
        entry->stored_version = stored.version;
    if (!entry->owner)
        entry->owner = write->owner;
    return entry;
}

struct span write_current(const struct preview_write *write)
{
    const struct overlay_entry *entry = write_find_entry(write);
    if (overlay_overrides(entry))
        return span_of(entry->deleted ? NULL : entry->current);
    return span_of(write->stored.size ? write->stored.data : NULL);
}

void write_note_problem(struct preview_write *write, char *problem)
{
    note_problem(write->owner ? &write->owner->problem : &write->engine->problem, problem);
}

void write_conflicts(struct preview_write *write, const char *reason, const char *why)
{
    AUTO_FREE char *message = format("%s \"%s\" %s", write->resource, write->name, why);
    AUTO_FREE char *body = status_text_with_reason(409, reason, message);
    exchange_reply(write->exchange, 409, span_of(body));
}

void write_failed(struct preview_write *write, const struct kube_reply *reply)
{
    struct exchange *exchange = write->exchange;
    struct error err;
    kube_explain(reply, &err);
    if (reply->status == 429) {
        note_activity(write->engine, "was throttled by the API server");
    } else if (reply->status == 409 && exchange->action == ACTION_CREATE) {
        /* The name is taken, which is the true answer. */
    } else if (!write->own_dry_run) {
        /* A create with generateName has no name yet, so its failure is kept under its resource's.
         */
        if (!*write->name) {
            AUTO_FREE char *name = format("%s (generated)", write->owner ? write->owner->name : "");
            text_copy(write->name, sizeof write->name, name + (*name == ' '));
        }
        struct overlay_entry *entry = write_entry(write);
        /* The schema that refused the write may not be the one that the new version installs. */
        bool old_schema = json_array_has(json_object_get(write->engine->settings, "changedCrds"),
                                         write->resource);
        entry->rejected = !old_schema && refusal_is_conclusive(reply->status, err.message);
        entry->stored_version = 0;
        entry->problem_may_pass =
            reply->status == 404 || reply->status == 409 || reply->status >= 500 || !reply->status;
        entry->problem_in_status = same(exchange->route.subresource, "status");
        /* The API server's message may quote a value. */
        if (same(write->resource, "secrets"))
            error_set(&err, "HTTP status %d", reply->status);
        free(entry->problem);
        entry->problem = format("%s %s %s: %s",
                                entry->rejected ? "the API server refuses the write to"
                                                : "the preview could not try the write to",
                                write->resource, write->name, err.message);
    }
    reply_failure(exchange, reply);
}
