#include "sidecar/filters/outcome.h"

#include "base/text.h"
#include "sidecar/handoff/reconciler.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/faults.h"
#include "sidecar/report/reporter.h"
#include "sidecar/report/shared_changes.h"
#include "sidecar/store/deliveries.h"
#include "sidecar/store/informer.h"

static bool is_operators_dry_run(const struct write_lookups *lookups)
{
    return route_get(&lookups->exchange->route, "dryRun") != NULL;
}

static bool spans_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* Records an object whose write would be refused if another version had some of the resources. */
static void note_if_untied(const struct write_lookups *lookups, const struct kube_reply *reply,
                           bool unconditional_shared)
{
    const struct attribution *attribution = &lookups->attribution;
    const struct exchange *exchange = lookups->exchange;
    struct sidecar *sidecar = lookups->sidecar;
    bool several_owners = attribution->co_owned && attribution->subjects.count > 1;
    if (lookups->kind || !((attribution->untied && unconditional_shared) || several_owners))
        return;
    AUTO_FREE char *resource = route_kind_name(&exchange->route);
    struct meta before, after;
    meta_read(buf_span(&attribution->target), &before);
    meta_read(reply->body, &after);
    bool created = reply->status == 201 && exchange->action != ACTION_DELETE;
    bool unchanged = exchange->action == ACTION_UPDATE && before.version == after.version;
    const char *name = created ? lookups->body.meta.name : exchange->route.name;
    if (unchanged || (created && exchange->route.subresource) ||
        (several_owners && (created || !spans_equal(before.owners, after.owners))) ||
        profile_shared_rule(&sidecar->profile, resource, name) != SHARED_UNDECLARED)
        return;
    reporter_untied(sidecar->reporter, &exchange->route, created ? &lookups->body.meta : &before,
                    created);
}

void outcome_answered(const struct write_lookups *lookups, const struct kube_reply *reply)
{
    const struct attribution *attribution = &lookups->attribution;
    struct meta before;
    if (!attribution->subjects.count || is_operators_dry_run(lookups))
        return;
    const struct resource *resource = attribution->subjects.items[0];
    meta_read(buf_span(&attribution->target), &before);
    faults_note_write(lookups->sidecar->faults, resource, lookups->exchange,
                      lookups->exchange->route.name ? "" : lookups->body.meta.name,
                      before.version ? before.version : resource->api.version, reply);
}

/* True for a patch that changed nothing in the fields that it names. An empty patch comes from a
 * comparison of the whole object. */
static bool is_partial_no_op(const struct write_lookups *lookups)
{
    const struct body *body = &lookups->body;
    return lookups->effect == EFFECT_NONE &&
           (body->form == BODY_MERGE_PATCH || body->form == BODY_JSON_PATCH) &&
           span_trim(buf_span(&body->bytes)).size > strlen("{}");
}

void outcome_stored(const struct write_lookups *lookups, const struct kube_reply *reply,
                    bool unconditional_shared)
{
    const struct exchange *exchange = lookups->exchange;
    struct sidecar *sidecar = lookups->sidecar;
    struct meta meta;
    if (is_operators_dry_run(lookups))
        return;
    note_if_untied(lookups, reply, unconditional_shared);
    if (lookups->attribution.untied || lookups->attribution.co_owned)
        shared_changes_forget(sidecar->shared_changes, &exchange->route, is_partial_no_op(lookups));
    if (lookups->attribution.subjects.count)
        restarter_note_activity(sidecar->restarter);
    if (exchange->action == ACTION_DELETE) {
        if (meta_read(buf_span(&lookups->attribution.target), &meta))
            deliveries_note_deleted(sidecar->deliveries, meta.uid);
        return;
    }
    if (lookups_target_is_recallable(lookups) && lookups->attribution.subjects.count) {
        AUTO_FREE char *path = route_object_path(&exchange->route);
        recent_writes_note_written(&sidecar->recent_writes, path, reply->body);
    }
    if (lookups->kind)
        informer_record(sidecar->informer, lookups->kind, reply->body);
    if (reply->status == 201 && !exchange->route.subresource &&
        deliveries_any_withheld(sidecar->deliveries) && !route_is(&exchange->route, "", "pods") &&
        meta_read(reply->body, &meta))
        deliveries_note_created(sidecar->deliveries, meta.uid);
    VEC_FOREACH (struct resource *, resource, &lookups->attribution.subjects)
        if (!resource->kind->rules->wake_annotation && !resource->kind->rules->restart_after_gain)
            resource->activity.needs_wake = false;
}

/* True if a restart would not help: the next pod would also have to list first, and so would be
 * restarted for the same write. */
static bool restart_would_repeat(const struct sidecar *sidecar)
{
    return !sidecar->options->restart_command && restarter_is_possible(sidecar->restarter) &&
           owner_lease_awaits_first_lists(sidecar->lease);
}

void outcome_wake_later(const struct write_lookups *lookups)
{
    struct sidecar *sidecar = lookups->sidecar;
    VEC_FOREACH (struct resource *, subject, &lookups->attribution.subjects) {
        if (subject->kind->rules->restart_after_gain && restart_would_repeat(sidecar))
            continue;
        if (resource_lives(subject) && !is_operators_dry_run(lookups) &&
            ownership_expects(sidecar, subject, subject->api.marks.owner)) {
            subject->activity.needs_wake = true;
            reconciler_review(sidecar->reconciler, subject);
        }
    }
}

/* Records what must change before a held-back write to a shared object can pass. A condition that
 * already holds is not recorded, because the operator would then be restarted in a loop. */
static void wait_to_be_writer(struct sidecar *sidecar, const struct write_evaluation *evaluation)
{
    const struct write_view *view = &evaluation->view;
    enum shared_rule rule = view->shared.rule;
    bool active = view->lease == LEASE_ACTIVE;
    bool is_default = same(ownership_writer(sidecar, SHARED_DEFAULT), sidecar->me);
    if (rule != SHARED_UNDECLARED && !(active && view->shared.is_writer))
        deliveries_add(sidecar->deliveries, rule == SHARED_NEWEST ? PROCESS_WAITS_FOR_NEWEST
                                                                  : PROCESS_WAITS_FOR_DEFAULT);
    else if (!active || !is_default || evaluation->gaps.hidden)
        deliveries_add(sidecar->deliveries, PROCESS_WAITS_FOR_FULL_VIEW);
    restarter_review(sidecar->restarter);
}

void outcome_held_back(const struct write_lookups *lookups,
                       const struct write_evaluation *evaluation)
{
    struct sidecar *sidecar = lookups->sidecar;
    const struct route *route = &lookups->exchange->route;
    enum refusal_cause cause = evaluation->decision.cause;
    struct resource *blocker = write_evaluation_blocker(evaluation);
    if (is_operators_dry_run(lookups))
        return;
    if (cause == CAUSE_FALSE_ABSENCE) {
        if (blocker)
            blocker->activity.delete_refused = true;
        restarter_request(sidecar->restarter, RESTART_DELETE_REFUSED,
                          blocker ? blocker : evaluation->gaps.misled);
        return;
    }
    if (evaluation->decision.result == WRITE_DRY_RUN)
        reporter_dry_run(sidecar->reporter, route);
    else if (cause == CAUSE_SHARED)
        reporter_shared_refusal(sidecar->reporter, route);
    if (evaluation->decision.shared && !(cause == CAUSE_NO_LEASE && restart_would_repeat(sidecar)))
        wait_to_be_writer(sidecar, evaluation);
    /* The operator is woken only after a temporary refusal. A write that is refused by the rules
     * for shared objects, or because the resource has another owner, would be refused again. */
    bool passing = cause == CAUSE_NOT_OWNER ? evaluation->decision.result == WRITE_HOLD
                                            : cause != CAUSE_SHARED;
    if (passing && (cause != CAUSE_UNDELIVERED || ownership_is_undelivered(sidecar, blocker)))
        outcome_wake_later(lookups);
}
