#include "sidecar/attribution.h"

#include "base/text.h"
#include "kube/discovery.h"

#define MAX_LOOKUPS 32 /* owners followed for one object */

/* An owner that is not itself a resource, but may lead to one. */
struct link {
    char *api_version, *kind, *name, *uid;
    bool rediscovered;
};

struct trace {
    struct kube_call *call;
    struct discovery_wait *discovery;
    struct scan items; /* those of a collection that are left */
    bool body_examined;

    /* For the object in hand. */
    char namespace[NAME_SIZE];
    struct vec links;
    size_t links_followed;
    struct vec ties; /* pinned */
    size_t ties_checked, leaders_checked;
    struct vec read; /* the resources that were read live, the last perhaps not yet; pinned */
    bool tied;       /* a living resource was found, so the links that are left do not matter */
    int64_t version_before;
};

static void advance(struct attribution *attribution);

static void give_up(struct attribution *attribution, const struct kube_reply *reply)
{
    attribution->failed_status = reply->status == 401 || reply->status == 403 ? reply->status : 503;
    kube_explain(reply, &attribution->failure);
    error_wrap(&attribution->failure, "cannot tell whose this write is");
    attribution->done(attribution->arg);
}

static void pin(struct vec *resources, struct resource *resource)
{
    if (resource && !vec_has(resources, resource)) {
        resource->pins++;
        vec_push(resources, resource);
    }
}

static void unpin_all(struct vec *resources)
{
    VEC_FOREACH (struct resource *, resource, resources)
        resource->pins--;
    vec_free(resources);
}

static void tie(struct attribution *attribution, struct source *source, const char *namespace,
                const char *name)
{
    struct resource *resource =
        ledger_entry(&attribution->sidecar->ledger, source, namespace, name);
    pin(&attribution->trace->ties, resource);
    attribution->trace->tied |= resource != NULL;
    if (!resource && !is_empty(name) && !is_empty(namespace)) {
        attribution->failed_status = 409;
        error_set(&attribution->failure, "%s %s/%s is outside every --watch-namespace",
                  source->name, namespace, name);
    }
}

/* By name and not by UID: once a name exists again, what is left under it is the new owner's. */
static void tie_by_owners(struct attribution *attribution, struct span owners, bool controller_only)
{
    for (struct scan it = scan_array(owners); scan_next(&it);) {
        struct source *source = ledger_source_of(&attribution->sidecar->ledger, it.value);
        AUTO_FREE char *name = scan_dup(scan_get(it.value, "name"));
        if (source && name &&
            (!controller_only || span_is(scan_get(it.value, "controller"), "true")))
            tie(attribution, source, attribution->trace->namespace, name);
    }
}

static void tie_by_name(struct attribution *attribution, struct source *source, const char *name)
{
    struct ledger *ledger = &attribution->sidecar->ledger;
    struct trace *trace = attribution->trace;
    struct resource *near = ledger_entry(ledger, source, trace->namespace, name);
    pin(&trace->ties, near);
    trace->tied |= near && near->presence == PRESENCE_LIVING;
    if (near && near->uid)
        return;
    /* A child in another namespace, or in none. */
    MAP_FOREACH (struct resource *, far, &ledger->resources)
        if (far->source == source && far->uid && strcmp(far->name, name) == 0)
            pin(&trace->ties, far);
}

static void tie_by_labels(struct attribution *attribution, struct span labels)
{
    const struct ledger *ledger = &attribution->sidecar->ledger;
    VEC_FOREACH (const char *, key, &attribution->sidecar->options->child_labels) {
        char name[NAME_SIZE];
        if (!scan_copy(scan_get(labels, key), name, sizeof name) || !is_label_value(name))
            continue;
        VEC_FOREACH (struct source *, source, &ledger->sources)
            if (!attribution->trace->tied && !source->follows && source->kind != &kind_lease)
                tie_by_name(attribution, source, name);
    }
}

static void add_links(struct trace *trace, struct span owners)
{
    for (struct scan it = scan_array(owners); trace->links.count < MAX_LOOKUPS && scan_next(&it);) {
        struct link *link = NEW(struct link);
        link->api_version = scan_dup(scan_get(it.value, "apiVersion"));
        link->kind = scan_dup(scan_get(it.value, "kind"));
        link->name = scan_dup(scan_get(it.value, "name"));
        link->uid = scan_dup(scan_get(it.value, "uid"));
        vec_push(&trace->links, link);
    }
}

static void examine(struct attribution *attribution, const struct meta *meta)
{
    struct trace *trace = attribution->trace;
    tie_by_owners(attribution, meta->owners, true);
    if (!trace->tied)
        tie_by_owners(attribution, meta->owners, false);
    if (!trace->tied)
        tie_by_labels(attribution, meta->labels);
    if (!trace->tied)
        add_links(trace, meta->owners);
}

static void examine_stored(struct attribution *attribution, struct span object)
{
    struct meta meta;
    meta_read(object, &meta);
    text_copy(attribution->trace->namespace, NAME_SIZE, meta.namespace);
    if (attribution->source)
        tie(attribution, attribution->source, meta.namespace, meta.name);
    else
        examine(attribution, &meta);
}

static void examine_body(struct attribution *attribution)
{
    const struct body *body = attribution->body;
    const struct source *source = attribution->source;
    struct trace *trace = attribution->trace;
    trace->body_examined = true;
    text_copy(trace->namespace, NAME_SIZE, attribution->route->namespace);
    AUTO_FREE char *leader = source && source->follows
                                 ? scan_dup(scan_path(buf_span(&body->bytes), source->follows))
                                 : NULL;
    if (leader)
        tie(attribution, attribution->sidecar->ledger.sources.items[0], trace->namespace, leader);
    else
        examine(attribution, &body->meta);
}

static void fetch(struct attribution *attribution, const char *path, const char *accept,
                  void (*done)(const struct kube_reply *, void *))
{
    struct kube_request request = { .path = path, .accept = accept };
    attribution->trace->call = kube_fetch(attribution->sidecar->kube, &request, done, attribution);
}

static bool is_unreadable(const struct kube_reply *reply)
{
    return reply->status == 403 || reply->status == 405;
}

static void on_link(const struct kube_reply *reply, void *arg)
{
    struct attribution *attribution = arg;
    struct trace *trace = attribution->trace;
    const struct link *link = trace->links.items[trace->links_followed++];
    struct meta meta;
    trace->call = NULL;
    if (!kube_ok(reply) && reply->status != 404 && !is_unreadable(reply)) {
        give_up(attribution, reply);
        return;
    }
    if (kube_ok(reply) && meta_read(reply->body, &meta) && same(meta.uid, link->uid))
        examine(attribution, &meta);
    if (is_unreadable(reply)) {
        attribution->blind = true;
        kube_explain(reply, &attribution->failure);
    }
    advance(attribution);
}

static void on_rediscovered(const struct error *failure, void *arg)
{
    struct attribution *attribution = arg;
    attribution->trace->discovery = NULL;
    if (failure) {
        attribution->failed_status = 503;
        attribution->failure = *failure;
    }
    advance(attribution);
}

/* False if there is nothing to wait for. */
static bool follow_link(struct attribution *attribution, struct link *link)
{
    struct discovery *discovery = attribution->sidecar->discovery;
    if (is_empty(link->api_version) || is_empty(link->kind) || is_empty(link->name))
        return false;
    const struct kind *kind = discovery_by_kind(discovery, link->api_version, link->kind);
    if (!kind && !link->rediscovered) {
        link->rediscovered = true;
        attribution->trace->discovery = discovery_refresh(discovery, on_rediscovered, attribution);
        return true;
    }
    if (!kind || (kind->namespaced && !attribution->trace->namespace[0]))
        return false;
    AUTO_FREE char *path = kind_path(kind, attribution->trace->namespace, link->name);
    fetch(attribution, path, ACCEPT_METADATA, on_link);
    return true;
}

static bool is_target(const struct attribution *attribution, const struct resource *resource)
{
    return resource->source == attribution->source &&
           same(resource->name, attribution->route->name);
}

static void on_checked(const struct kube_reply *reply, void *arg)
{
    struct attribution *attribution = arg;
    struct trace *trace = attribution->trace;
    struct resource *resource = trace->read.items[trace->read.count - 1];
    trace->call = NULL;
    if (!ledger_learn_reply(&attribution->sidecar->ledger, resource, trace->version_before,
                            reply)) {
        give_up(attribution, reply);
        return;
    }
    if (is_target(attribution, resource)) {
        buf_add_span(&attribution->target, reply->body);
        attribution->missing = !kube_ok(reply);
    }
    advance(attribution);
}

/* The ledger may lag, so before a resource counts against a write it is read live. */
static bool check_tie(struct attribution *attribution, struct resource *resource)
{
    struct ledger *ledger = &attribution->sidecar->ledger;
    struct trace *trace = attribution->trace;
    bool plain = resource->presence == PRESENCE_LIVING && ledger_is_mine(ledger, resource) &&
                 !resource_stale(resource);
    if ((plain && !attribution->live) || vec_has(&attribution->subjects, resource) ||
        vec_has(&trace->read, resource))
        return false;
    pin(&trace->read, resource);
    trace->version_before = resource->version;
    trace->call = ledger_read(ledger, resource, on_checked, attribution);
    return true;
}

/* Ends the object in hand, and returns whether it belongs to any resource. */
static bool collect_ties(struct attribution *attribution)
{
    struct trace *trace = attribution->trace;
    bool any_living = false, found = false;
    VEC_FOREACH (const struct resource *, resource, &trace->ties)
        any_living |= resource->presence == PRESENCE_LIVING;
    VEC_FOREACH (struct resource *, resource, &trace->ties) {
        bool cleanup = !any_living && resource->last_owner && !is_target(attribution, resource);
        if (resource->presence == PRESENCE_LIVING || cleanup) {
            pin(&attribution->subjects, resource);
            found = true;
        }
    }
    unpin_all(&trace->ties);
    unpin_all(&trace->read);
    VEC_FOREACH (struct link *, link, &trace->links) {
        free(link->api_version);
        free(link->kind);
        free(link->name);
        free(link->uid);
    }
    vec_free_all(&trace->links);
    trace->links_followed = trace->ties_checked = trace->leaders_checked = 0;
    trace->tied = false;
    return found;
}

/* False once the object in hand needs no more look-ups. */
static bool look_up_next(struct attribution *attribution)
{
    struct trace *trace = attribution->trace;
    for (; !trace->tied && trace->links_followed < trace->links.count; trace->links_followed++)
        if (follow_link(attribution, trace->links.items[trace->links_followed]))
            return true;
    while (trace->ties_checked < trace->ties.count)
        if (check_tie(attribution, trace->ties.items[trace->ties_checked++]))
            return true;
    /* A follower is judged by its leader too. */
    while (trace->leaders_checked < trace->ties.count) {
        const struct resource *tied = trace->ties.items[trace->leaders_checked++];
        if (tied->source->follows && tied->parent && check_tie(attribution, tied->parent))
            return true;
    }
    return false;
}

static void advance(struct attribution *attribution)
{
    struct trace *trace = attribution->trace;
    while (!attribution->failed_status) {
        if (look_up_next(attribution))
            return;
        bool found = collect_ties(attribution);
        if (!found && !trace->body_examined) {
            examine_body(attribution);
            continue;
        }
        attribution->shared |= !found;
        if (!scan_next(&trace->items))
            break;
        examine_stored(attribution, trace->items.value);
    }
    attribution->done(attribution->arg);
}

static void on_target(const struct kube_reply *reply, void *arg)
{
    struct attribution *attribution = arg;
    struct trace *trace = attribution->trace;
    trace->call = NULL;
    buf_add_span(&attribution->target, reply->body);
    struct span target = buf_span(&attribution->target);
    /* A subresource of an aggregated API may have a parent that cannot be read at all. */
    bool no_such_object =
        !attribution->route->subresource || scan_path(target, "details.name").data;
    if (reply->status == 404 && no_such_object) {
        attribution->missing = true;
    } else if (reply->status == 404 || is_unreadable(reply)) {
        attribution->blind = true;
        kube_explain(reply, &attribution->failure);
    } else if (!kube_ok(reply)) {
        give_up(attribution, reply);
        return;
    } else if (!attribution->collection) {
        examine_stored(attribution, target);
    } else if (scan_path(target, "metadata.continue").size > strlen("\"\"")) {
        attribution->blind = true;
        error_set(&attribution->failure, "it covers more than %d objects", MAX_COLLECTION);
    } else {
        scan_copy(scan_path(target, "metadata.resourceVersion"), attribution->collection_version,
                  sizeof attribution->collection_version);
        trace->items = scan_array(scan_get(target, "items"));
        if (!scan_next(&trace->items)) {
            attribution->done(attribution->arg);
            return;
        }
        examine_stored(attribution, trace->items.value);
    }
    advance(attribution);
}

void attribution_start(struct attribution *attribution)
{
    const struct route *route = attribution->route;
    attribution->trace = NEW(struct trace);
    if (attribution->collection) {
        AUTO_FREE char *base = route_object_path(route);
        AUTO_BUF struct buf path = { 0 };
        buf_printf(&path, "%s?limit=%d", base, MAX_COLLECTION);
        buf_add_query(&path, "labelSelector", route_get(route, "labelSelector"));
        buf_add_query(&path, "fieldSelector", route_get(route, "fieldSelector"));
        attribution->trace->body_examined = true;
        fetch(attribution, buf_text(&path), ACCEPT_METADATA_LIST, on_target);
    } else if (route->name && !attribution->source) {
        /* The observer looks in the spec for a field that names a resource. */
        AUTO_FREE char *path = route_object_path(route);
        fetch(attribution, path, attribution->sidecar->observer ? TYPE_JSON : ACCEPT_METADATA,
              on_target);
    } else {
        if (route->name)
            tie(attribution, attribution->source, route->namespace, route->name);
        advance(attribution);
    }
}

void attribution_reset(struct attribution *attribution)
{
    if (attribution->trace) {
        kube_cancel(attribution->trace->call);
        discovery_cancel(attribution->trace->discovery);
        collect_ties(attribution);
        free(take(&attribution->trace));
    }
    unpin_all(&attribution->subjects);
    buf_free(&attribution->target);
    attribution->shared = attribution->missing = attribution->blind = false;
    attribution->failed_status = 0;
}
