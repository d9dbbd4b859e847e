#include "base/text.h"
#include "preview/engine/write.h"
#include "preview/model/policy.h"
#include "preview/model/verdict.h"

static void on_request(struct exchange *exchange, void *arg)
{
    struct engine *engine = arg;
    const char *refusal = NULL;
    if (same(exchange->client->url, ACTIVITY_PATH)) {
        struct span body = exchange->client->body;
        engine_sample(engine,
                      &(struct activity_sample){ scan_integer(scan_get(body, "cpu"), 0),
                                                 scan_integer(scan_get(body, "blocked"), 0) });
        exchange_reply(exchange, 200, span_of("{}"));
        return;
    }
    switch (preview_handling(exchange->method, &exchange->route, exchange->upgrade,
                             json_object_get(engine->settings, "localApis"), &refusal)) {
    case PREVIEW_FORWARD:
        serve_forwarded(engine, exchange);
        break;
    case PREVIEW_GET:
        serve_get(engine, exchange);
        break;
    case PREVIEW_LIST:
        serve_list(engine, exchange);
        break;
    case PREVIEW_DRY_RUN:
    case PREVIEW_REFUSE:
        serve_write(engine, exchange, refusal);
        break;
    }
}

static void on_connected(void *arg UNUSED)
{
}

/* Shows the operator the configuration in its manifest, in place of the running version's. */
static void add_manifest_objects(struct engine *engine)
{
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(engine->settings, "objects"), index, item) {
        const json_t *object = json_object_get(item, "object");
        const char *resource = json_text_at(item, "resource");
        struct overlay_entry *entry =
            overlay_ensure(&engine->overlay, resource, json_string_at(object, "metadata.namespace"),
                           json_text_at(object, "metadata.name"));
        AUTO_FREE char *text = json_text(object);
        AUTO_BUF struct buf shown = { 0 };
        /* Only ConfigMaps and Secrets need a change, and for those the plural is the resource. */
        present_object(engine, &shown, &(struct route){ .group = "", .plural = resource },
                       span_of(text), false);
        entry->from_manifest = true;
        overlay_set(&engine->overlay, entry, buf_span(&shown));
    }
}

struct engine *engine_start(struct kube *kube, const struct discovery *discovery, json_t *settings,
                            const struct proxy_options *proxy, struct error *err)
{
    struct engine *engine = NEW(struct engine);
    engine->kube = kube;
    engine->discovery = discovery;
    engine->settings = json_incref(settings);
    engine->seen_requests = json_object();
    if (profile_read(json_object_get(settings, "profile"), &engine->profile, err) == 0 &&
        keys_init(&engine->keys, json_string_at(settings, "keyPrefix"), err) == 0) {
        previewed_resources_init(&engine->resources, &engine->profile);
        for (size_t i = 0; i < engine->profile.kind_count; i++)
            engine->resources.served[i] = profile_served_kind(discovery, &engine->profile.kinds[i]);
        add_manifest_objects(engine);
        engine->server = server_start(
            kube, proxy, &(struct server_handler){ on_request, on_connected, engine }, err);
    }
    if (!engine->server)
        engine_stop(take(&engine));
    return engine;
}

void engine_stop(struct engine *engine)
{
    if (!engine)
        return;
    server_stop(engine->server);
    previewed_resources_free(&engine->resources);
    overlay_free(&engine->overlay);
    profile_free(&engine->profile);
    vec_free(&engine->watches);
    vec_free_all(&engine->notes);
    json_decref(engine->seen_requests);
    json_decref(engine->settings);
    free(engine->problem);
    free(engine->last_activity);
    free(engine->failure);
    free(engine);
}

const struct server *engine_server(const struct engine *engine)
{
    return engine->server;
}

json_t *engine_result(const struct engine *engine)
{
    const char *problem = engine->failure ? "the preview did not finish" : engine->problem;
    json_t *result = preview_result(&engine->resources, &engine->overlay, problem);
    json_t *notes = json_ensure_array(result, "notes");
    VEC_FOREACH (const char *, note, &engine->notes)
        json_array_append_new(notes, json_printable(note));
    if (engine->failure)
        json_object_set_new(result, "failure", json_printable(engine->failure));
    return result;
}
