/* How objects and failures are shown to the previewed operator. */
#include "base/text.h"
#include "kube/object/field.h"
#include "kube/object/status.h"
#include "preview/engine/state.h"
#include "preview/model/defaults.h"
#include "preview/model/verdict.h"

#define READ_TIMEOUT (5 * MINUTE)

const char *route_namespace(const struct route *route)
{
    return route_is(route, "", "namespaces") ? NULL : route->namespace;
}

/* The profile's settings are given to the operator as variables. Many operators let their ConfigMap
 * override a variable, so the same keys are removed from the configuration. */
static void remove_settings(struct engine *engine, json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_at(engine->profile.document, "preview.settings"), name, value) {
        json_t *data = json_object_get(object, "data");
        if (!json_object_get(data, name))
            continue;
        AUTO_FREE char *note = setting_note(name, json_string_value(value));
        strings_add(&engine->notes, note);
        json_object_del(data, name);
    }
}

/* Any ConfigMap or Secret counts, because a flag can give the configuration another name. */
static bool has_setting(const struct engine *engine, const char *resource, struct span object)
{
    const char *name;
    json_t *value;
    if (!same(resource, "configmaps") && !same(resource, "secrets"))
        return false;
    json_object_foreach (json_at(engine->profile.document, "preview.settings"), name, value)
        if (scan_get(scan_get(object, "data"), name).data)
            return true;
    return false;
}

void present_object(struct engine *engine, struct buf *out, const struct route *route,
                    struct span object, bool is_stored)
{
    AUTO_FREE char *resource = route_kind_name(route), *edited = NULL;
    const json_t *defaults = json_object_get(
        json_object_get(json_object_get(engine->settings, "defaults"), resource), route->version);
    /* A reply ends with a newline, which must not get into a watch event. */
    object = span_trim(object);
    bool configuration = has_setting(engine, resource, object);
    json_auto_t *tree = defaults || configuration ? json_parse(object) : NULL;
    if (tree) {
        apply_defaults(defaults, tree);
        if (configuration)
            remove_settings(engine, tree);
        object = span_of(edited = json_text(tree));
    }
    const struct profile_kind *kind = profile_kind(&engine->profile, resource);
    if (!kind) {
        buf_add_span(out, object);
        return;
    }
    AUTO_BUF struct buf plain = { 0 };
    buf_add_without_keys(&plain, &engine->keys, object);
    if (is_stored)
        previewed_resources_note(&engine->resources, kind, buf_span(&plain));
    if (preview_pauses(&engine->profile, kind, object))
        buf_add_with_field(out, buf_span(&plain), span_of(kind->pause_path),
                           span_of(kind->pause_value));
    else
        buf_add_span(out, buf_span(&plain));
}

bool wants_metadata(const struct exchange *exchange)
{
    return strstr(or_empty(kube_header(&exchange->client->headers, "Accept")),
                  "as=PartialObjectMetadata");
}

void buf_add_metadata_only(struct buf *out, struct span object)
{
    buf_printf(out,
               "{\"apiVersion\":\"meta.k8s.io/v1\",\"kind\":\"PartialObjectMetadata\","
               "\"metadata\":%.*s}",
               SPAN_ARG(scan_get(object, "metadata")));
}

void reply_object(struct exchange *exchange, int status, struct span object)
{
    AUTO_BUF struct buf text = { 0 };
    if (wants_metadata(exchange))
        buf_add_metadata_only(&text, object);
    exchange_reply(exchange, status, text.size ? buf_span(&text) : object);
}

void reply_not_found(struct exchange *exchange, const char *name)
{
    AUTO_FREE char *resource = route_kind_name(&exchange->route);
    AUTO_FREE char *message = format("%s \"%s\" not found", resource, name);
    AUTO_FREE char *body = status_text(404, message);
    exchange_reply(exchange, 404, span_of(body));
}

void reply_failure(struct exchange *exchange, const struct kube_reply *reply)
{
    if (!reply->status)
        exchange_refuse(exchange, 503, "%s", reply->failure);
    else if (reply->status == 429)
        exchange_ask_retry(exchange, 429, kube_retry_after(reply), "the API server is busy");
    else
        exchange_reply(exchange, reply->status, reply->body);
}

void note_failed_read(struct engine *engine, const struct route *route,
                      const struct kube_reply *reply)
{
    if (reply->status == 429)
        note_activity(engine, "was throttled by the API server");
    if (reply->status == 404 || reply->status == 429)
        return;
    struct error err;
    AUTO_FREE char *target = route_describe(route);
    kube_explain(reply, &err);
    note_problem(&engine->problem,
                 format("the operator could not read %s: %s", target, err.message));
}

void exchange_get(struct exchange *exchange, const char *path, const struct kube_handler *handler,
                  void *arg)
{
    AUTO_STRINGS struct vec headers = { 0 };
    exchange_impersonation(exchange, &headers);
    struct kube_request request = { .path = path, .headers = &headers, .timeout_ms = READ_TIMEOUT };
    exchange->call = kube_send(exchange->kube, &request, handler, arg);
}
