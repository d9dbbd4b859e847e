#include "sidecar/policy/attribution.h"

#include "base/text.h"

#define MAX_OWNER_LOOKUPS 32 /* limit for each object that is attributed */

struct attribution_state {
    struct lookup waiting; /* the lookup whose reply is awaited */
    char *path, *resource; /* the target's URL path and kind_name() */
    bool body_examined, target_read_again;
    struct scan items; /* the items of a deletecollection that are still to examine */

    /* The fields below describe the object that is being examined. */
    char namespace[NAME_SIZE];
    json_t *owners; /* ownerReferences that name no resource, but may lead to one */
    size_t owners_followed;
    struct vec candidates; /* resources that the object may belong to; referenced */
    struct vec read;       /* the resources that were read live; referenced */
    bool settled;          /* a resource was found, so the other owners do not matter */
    bool only_co_owners;
};

void attribution_fail(struct attribution *attribution, const struct kube_reply *reply)
{
    bool passed_on = reply->status == 401 || reply->status == 403 || reply->status == 429;
    attribution->failed_status = passed_on ? reply->status : 503;
    kube_explain(reply, &attribution->failure);
    error_wrap(&attribution->failure, "cannot determine which resource this write belongs to");
    VEC_FOREACH (struct resource *, candidate, &attribution->search->candidates)
        resources_add(&attribution->subjects, candidate);
}

static bool add_candidate(struct attribution *attribution, struct managed_kind *kind,
                          const char *namespace, const char *name)
{
    struct resource *resource =
        store_entry(attribution->store, kind, namespace, name, attribution->now);
    resources_add(&attribution->search->candidates, resource);
    if (!resource && kind->kind && !is_empty(name) && !is_empty(namespace)) {
        attribution->failed_status = 409;
        error_set(&attribution->failure, "%s %s/%s is outside every --watch-namespace",
                  kind->rules->resource, namespace, name);
    }
    return resource != NULL;
}

/* Adds the resources that a label or annotation names. The value may be any text, so this returns
 * true, which ends the search, only for a resource that is known to exist. */
static bool add_by_key(struct attribution *attribution, struct managed_kind *kind,
                       const struct tie *tie)
{
    struct store *store = attribution->store;
    struct vec *candidates = &attribution->search->candidates;
    struct resource *near = store_entry(store, kind, tie->namespace, tie->name, attribution->now);
    resources_add(candidates, near);
    if ((near && near->api.uid) || !tie->any_namespace)
        return resource_lives(near);
    /* The object may be in another namespace than its resource, or be cluster-scoped. */
    MAP_FOREACH (struct resource *, far, &store->resources)
        if (far->kind == kind && far->api.uid && strcmp(far->name, tie->name) == 0)
            resources_add(candidates, far);
    return false;
}

static bool on_tie(const struct tie *tie, void *arg)
{
    struct attribution *attribution = arg;
    struct attribution_state *search = attribution->search;
    struct managed_kind *kind = &attribution->store->kinds[tie->kind];
    struct tie here = *tie;
    /* A body need not repeat the namespace of its URL. */
    here.namespace = is_empty(tie->namespace) ? search->namespace : tie->namespace;
    search->only_co_owners = tie->type == TIE_OWNER && !search->owners_followed;
    if (tie->type == TIE_KEY)
        return add_by_key(attribution, kind, &here);
    if (tie->type != TIE_NAME_PATTERN)
        return add_candidate(attribution, kind, here.namespace, here.name);
    struct resource *known = store_find(attribution->store, kind, here.namespace, here.name);
    if (known && known->api.uid)
        resources_add(&search->candidates, known);
    return resource_lives(known);
}

static void examine(struct attribution *attribution, const char *resource, const struct meta *meta)
{
    struct attribution_state *search = attribution->search;
    struct tie_search ties = { attribution->store->profile, attribution->store->served, on_tie,
                               attribution };
    search->settled = ties_find(&ties, resource, meta);
    for (struct scan it = scan_array(meta->owners);
         !search->settled && json_array_size(search->owners) < MAX_OWNER_LOOKUPS && scan_next(&it);)
        json_array_append_new(search->owners, json_parse(it.value));
}

static void examine_stored(struct attribution *attribution, struct span object)
{
    struct attribution_state *search = attribution->search;
    struct meta meta;
    meta_read(object, &meta);
    text_copy(search->namespace, NAME_SIZE, meta.namespace);
    if (attribution->kind)
        add_candidate(attribution, attribution->kind, meta.namespace, meta.name);
    else
        examine(attribution, search->resource, &meta);
}

/* Looks for resources in the request's body. `object` is the body as JSON, if that form is
 * available. */
static void examine_body(struct attribution *attribution, struct span object)
{
    struct attribution_state *search = attribution->search;
    const struct profile_kind *rules = attribution->kind ? attribution->kind->rules : NULL;
    char name[NAME_SIZE], namespace[NAME_SIZE];
    search->body_examined = true;
    text_copy(search->namespace, NAME_SIZE, attribution->route->namespace);
    if (rules && profile_named_parent(rules, object, search->namespace, namespace, name)) {
        add_candidate(attribution, &attribution->store->kinds[rules->parent], namespace, name);
        return;
    }
    struct meta meta = attribution->body->meta;
    if (attribution->route->name)
        text_copy(meta.name, sizeof meta.name, attribution->route->name);
    examine(attribution, search->resource, &meta);
}

static bool is_target(const struct attribution *attribution, const struct resource *resource)
{
    const struct route *route = attribution->route;
    return resource->kind == attribution->kind && same(resource->name, route->name) &&
           same(resource->namespace, route->namespace);
}

static bool is_unreadable(const struct kube_reply *reply)
{
    return reply->status == 403 || reply->status == 405;
}

static void mark_unreadable(struct attribution *attribution, const struct kube_reply *reply)
{
    attribution->unreadable = true;
    kube_explain(reply, &attribution->failure);
}

static void feed_collection(struct attribution *attribution, struct span list)
{
    struct attribution_state *search = attribution->search;
    if (scan_path(list, "metadata.continue").size > strlen("\"\"")) {
        attribution->unreadable = true;
        error_set(&attribution->failure, "the deletecollection covers more than %d objects",
                  MAX_COLLECTION);
        return;
    }
    scan_copy(scan_path(list, "metadata.resourceVersion"), attribution->collection_version,
              sizeof attribution->collection_version);
    search->items = scan_array(scan_get(list, "items"));
    if (scan_next(&search->items))
        examine_stored(attribution, search->items.value);
}

static void feed_target(struct attribution *attribution, const struct kube_reply *reply)
{
    buf_add_span(&attribution->target, reply->body);
    struct span target = buf_span(&attribution->target);
    /* A subresource of an aggregated API may have a parent that cannot be read at all. */
    bool no_such_object =
        !attribution->route->subresource || scan_path(target, "details.name").data;
    if (reply->status == 404 && no_such_object)
        attribution->missing = true;
    else if (reply->status == 404 || is_unreadable(reply))
        mark_unreadable(attribution, reply);
    else if (!kube_ok(reply))
        attribution_fail(attribution, reply);
    else if (attribution->collection)
        feed_collection(attribution, target);
    else
        examine_stored(attribution, target);
}

static void feed_owner(struct attribution *attribution, const json_t *reference,
                       const struct kube_reply *reply, const struct kind *kind)
{
    struct meta meta;
    if (is_unreadable(reply)) {
        mark_unreadable(attribution, reply);
    } else if (!kube_ok(reply) && reply->status != 404) {
        attribution_fail(attribution, reply);
    } else if (kube_ok(reply) && meta_read(reply->body, &meta) &&
               same(meta.uid, json_string_at(reference, "uid"))) {
        AUTO_FREE char *resource = kind_name(kind);
        examine(attribution, resource, &meta);
    }
}

void attribution_feed(struct attribution *attribution, const struct kube_reply *reply,
                      const struct kind *kind)
{
    struct lookup lookup = attribution->search->waiting;
    if (lookup.type == LOOKUP_TARGET) {
        feed_target(attribution, reply);
    } else if (lookup.type == LOOKUP_OWNER) {
        feed_owner(attribution, lookup.reference, reply, kind);
    } else if (lookup.type == LOOKUP_DRY_RUN) {
        examine_body(attribution, reply->body);
    } else if (is_target(attribution, lookup.resource)) {
        buf_free(&attribution->target);
        buf_add_span(&attribution->target, reply->body);
        attribution->missing = !kube_ok(reply);
    }
}

/* True if the resource must be fetched first. The store may lag, so a write is never refused on
 * cached state alone. */
static bool needs_live_read(const struct attribution *attribution, const struct resource *resource)
{
    bool plain = resource_lives(resource) && store_is_mine(attribution->store, resource) &&
                 !resource_stale(resource);
    return (!plain || attribution->live) && !vec_has(&attribution->subjects, resource) &&
           !vec_has(&attribution->search->read, resource);
}

/* Returns the next lookup for the object that is being examined, or LOOKUP_NONE. */
static struct lookup next_for_object(struct attribution *attribution)
{
    struct attribution_state *search = attribution->search;
    if (!search->settled && search->owners_followed < json_array_size(search->owners))
        return (struct lookup){ LOOKUP_OWNER, .namespace = search->namespace,
                                .reference =
                                    json_array_get(search->owners, search->owners_followed++) };
    VEC_FOREACH (struct resource *, resource, &search->candidates) {
        /* A write for a dependent also depends on the state of its parents. */
        for (; resource; resource = resource_is_dependent(resource) ? resource->api.parent : NULL) {
            if (needs_live_read(attribution, resource)) {
                resources_add(&search->read, resource);
                return (struct lookup){ LOOKUP_RESOURCE, .resource = resource };
            }
        }
    }
    /* A target that was deleted after it was read is read again. Otherwise it would count as an
     * existing object that belongs to no resource. */
    VEC_FOREACH (struct resource *, resource, &search->candidates) {
        if (is_target(attribution, resource) && !resource_lives(resource) &&
            !attribution->missing && !search->target_read_again) {
            search->target_read_again = true;
            return (struct lookup){ LOOKUP_RESOURCE, .resource = resource };
        }
    }
    return (struct lookup){ .type = LOOKUP_NONE };
}

/* Finishes the object that is being examined, and returns true if it belongs to any resource. */
static bool collect_subjects(struct attribution *attribution)
{
    struct attribution_state *search = attribution->search;
    bool any_living = false, found = false;
    VEC_FOREACH (const struct resource *, resource, &search->candidates)
        any_living |= resource_lives(resource);
    VEC_FOREACH (struct resource *, resource, &search->candidates) {
        bool cleanup = !any_living && resource->api.last_owner && !is_target(attribution, resource);
        if (resource_lives(resource) || cleanup) {
            resources_add(&attribution->subjects, resource);
            found = true;
        }
    }
    attribution->co_owned = found && search->only_co_owners && !attribution->kind;
    resources_clear(&search->candidates);
    resources_clear(&search->read);
    json_array_clear(search->owners);
    search->owners_followed = 0;
    search->settled = search->only_co_owners = false;
    return found;
}

static struct lookup start(struct attribution *attribution)
{
    const struct route *route = attribution->route;
    struct attribution_state *search = attribution->search = NEW(struct attribution_state);
    search->owners = json_array();
    search->resource = route_kind_name(route);
    search->body_examined = attribution->collection;
    if (route->name && attribution->kind)
        add_candidate(attribution, attribution->kind, route->namespace, route->name);
    if (!attribution->collection && (!route->name || attribution->kind))
        return (struct lookup){ .type = LOOKUP_NONE };

    AUTO_FREE char *object = route_object_path(route);
    struct buf path = { 0 };
    buf_add_text(&path, object);
    if (attribution->collection) {
        buf_printf(&path, "?limit=%d", MAX_COLLECTION);
        buf_add_query(&path, "labelSelector", route_get(route, "labelSelector"));
        buf_add_query(&path, "fieldSelector", route_get(route, "fieldSelector"));
    }
    search->path = buf_take(&path);
    return (struct lookup){ LOOKUP_TARGET, .path = search->path };
}

static bool is_empty_collection(const struct attribution *attribution)
{
    struct scan items = scan_array(scan_get(buf_span(&attribution->target), "items"));
    return attribution->collection_version[0] && !scan_next(&items);
}

static struct lookup advance(struct attribution *attribution)
{
    struct attribution_state *search = attribution->search;
    const struct body *body = attribution->body;
    while (!attribution->failed_status && !is_empty_collection(attribution)) {
        struct lookup lookup = next_for_object(attribution);
        if (lookup.type != LOOKUP_NONE)
            return lookup;
        bool found = collect_subjects(attribution);
        if (!found && !search->body_examined) {
            if (attribution->kind && attribution->kind->rules->follows &&
                body->form == BODY_PROTOBUF)
                return (struct lookup){ .type = LOOKUP_DRY_RUN };
            examine_body(attribution, buf_span(&body->bytes));
            continue;
        }
        attribution->untied |= !found;
        if (!scan_next(&search->items))
            break;
        examine_stored(attribution, search->items.value);
    }
    return (struct lookup){ .type = LOOKUP_NONE };
}

struct lookup attribution_next(struct attribution *attribution)
{
    struct lookup lookup = attribution->search ? (struct lookup){ 0 } : start(attribution);
    if (lookup.type == LOOKUP_NONE)
        lookup = advance(attribution);
    return attribution->search->waiting = lookup;
}

bool attribution_retie(struct attribution *attribution, const json_t *references)
{
    struct store *store = attribution->store;
    struct vec named = { 0 };
    size_t index, found = 0;
    json_t *reference;
    json_array_foreach (references, index, reference) {
        AUTO_FREE char *text = json_text(reference);
        for (size_t i = 0; i < store->profile->kind_count; i++) {
            struct resource *resource =
                store->served[i] && kind_is_referred_to(store->served[i], span_of(text))
                    ? store_find(store, &store->kinds[i], attribution->route->namespace,
                                 json_text_at(reference, "name"))
                    : NULL;
            resources_add(&named, resource);
            found += resource != NULL;
        }
    }
    bool all = found == json_array_size(references);
    resources_clear(all ? &attribution->subjects : &named);
    if (all)
        attribution->subjects = named;
    return all;
}

void attribution_reset(struct attribution *attribution)
{
    struct attribution_state *search = attribution->search;
    if (search) {
        resources_clear(&search->candidates);
        resources_clear(&search->read);
        json_decref(search->owners);
        free(search->path);
        free(search->resource);
        free(search);
    }
    resources_clear(&attribution->subjects);
    buf_free(&attribution->target);
    *attribution = (struct attribution){ 0 };
}
