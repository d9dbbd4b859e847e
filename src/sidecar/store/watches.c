#include "sidecar/store/watches.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object/selector.h"

struct open_watch {
    const struct managed_kind *kind;
    char *namespace, *labels, *fields;
    int64_t resumed_from; /* 0 for a watch that begins with every existing object */
};

struct watches {
    struct vec open;
    int64_t grace_ms, reconnects_by;
    struct timer *grace;
};

struct watches *watches_new(struct event_base *loop, int64_t grace_ms, void (*closed)(void *arg),
                            void *arg)
{
    struct watches *watches = NEW(struct watches);
    *watches = (struct watches){ .grace_ms = grace_ms, .grace = timer_new(loop, closed, arg) };
    return watches;
}

void watches_free(struct watches *watches)
{
    if (!watches)
        return;
    vec_free(&watches->open);
    timer_free(watches->grace);
    free(watches);
}

struct open_watch *watches_add(struct watches *watches, const struct managed_kind *kind,
                               const struct route *route)
{
    struct open_watch *watch = NEW(struct open_watch);
    watch->kind = kind;
    watch->namespace = xstrdup(route->namespace);
    watch->labels = xstrdup(route_get(route, "labelSelector"));
    watch->fields = route->name ? format("metadata.name=%s", route->name)
                                : xstrdup(route_get(route, "fieldSelector"));
    if (!route_flag(route, "sendInitialEvents"))
        watch->resumed_from = version_number(route_get(route, "resourceVersion"));
    vec_push(&watches->open, watch);
    return watch;
}

void watches_remove(struct watches *watches, struct open_watch *watch)
{
    if (!watch)
        return;
    watches->reconnects_by = clock_now() + watches->grace_ms;
    timer_at(watches->grace, watches->reconnects_by);
    vec_remove(&watches->open, watch);
    free(watch->namespace);
    free(watch->labels);
    free(watch->fields);
    free(watch);
}

bool watches_reconnecting(const struct watches *watches)
{
    return clock_now() < watches->reconnects_by;
}

bool watches_any(const struct watches *watches)
{
    VEC_FOREACH (const struct open_watch *, watch, &watches->open)
        if (!watch->kind->rules->follower)
            return true;
    return false;
}

bool watches_resumed_after(const struct watches *watches, const struct resource *resource,
                           int64_t version)
{
    VEC_FOREACH (const struct open_watch *, watch, &watches->open)
        if (watch->kind == resource->kind && watch->resumed_from >= version &&
            (!watch->namespace || same(watch->namespace, resource->namespace)) &&
            fields_match(watch->fields, resource->namespace, resource->name) &&
            labels_match(watch->labels, span_of(resource->api.labels)))
            return true;
    return false;
}

bool watches_cover(const struct watches *watches, const struct resource *resource)
{
    return watches_resumed_after(watches, resource, 0);
}
