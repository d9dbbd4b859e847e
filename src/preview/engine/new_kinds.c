/* Adds the manifest's CRDs that are not installed to discovery. Most operators exit at start if one
 * of their kinds is missing. Such a kind is served as empty. */
#include "base/text.h"
#include "preview/engine/state.h"

const json_t *new_kind_of(const struct engine *engine, const struct route *route)
{
    size_t index;
    json_t *kind;
    json_array_foreach (json_object_get(engine->settings, "newKinds"), index, kind)
        if (route_is(route, json_text_at(kind, "group"), json_text_at(kind, "plural")) &&
            same(route->version, json_string_at(kind, "version")))
            return kind;
    return NULL;
}

static json_t *find_by(const json_t *list, const char *key, const char *value)
{
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (same(json_string_at(entry, key), value))
            return entry;
    return NULL;
}

static void add_to_group(json_t *group, const json_t *kind)
{
    const char *name = json_text_at(kind, "group"), *version = json_text_at(kind, "version");
    json_auto_t *entry = json_build("{s:o,s:s}", "groupVersion",
                                    json_sprintf("%s/%s", name, version), "version", version);
    if (!find_by(json_object_get(group, "versions"), "version", version))
        json_array_append(json_ensure_array(group, "versions"), entry);
    json_object_update_missing_new(
        group, json_build("{s:s,s:O}", "name", name, "preferredVersion", entry));
}

static void add_to_groups(json_t *document, const json_t *kind)
{
    json_t *groups = json_ensure_array(document, "groups");
    json_t *group = find_by(groups, "name", json_text_at(kind, "group"));
    if (!group)
        json_array_append_new(groups, group = json_object());
    add_to_group(group, kind);
}

static void add_to_resources(json_t *document, const json_t *kind)
{
    json_object_set_new(
        document, "groupVersion",
        json_sprintf("%s/%s", json_text_at(kind, "group"), json_text_at(kind, "version")));
    json_array_append_new(
        json_ensure_array(document, "resources"),
        json_build("{s:s,s:s,s:s,s:O,s:[s,s,s]}", "name", json_text_at(kind, "plural"),
                   "singularName", "", "kind", json_text_at(kind, "kind"), "namespaced",
                   json_object_get(kind, "namespaced"), "verbs", "get", "list", "watch"));
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    const struct engine *engine = exchange->work;
    const struct vec *segments = &exchange->route.segments;
    exchange->call = NULL;
    json_auto_t *document = kube_ok(reply)
                                ? json_parse(reply->body)
                                : json_build("{s:s,s:s}", "apiVersion", "v1", "kind",
                                             segments->count == 2 ? "APIGroup" : "APIResourceList");
    bool added = false;
    size_t index;
    json_t *kind;
    json_array_foreach (json_object_get(engine->settings, "newKinds"), index, kind) {
        if (!same(segments->items[0], "apis") || (!kube_ok(reply) && reply->status != 404) ||
            (segments->count > 1 && !same(segments->items[1], json_text_at(kind, "group"))) ||
            (segments->count > 2 && !same(segments->items[2], json_text_at(kind, "version"))))
            continue;
        added = true;
        if (segments->count == 1)
            add_to_groups(document, kind);
        else if (segments->count == 2)
            add_to_group(document, kind);
        else
            add_to_resources(document, kind);
    }
    AUTO_FREE char *text = document && (added || kube_ok(reply)) ? json_text(document) : NULL;
    if (text)
        exchange_reply(exchange, 200, span_of(text));
    else
        reply_failure(exchange, reply);
}

bool serve_discovery(struct engine *engine, struct exchange *exchange)
{
    static const struct kube_handler handler = { .done = on_reply };
    const struct route *route = &exchange->route;
    if (route->plural || !json_array_size(json_object_get(engine->settings, "newKinds")) ||
        (!same(route->segments.items[0], "apis") && !same(route->segments.items[0], "api")))
        return false;
    /* Plain JSON is requested, so clients fall back from aggregated discovery to the plain form. */
    AUTO_FREE char *path = route_path(route);
    exchange->work = engine;
    exchange_get(exchange, path, &handler, exchange);
    return true;
}
