#include "sidecar/sight.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/selector.h"

#define MAX_PAST_SCOPES 256

struct scope {
    const struct source *source;
    char *namespace, *labels, *fields;
    int64_t resumes_from; /* the operator has seen all up to this version */
};

struct sight {
    struct sidecar *sidecar;
    struct vec open;
    struct vec past; /* each different scope that was ever asked for */
    bool past_overflowed;
    uint64_t showings;
    int64_t reconnects_by;
    struct timer *patience;
};

/* How long an operator may go on acting on an absence that it has seen. */
static int64_t omission_span(const struct sight *sight)
{
    return 4 * sight->sidecar->options->lease_duration;
}

struct sight *sight_new(struct sidecar *sidecar, void (*watch_lost)(void *sidecar))
{
    struct sight *sight = NEW(struct sight);
    sight->sidecar = sidecar;
    sight->patience = timer_new(kube_loop(sidecar->kube), watch_lost, sidecar);
    return sight;
}

static void scope_free(struct scope *scope)
{
    free(scope->namespace);
    free(scope->labels);
    free(scope->fields);
    free(scope);
}

void sight_free(struct sight *sight)
{
    if (!sight)
        return;
    VEC_FOREACH (struct scope *, scope, &sight->past)
        scope_free(scope);
    vec_free(&sight->past);
    vec_free(&sight->open);
    timer_free(sight->patience);
    free(sight);
}

static bool scope_matches(const struct scope *scope, const struct resource *resource)
{
    return scope->source == resource->source &&
           (!scope->namespace || same(scope->namespace, resource->namespace)) &&
           fields_match(scope->fields, resource->namespace, resource->name) &&
           labels_match(scope->labels, span_of(resource->labels));
}

static bool any_matches(const struct vec *scopes, const struct resource *resource)
{
    VEC_FOREACH (const struct scope *, scope, scopes)
        if (scope_matches(scope, resource))
            return true;
    return false;
}

static struct scope *scope_new(const struct source *source, const struct route *route)
{
    struct scope *scope = NEW(struct scope);
    scope->source = source;
    scope->namespace = xstrdup(route->namespace);
    scope->labels = xstrdup(route_get(route, "labelSelector"));
    scope->fields = route->name ? format("metadata.name=%s", route->name)
                                : xstrdup(route_get(route, "fieldSelector"));
    return scope;
}

static void remember(struct sight *sight, struct scope *scope)
{
    bool known = false;
    VEC_FOREACH (const struct scope *, past, &sight->past)
        known |= past->source == scope->source && same(past->namespace, scope->namespace) &&
                 same(past->labels, scope->labels) && same(past->fields, scope->fields);
    sight->past_overflowed |= !known && sight->past.count == MAX_PAST_SCOPES;
    if (known || sight->past_overflowed)
        scope_free(scope);
    else
        vec_push(&sight->past, scope);
}

struct scope *sight_enter(struct sight *sight, const struct source *source,
                          const struct route *route)
{
    struct sidecar *sidecar = sight->sidecar;
    struct scope *scope = scope_new(source, route);
    remember(sight, scope_new(source, route));
    if (route->watch && !route_flag(route, "sendInitialEvents")) {
        scope->resumes_from = version_number(route_get(route, "resourceVersion"));
        return scope;
    }
    int64_t until = clock_now() + omission_span(sight);
    MAP_FOREACH (struct resource *, resource, &sidecar->ledger.suspects)
        if (resource->presence == PRESENCE_LIVING && !ledger_is_mine(&sidecar->ledger, resource) &&
            scope_matches(scope, resource))
            resource->omitted_until = until;
    return scope;
}

void sight_open(struct sight *sight, struct scope *scope)
{
    vec_push(&sight->open, scope);
}

void sight_leave(struct sight *sight, struct scope *scope)
{
    if (!scope)
        return;
    if (vec_has(&sight->open, scope)) {
        sight->reconnects_by = clock_now() + sight->sidecar->options->lease_duration / 3;
        timer_at(sight->patience, sight->reconnects_by);
    }
    vec_remove(&sight->open, scope);
    scope_free(scope);
}

bool sight_show(struct sight *sight, struct source *source, const struct meta *meta, bool deleted)
{
    struct ledger *ledger = &sight->sidecar->ledger;
    struct resource *resource = ledger_entry(ledger, source, meta->namespace, meta->name);
    if (!resource)
        return false;
    if (!deleted) {
        bool awaited =
            !resource->shown_version || resource->shown_version < resource->gained_version;
        resource->shown_version = MAX(resource->shown_version, meta->version);
        if (awaited)
            resource->showing = ++sight->showings;
        return awaited;
    }
    if (resource->presence != PRESENCE_LIVING || !same(resource->uid, meta->uid))
        return false;
    /* The event does not say whether the resource is really gone: the ledger has to find out. */
    if (resource->shown_version <= meta->version)
        resource->shown_version = 0;
    resource->shown_deleted = true;
    resource->stale_below = MAX(resource->stale_below, meta->version);
    ledger_suspect(ledger, resource);
    ledger->handler.changed(resource, ledger->arg);
    return false;
}

bool sight_watching(const struct sight *sight)
{
    VEC_FOREACH (const struct scope *, scope, &sight->open)
        if (!scope->source->follows)
            return true;
    return false;
}

bool sight_watches(const struct sight *sight, const struct resource *resource)
{
    if (resource == sight->sidecar->ledger.default_owner)
        return sight_watching(sight);
    return any_matches(&sight->open, resource);
}

bool sight_shown(const struct sight *sight, struct resource *resource)
{
    if (resource->shown_version >= resource->gained_version)
        return true;
    /* The operator may have outlived a sidecar, which took the record with it. */
    VEC_FOREACH (const struct scope *, scope, &sight->open)
        if (scope->resumes_from >= resource->gained_version && scope_matches(scope, resource))
            resource->shown_version = resource->gained_version;
    return resource->shown_version >= resource->gained_version;
}

static bool is_awaited(const struct sight *sight, struct resource *resource)
{
    return !sight_shown(sight, resource) && sight_watches(sight, resource);
}

uint64_t sight_showings(const struct sight *sight)
{
    return sight->showings;
}

bool sight_reconnecting(const struct sight *sight)
{
    return clock_now() < sight->reconnects_by;
}

void sight_note_write(struct sight *sight, struct resource *resource, uint64_t showings)
{
    /* A write that was begun before it left the view says nothing of what is believed now. */
    if (is_awaited(sight, resource) || showings < resource->showing)
        return;
    resource->shown_deleted = false;
    resource->omitted_until = 0;
}

bool sight_false_absence(const struct sight *sight, struct resource *resource)
{
    /* Cleaning up after one that is being deleted is what its operator is there for. */
    if (resource->presence != PRESENCE_LIVING || resource->terminating ||
        resource == sight->sidecar->ledger.default_owner)
        return false;
    bool just_snatched =
        resource->snatched_at && clock_now() < resource->snatched_at + omission_span(sight);
    return resource->shown_deleted || just_snatched || clock_now() < resource->omitted_until ||
           is_awaited(sight, resource);
}

struct blind_spots sight_blind_spots(struct sight *sight)
{
    struct ledger *ledger = &sight->sidecar->ledger;
    struct blind_spots spots = { 0 };
    MAP_FOREACH (struct resource *, resource, &ledger->suspects) {
        bool living = resource->presence == PRESENCE_LIVING;
        if (living && !ledger_is_mine(ledger, resource)) {
            /* One without a label, which this operator never asked for, is none of its business. */
            if (resource->last_owner || sight->past_overflowed ||
                any_matches(&sight->past, resource))
                return (struct blind_spots){ .hidden = resource };
        } else if (living && resource->move.closed) {
            return (struct blind_spots){ .hidden = resource };
        } else if (living && resource_stale(resource)) {
            spots.unconfirmed = resource;
        } else if (sight_false_absence(sight, resource)) {
            spots.falsely_absent = resource;
        } else {
            map_remove(&ledger->suspects, resource->key);
        }
    }
    if (!ledger->suspects.count)
        map_free(&ledger->suspects);
    return spots;
}
