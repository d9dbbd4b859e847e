#include "sidecar/filters/write_view.h"

#include "base/text.h"
#include "kube/object/field.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/store/deliveries.h"

static bool is_target(const struct write_lookups *lookups, const struct resource *resource)
{
    const struct route *route = &lookups->exchange->route;
    return resource->kind == lookups->kind && same(resource->name, route->name) &&
           same(resource->namespace, route->namespace);
}

/* True if the write is based on a copy of the resource that had the sidecar's pause mark. Such a
 * write is refused: a paused operator may remove a finalizer without cleaning up, and an update
 * would store the mark. */
static bool is_from_marked_copy(const struct write_lookups *lookups,
                                const struct resource *resource)
{
    const struct profile_kind *rules = resource->kind->rules;
    const struct body *body = &lookups->body;
    if (!resource->delivered.marked || !resource_delivered_is_current(resource))
        return false;
    bool target = is_target(lookups, resource);
    int64_t version = target ? body->meta.version : 0;
    if (version && version <= resource->delivered.withheld_version)
        return true;
    /* A mark in a copy that was read after this owner gained the resource was set by the operator
     * itself. */
    struct span object = buf_span(body->extract.size ? &body->extract : &body->bytes);
    return (target || after_prefix(rules->pause_path, ".metadata.")) &&
           span_is(field_get(object, rules->pause_path), rules->pause_value) &&
           !resource->api.has_pause_mark && version < resource->api.gained_version;
}

static bool is_undelivered(const struct write_lookups *lookups, const struct resource *resource,
                           bool is_parent)
{
    const struct sidecar *sidecar = lookups->sidecar;
    enum view view = resource->kind->rules->view;
    if (view == VIEW_PAUSED)
        return ownership_is_undelivered(sidecar, resource) ||
               is_from_marked_copy(lookups, resource);
    if (view != VIEW_HIDDEN)
        return false;
    /* An operator that believes that a parent is gone may mark its dependents as failed, or remove
     * their finalizers. */
    return (is_parent && ownership_is_undelivered(sidecar, resource)) ||
           (ownership_misled(resource) == MISLED_BY_DELETED &&
            restarter_is_possible(sidecar->restarter));
}

static struct subject_view view_subject(const struct write_lookups *lookups,
                                        const struct resource *resource, bool is_parent)
{
    const struct sidecar *sidecar = lookups->sidecar;
    const struct resource *parent = resource_is_dependent(resource) ? resource->api.parent : NULL;
    struct subject_view view = {
        .is_parent = is_parent,
        .gone = !resource_lives(resource),
        .mine = store_is_mine(&sidecar->store, resource),
        .closed = ownership_is_closed(sidecar, resource),
        .undelivered = is_undelivered(lookups, resource, is_parent),
        .misled = ownership_misled(resource),
    };
    if (resource->api.presence == PRESENCE_UNKNOWN ||
        (parent && parent->api.presence == PRESENCE_UNKNOWN))
        view.arriving = true;
    else if (!view.mine && !view.gone)
        view.arriving = resource == sidecar->store.default_owner
                            ? ownership_is_predecessor(sidecar, resource->api.marks.owner)
                            : ownership_expects(sidecar, resource, resource->api.marks.owner);
    /* This version also cleans up for its predecessor, which may have been stopped before it
     * finished. */
    view.mine |= view.gone && ownership_is_predecessor(sidecar, resource->api.last_owner);
    return view;
}

static void view_subjects(const struct write_lookups *lookups, struct write_evaluation *evaluation)
{
    VEC_FOREACH (struct resource *, subject, &lookups->attribution.subjects) {
        /* Cleaning up after a terminating dependent is allowed, whatever the operator believes of
         * its parent. */
        bool ending = false;
        for (struct resource *resource = subject; resource;
             resource = ownership_parent(lookups->sidecar, resource)) {
            size_t at = evaluation->resources.count;
            evaluation->subjects =
                xrealloc(evaluation->subjects, (at + 1) * sizeof *evaluation->subjects);
            evaluation->subjects[at] = view_subject(lookups, resource, resource != subject);
            evaluation->subjects[at].misled = ending ? NOT_MISLED : evaluation->subjects[at].misled;
            ending |= resource->api.terminating;
            vec_push(&evaluation->resources, resource);
        }
    }
    evaluation->view.subjects = evaluation->subjects;
    evaluation->view.subject_count = evaluation->resources.count;
}

static bool was_created_by_operator(const struct write_lookups *lookups)
{
    const struct deliveries *deliveries = lookups->sidecar->deliveries;
    struct span target = buf_span(&lookups->attribution.target);
    struct meta meta;
    if (!lookups->attribution.collection)
        return meta_read(target, &meta) && deliveries_was_created(deliveries, meta.uid);
    for (struct scan it = scan_array(scan_get(target, "items")); scan_next(&it);)
        if (!meta_read(it.value, &meta) || !deliveries_was_created(deliveries, meta.uid))
            return false;
    return !lookups->attribution.unreadable;
}

static bool may_remove_owner(const struct write_lookups *lookups)
{
    const struct route *route = &lookups->exchange->route;
    if (lookups->effect != EFFECT_UNKNOWN && !lookups->no_dry_run)
        return lookups->removes_owner;
    struct span owners =
        scan_path(buf_span(&lookups->attribution.target), "metadata.ownerReferences");
    for (struct scan it = scan_array(owners); scan_next(&it);) {
        AUTO_FREE char *uid = scan_dup(scan_get(it.value, "uid"));
        if (body_may_remove_owner(&lookups->body, route, or_empty(uid)))
            return true;
    }
    /* A resource of the operator's own kinds is not read, since the store has it. */
    VEC_FOREACH (const struct resource *, resource, &lookups->attribution.subjects)
        if (is_target(lookups, resource) && resource->api.has_owners && resource->api.parent)
            return body_may_remove_owner(&lookups->body, route,
                                         or_empty(resource->api.parent->api.uid));
    return false;
}

static bool may_be_shared(const struct write_evaluation *evaluation)
{
    bool other_owner = false;
    for (size_t i = 0; i < evaluation->view.subject_count; i++)
        other_owner |= !evaluation->subjects[i].mine;
    return evaluation->view.untied || other_owner;
}

static void view_shared(const struct write_lookups *lookups, struct write_evaluation *evaluation)
{
    const struct sidecar *sidecar = lookups->sidecar;
    const struct route *route = &lookups->exchange->route;
    const struct write_view *view = &evaluation->view;
    AUTO_FREE char *resource = route_kind_name(route);
    enum shared_rule rule = lookups->kind || !route->name
                                ? SHARED_UNDECLARED
                                : profile_shared_rule(&sidecar->profile, resource, route->name);
    /* A token request stores nothing, so it need not be known whose service account it is for. */
    bool unreadable = lookups->attribution.unreadable && !same(route->subresource, "token");
    /* ownership_view_gaps() walks every resource, so it is skipped where its result cannot
     * matter. */
    if (view->action == ACTION_CREATE ? unreadable : view->untied || !lookups->kind)
        evaluation->gaps = ownership_view_gaps(sidecar);
    /* The children of a kind that is not served count as untied, so a hidden resource that the
     * store does not have counts too. */
    enum misled misled = evaluation->gaps.misled ? ownership_misled(evaluation->gaps.misled)
                         : deliveries_missed_unknown(sidecar->deliveries) ? MISLED_BY_LIST
                                                                          : NOT_MISLED;
    evaluation->writer = ownership_writer(sidecar, rule);
    evaluation->view.shared = (struct shared_view){
        .rule = rule,
        .is_writer = same(evaluation->writer, sidecar->me),
        .writer_unknown = !evaluation->writer,
        .hidden = evaluation->gaps.hidden ||
                  (view->action == ACTION_DELETE &&
                   deliveries_has(sidecar->deliveries, PROCESS_MISSED_UNWATCHED)),
        .misled = misled,
        .unreadable = unreadable,
        .no_dry_run = lookups->no_dry_run,
    };
}

void write_evaluate(const struct write_lookups *lookups, enum action action,
                    struct write_evaluation *ret)
{
    const struct sidecar *sidecar = lookups->sidecar;
    const struct route *route = &lookups->exchange->route;
    *ret = (struct write_evaluation){ .view = {
                                          .action = action,
                                          .lease = owner_lease_state(sidecar->lease),
                                          .can_restart = restarter_is_possible(sidecar->restarter),
                                          .untied = lookups->attribution.untied,
                                          .co_owned = lookups->attribution.co_owned,
                                          .pod = route_is(route, "", "pods"),
                                          .effect = lookups->effect,
                                      } };
    if (deliveries_any_withheld(sidecar->deliveries)) {
        ret->view.created_by_operator = was_created_by_operator(lookups);
        ret->view.may_scale_to_zero =
            action == ACTION_UPDATE && body_may_scale_to_zero(&lookups->body, route);
        ret->view.may_remove_owner =
            action == ACTION_UPDATE && !ret->view.untied && may_remove_owner(lookups);
    }
    view_subjects(lookups, ret);
    if (may_be_shared(ret))
        view_shared(lookups, ret);
    ret->decision = decide_write(&ret->view);
}

void write_evaluation_free(struct write_evaluation *evaluation)
{
    vec_free(&evaluation->resources);
    free(evaluation->subjects);
}

struct resource *write_evaluation_blocker(const struct write_evaluation *evaluation)
{
    const struct subject_view *blocker = evaluation->decision.blocker;
    return blocker ? evaluation->resources.items[blocker - evaluation->subjects] : NULL;
}
