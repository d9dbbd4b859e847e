#include "sidecar/filters/present.h"

#include "base/clock.h"
#include "base/text.h"
#include "kube/object/field.h"
#include "sidecar/handoff/reconciler.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/ownership.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/policy/alias.h"
#include "sidecar/policy/keys.h"
#include "sidecar/policy/view.h"
#include "sidecar/store/deliveries.h"
#include "sidecar/store/informer.h"
#include "sidecar/store/watches.h"

/* A dependent waits this long for its parent to leave the view first. The limit keeps one stalled
 * watch from blocking another. */
#define PARENT_WAIT_LIMIT (30 * SECOND)

/* Appends a resource as the operator sees it: without Baton's keys and, if `marked`, with the
 * profile's pause mark. This is the only place where the mark is added. */
static void add_object(struct buf *out, const struct presenter *presenter, struct span object,
                       bool marked)
{
    const struct profile_kind *rules = presenter->kind->rules;
    AUTO_BUF struct buf with_mark = { 0 };
    if (marked && (after_prefix(rules->pause_path, ".metadata.") ||
                   !scan_equals(scan_get(object, "kind"), "PartialObjectMetadata"))) {
        buf_add_with_field(&with_mark, object, span_of(rules->pause_path),
                           span_of(rules->pause_value));
        object = buf_span(&with_mark);
    }
    buf_add_without_keys(out, &presenter->sidecar->keys, object);
}

/* True if the resource is a dependent whose parent is still in the operator's view, so that the
 * dependent must not leave the view yet. */
static bool is_parent_leaving(const struct presenter *presenter, const struct resource *resource)
{
    const struct sidecar *sidecar = presenter->sidecar;
    const struct resource *parent = resource->api.parent;
    int64_t waiting_since = presenter->exchange->postponed_at;
    if (!resource_is_dependent(resource) || !resource_lives(parent) ||
        (waiting_since && clock_now() >= waiting_since + PARENT_WAIT_LIMIT))
        return false;
    return resource_delivered_is_current(parent) && !parent->delivered.withheld &&
           (watches_cover(sidecar->watches, parent) || watches_reconnecting(sidecar->watches));
}

static void on_gained(struct sidecar *sidecar, struct resource *resource)
{
    const struct profile_kind *rules = resource->kind->rules;
    resource->activity.needs_wake |= rules->wake_annotation != NULL;
    /* The dependents are woken, because they were shown before their parent, when the operator
     * could do nothing for them. */
    VEC_FOREACH (struct resource *, dependent, &resource->api.referrers)
        dependent->activity.needs_wake |= resource_is_dependent(dependent);
    if (rules->restart_after_gain)
        restarter_request(sidecar->restarter, RESTART_GAINED, resource);
}

static void on_lost(struct sidecar *sidecar, struct resource *resource)
{
    resource->activity.needs_wake = resource->activity.awaited = false;
    if (resource->kind->rules->restart_after_loss)
        restarter_request(sidecar->restarter, RESTART_LOST, resource);
}

static void record(struct sidecar *sidecar, struct resource *resource,
                   const struct item_decision *decision)
{
    bool was_shown = ownership_is_shown(sidecar, resource);
    deliveries_update(sidecar->deliveries, resource, &decision->delivered);
    if (decision->gained)
        on_gained(sidecar, resource);
    if (decision->lost)
        on_lost(sidecar, resource);
    if (decision->gained || decision->lost)
        restarter_note_activity(sidecar->restarter);
    if (decision->gained || decision->delivered.withheld || decision->delivered.shown_deleted)
        reconciler_review(sidecar->reconciler, resource);
    if (!was_shown && !decision->delivered.withheld)
        owner_lease_report(sidecar->lease);
}

static enum item_result present_resource(struct buf *out, struct span object,
                                         enum item_event *event, void *arg)
{
    const struct presenter *presenter = arg;
    struct sidecar *sidecar = presenter->sidecar;
    struct managed_kind *kind = presenter->kind;
    struct meta meta;
    char label[LABEL_VALUE_SIZE];
    /* Replies that are not the resource itself, such as a Status or a Scale, pass unchanged. */
    if (!meta_read(object, &meta) || !*meta.uid ||
        same(presenter->exchange->route.subresource, "scale")) {
        buf_add_span(out, object);
        return ITEM_KEPT;
    }
    scan_copy(scan_get(meta.labels, sidecar->keys.owner), label, sizeof label);
    /* An unlabelled resource is recorded first, because its owner depends on the parent that the
     * store finds. */
    if (!*label && *event != ITEM_DELETED)
        informer_record(sidecar->informer, kind, object);

    struct resource *resource =
        store_entry(&sidecar->store, kind, meta.namespace, meta.name, clock_now());
    struct item_view item = { kind->rules->view, *event, meta.version, hash_text(meta.uid),
                              .can_restart = restarter_is_possible(sidecar->restarter) };
    if (resource) {
        item.owned = same(resource->api.uid, meta.uid) ? ownership_expects(sidecar, resource, label)
                                                       : ownership_expects_new(sidecar, label);
        item.dependent_withheld = ownership_dependent_undelivered(sidecar, resource);
        item.parent_shown = is_parent_leaving(presenter, resource);
        item.delivered = resource->delivered;
    }
    struct item_decision decision = decide_item(&item);
    if (decision.result == ITEM_POSTPONED)
        return ITEM_POSTPONED;
    if (resource) {
        record(sidecar, resource, &decision);
    } else if (decision.delivered.missed) {
        /* The resource is outside every --watch-namespace, so it is never shown. */
        deliveries_add(sidecar->deliveries, PROCESS_MISSED_UNWATCHED);
        return ITEM_OMITTED;
    } else if (*event == ITEM_DELETED && kind->rules->view == VIEW_HIDDEN) {
        return ITEM_OMITTED;
    }
    *event = decision.event;
    if (decision.result == ITEM_KEPT)
        add_object(out, presenter, object, decision.marked);
    return decision.result;
}

static enum item_result present_alias(struct buf *out, struct span object, enum item_event *event,
                                      void *arg)
{
    const struct presenter *presenter = arg;
    struct meta meta;
    meta_read(object, &meta);
    const char *name =
        alias_shown_name(&presenter->sidecar->aliases, &presenter->exchange->route, &meta);
    if (!name && *event != ITEM_BY_NAME)
        return ITEM_OMITTED;
    buf_add_edited_json(out, object,
                        &(struct meta_edit){ .name = name == meta.name ? NULL : name });
    return ITEM_KEPT;
}

static bool on_delivering(struct exchange *exchange)
{
    return deliveries_flush(((const struct presenter *)exchange->editor.arg)->sidecar->deliveries);
}

void presenter_attach(struct presenter *presenter)
{
    struct exchange *exchange = presenter->exchange;
    exchange->editor =
        (struct item_editor){ presenter->kind ? present_resource : present_alias, presenter };
    exchange->hooks.delivering = presenter->kind ? on_delivering : NULL;
    /* The owner of a Table row can be read only from the row's object, so its metadata is
     * requested. */
    if (same(route_get(&exchange->route, "includeObject"), "None"))
        route_set(&exchange->route, "includeObject", "Metadata");
}
