#include "sidecar/filters/lookup.h"

#include "base/clock.h"
#include "base/text.h"
#include "sidecar/store/informer.h"

#define MAX_PROBES 5 /* retries if the object changes between the GET and the dry run */

static void fetch(struct write_lookups *lookups, struct kube_request request,
                  void (*done)(const struct kube_reply *, void *))
{
    AUTO_STRINGS struct vec headers = { 0 };
    if (lookups->impersonating || request.method)
        exchange_impersonation(lookups->exchange, &headers);
    request.headers = &headers;
    request.timeout_ms = MAX(lookups->deadline - clock_now(), 1);
    lookups->call = kube_fetch(lookups->sidecar->kube, &request, done, lookups);
}

static void send_dry_run(struct write_lookups *lookups,
                         void (*done)(const struct kube_reply *, void *))
{
    const struct exchange *exchange = lookups->exchange;
    AUTO_FREE char *given = route_url(&exchange->route);
    AUTO_BUF struct buf url = { 0 };
    buf_add_text(&url, given);
    buf_add_query(&url, "dryRun", "All");
    fetch(lookups,
          (struct kube_request){
              .method = exchange->method,
              .path = buf_text(&url),
              .content_type = or_empty(kube_header(&exchange->client->headers, "Content-Type")),
              .body = exchange->client->body },
          done);
}

static void give_up(struct write_lookups *lookups, const struct kube_reply *reply)
{
    attribution_fail(&lookups->attribution, reply);
    lookups->retry_after_ms = kube_retry_after(reply);
    lookups->done(lookups->arg);
}

/* Handles a failed dry run. After a client error the real write would fail too, so the operator
 * gets the same reply. */
static void reject(struct write_lookups *lookups, const struct kube_reply *reply)
{
    if (reply->status < 400 || reply->status >= 500 || reply->status == 429) {
        give_up(lookups, reply);
        return;
    }
    lookups->rejected_status = reply->status;
    buf_add_span(&lookups->rejection, reply->body);
    lookups->done(lookups->arg);
}

/* True if a forbidden lookup should be repeated with the write's Impersonate-* headers. An operator
 * may have RBAC permission to impersonate, but none to read as itself. */
static bool should_impersonate(struct write_lookups *lookups, const struct kube_reply *reply)
{
    if (reply->status != 403 || lookups->impersonating)
        return false;
    AUTO_STRINGS struct vec headers = { 0 };
    exchange_impersonation(lookups->exchange, &headers);
    return lookups->impersonating = headers.count > 0;
}

static void send_lookup(struct write_lookups *lookups);

static void advance(struct write_lookups *lookups)
{
    lookups->attribution.now = clock_now();
    lookups->lookup = attribution_next(&lookups->attribution);
    lookups->impersonating = lookups->rediscovered = false;
    if (lookups->lookup.type == LOOKUP_NONE)
        lookups->done(lookups->arg);
    else
        send_lookup(lookups);
}

static void on_lookup(const struct kube_reply *reply, void *arg)
{
    struct write_lookups *lookups = arg;
    const struct lookup *lookup = &lookups->lookup;
    lookups->call = NULL;
    if (lookup->type == LOOKUP_DRY_RUN && !kube_ok(reply)) {
        reject(lookups, reply);
    } else if (should_impersonate(lookups, reply)) {
        send_lookup(lookups);
    } else if (lookup->type == LOOKUP_RESOURCE &&
               !informer_record_reply(lookups->sidecar->informer, lookup->resource,
                                      lookups->version_before, reply)) {
        give_up(lookups, reply);
    } else {
        if (lookup->type == LOOKUP_TARGET && !lookups->recalled_version)
            recent_writes_note_read(&lookups->sidecar->recent_writes, lookup->path, reply->body);
        attribution_feed(&lookups->attribution, reply, lookups->owner_kind);
        lookups->retry_after_ms = kube_retry_after(reply);
        advance(lookups);
    }
}

static void on_rediscovered(const struct error *failure, void *arg)
{
    struct write_lookups *lookups = arg;
    lookups->discovery = NULL;
    if (failure)
        give_up(lookups,
                &(struct kube_reply){ .failure = failure->message, .headers = &(struct vec){ 0 } });
    else
        send_lookup(lookups);
}

static void look_up_owner(struct write_lookups *lookups)
{
    struct discovery *discovery = lookups->sidecar->discovery;
    const struct lookup *lookup = &lookups->lookup;
    const char *api_version = json_string_at(lookup->reference, "apiVersion");
    const char *type = json_string_at(lookup->reference, "kind");
    const char *name = json_string_at(lookup->reference, "name");
    bool whole = !is_empty(api_version) && !is_empty(type) && !is_empty(name);
    const struct kind *kind = whole ? discovery_by_kind(discovery, api_version, type) : NULL;
    lookups->owner_kind = kind;
    if (whole && !kind && !lookups->rediscovered) {
        lookups->rediscovered = true;
        lookups->discovery = discovery_refresh(discovery, on_rediscovered, lookups);
    } else if (!kind || (kind->namespaced && is_empty(lookup->namespace))) {
        on_lookup(&(struct kube_reply){ .status = 404, .headers = &(struct vec){ 0 } }, lookups);
    } else {
        AUTO_FREE char *path = kind_path(kind, lookup->namespace, name);
        fetch(lookups, (struct kube_request){ .path = path, .accept = ACCEPT_METADATA }, on_lookup);
    }
}

/* Only the built-in APIs are known to heed a resourceVersion in an update. */
bool lookups_target_is_recallable(const struct write_lookups *lookups)
{
    const struct route *route = &lookups->exchange->route;
    return !lookups->kind && route->name && group_is_built_in(route->group) &&
           lookups->exchange->action == ACTION_UPDATE &&
           (!route->subresource || same(route->subresource, "status"));
}

/* Answers the lookup of the target from memory, if the API server will refuse the write unless the
 * target is still the same. An apply, or a PUT without a UID, would create a target that has gone.
 */
static bool recall_target(struct write_lookups *lookups)
{
    const struct body *body = &lookups->body;
    struct span known =
        lookups->may_recall && lookups_target_is_recallable(lookups)
            ? recent_writes_recall(&lookups->sidecar->recent_writes, lookups->lookup.path)
            : span_of(NULL);
    struct meta meta;
    if (!known.data || !meta_read(known, &meta) ||
        (body->meta.version && body->meta.version != meta.version))
        return false;
    bool is_put = body->form == BODY_JSON || body->form == BODY_PROTOBUF;
    if (is_put ? !body->meta.version || !same(body->meta.uid, meta.uid)
               : body->form != BODY_MERGE_PATCH)
        return false;
    lookups->recalled_version = meta.version;
    on_lookup(&(struct kube_reply){ .status = 200, .headers = &(struct vec){ 0 }, .body = known },
              lookups);
    return true;
}

static void send_lookup(struct write_lookups *lookups)
{
    const struct lookup *lookup = &lookups->lookup;
    if (lookup->type == LOOKUP_OWNER) {
        look_up_owner(lookups);
    } else if (lookup->type == LOOKUP_DRY_RUN) {
        send_dry_run(lookups, on_lookup);
    } else if (lookup->type == LOOKUP_TARGET) {
        if (recall_target(lookups))
            return;
        const char *accept = lookups->attribution.collection ? ACCEPT_METADATA_LIST
                             : lookups->whole_target         ? TYPE_JSON
                                                             : ACCEPT_METADATA;
        fetch(lookups, (struct kube_request){ .path = lookup->path, .accept = accept }, on_lookup);
    } else {
        const struct resource *resource = lookup->resource;
        AUTO_FREE char *path = kind_path(resource->kind->kind, resource->namespace, resource->name);
        lookups->version_before = resource->api.version;
        fetch(lookups,
              (struct kube_request){ .path = path, .accept = informer_accept(resource->kind) },
              on_lookup);
    }
}

int lookups_read_body(struct write_lookups *lookups, int *ret_status, struct error *err)
{
    const struct exchange *exchange = lookups->exchange;
    const struct route *route = &exchange->route;
    bool has_object = exchange->action == ACTION_CREATE
                          ? !route->subresource
                          : exchange->action == ACTION_UPDATE &&
                                (!route->subresource || exchange->client->body.size);
    if (!route->plural || !has_object)
        return 0;
    return body_read(kube_header(&exchange->client->headers, "Content-Type"),
                     exchange->client->body, &lookups->body, ret_status, err);
}

void lookups_attribute(struct write_lookups *lookups, bool live)
{
    const struct exchange *exchange = lookups->exchange;
    attribution_reset(&lookups->attribution);
    lookups->effect = EFFECT_UNKNOWN;
    lookups->recalled_version = 0;
    lookups->retry_after_ms = -1;
    lookups->attribution = (struct attribution){
        .store = &lookups->sidecar->store,
        .route = &exchange->route,
        .body = &lookups->body,
        .kind = lookups->kind,
        .collection = exchange->action == ACTION_DELETE && !exchange->route.name,
        .live = live,
    };
    advance(lookups);
}

static void assume_the_worst(struct write_lookups *lookups)
{
    lookups->no_dry_run = true;
    lookups->effect = body_may_scale_to_zero(&lookups->body, &lookups->exchange->route)
                          ? EFFECT_SCALE_TO_ZERO
                          : EFFECT_CHANGE;
    lookups->done(lookups->arg);
}

static void read_stored(struct write_lookups *lookups);

static void on_dry_run(const struct kube_reply *reply, void *arg)
{
    struct write_lookups *lookups = arg;
    struct meta stored, result;
    lookups->call = NULL;
    if (!kube_ok(reply)) {
        reject(lookups, reply);
        return;
    }
    meta_read(buf_span(&lookups->stored), &stored);
    meta_read(reply->body, &result);
    if (stored.version != result.version && ++lookups->probes < MAX_PROBES) {
        read_stored(lookups);
        return;
    }
    json_auto_t *references = json_array();
    lookups->probed_version = stored.version;
    lookups->effect = effect_of(buf_span(&lookups->stored), reply->body, references);
    lookups->removes_owner = effect_removes_owner(buf_span(&lookups->stored), reply->body);
    if (json_array_size(references) &&
        (lookups->kind || !attribution_retie(&lookups->attribution, references)))
        lookups->effect = EFFECT_CHANGE;
    lookups->done(lookups->arg);
}

static void on_stored(const struct kube_reply *reply, void *arg)
{
    struct write_lookups *lookups = arg;
    lookups->call = NULL;
    buf_free(&lookups->stored);
    buf_add_span(&lookups->stored, reply->body);
    if (kube_ok(reply))
        send_dry_run(lookups, on_dry_run);
    else if (should_impersonate(lookups, reply))
        read_stored(lookups);
    else if (reply->status == 403 || reply->status == 404 || reply->status == 405)
        assume_the_worst(lookups);
    else
        give_up(lookups, reply);
}

static void read_stored(struct write_lookups *lookups)
{
    const struct route *route = &lookups->exchange->route;
    AUTO_FREE char *path =
        same(route->subresource, "scale") ? route_path(route) : route_object_path(route);
    fetch(lookups, (struct kube_request){ .path = path }, on_stored);
}

/* Checks in discovery that a dry run is safe. Only a kind in the API server's standard storage has
 * a storageVersionHash, and only that storage is known to honour dryRun. An aggregated API may
 * ignore the parameter. */
static void on_api_resources(const struct kube_reply *reply, void *arg)
{
    struct write_lookups *lookups = arg;
    lookups->call = NULL;
    if (!kube_ok(reply)) {
        give_up(lookups, reply);
        return;
    }
    for (struct scan it = scan_array(scan_get(reply->body, "resources")); scan_next(&it);) {
        if (scan_equals(scan_get(it.value, "name"), lookups->exchange->route.plural) &&
            scan_get(it.value, "storageVersionHash").data) {
            read_stored(lookups);
            return;
        }
    }
    assume_the_worst(lookups);
}

void lookups_probe(struct write_lookups *lookups)
{
    const struct route *route = &lookups->exchange->route;
    const char *sub = route->subresource;
    lookups->probes = 0;
    if (lookups->body.form == BODY_OPAQUE || !route->name ||
        (sub && !same(sub, "status") && !same(sub, "scale"))) {
        assume_the_worst(lookups);
    } else if (group_is_built_in(route->group)) {
        read_stored(lookups);
    } else {
        AUTO_FREE char *path = kind_path(
            &(struct kind){ .group = route->group, .version = route->version }, NULL, NULL);
        fetch(lookups, (struct kube_request){ .path = path }, on_api_resources);
    }
}

void lookups_free(struct write_lookups *lookups)
{
    kube_cancel(lookups->call);
    discovery_cancel(lookups->discovery);
    attribution_reset(&lookups->attribution);
    body_free(&lookups->body);
    buf_free(&lookups->stored);
    buf_free(&lookups->rejection);
}
