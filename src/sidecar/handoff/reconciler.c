#include "sidecar/handoff/reconciler.h"

#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "kube/object/edit.h"
#include "runtime/queue.h"
#include "sidecar/handoff/move_view.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/ownership.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/reporter.h"
#include "sidecar/store/informer.h"

#define WORKERS 16

struct reconciler {
    struct sidecar *sidecar;
    void (*fence_changed)(struct sidecar *sidecar);
    struct move_limits limits;
    struct queue *queue;
    struct vec jobs;
};

/* A request in flight for one step of a move. The job holds a reference on its resource. */
struct move_job {
    struct reconciler *reconciler;
    struct resource *resource;
    struct kube_call *call;
    enum move_step step;
    int64_t version, stale_below;
    char *from, *to;
    struct resource *owner_source; /* its release waits for this write; referenced */
};

static struct move_job *job_new(struct reconciler *reconciler, struct resource *resource,
                                enum move_step step, const char *to)
{
    const struct sidecar *sidecar = reconciler->sidecar;
    struct move_job *job = NEW(struct move_job);
    *job = (struct move_job){ .reconciler = reconciler,
                              .resource = resource_ref(resource),
                              .step = step,
                              .version = resource->api.version,
                              .stale_below = resource->api.stale_below,
                              .from = xstrdup(resource->api.marks.owner),
                              .to = xstrdup(to) };
    /* The label counts as a write in flight for the parent, or for the default owner's Lease, so
     * that it cannot be stored after that object has moved to another owner. */
    if (step == MOVE_LABEL && resource != sidecar->store.default_owner) {
        job->owner_source = resource_ref(ownership_source(sidecar, resource));
        job->owner_source->activity.writes++;
    }
    vec_push(&reconciler->jobs, job);
    return job;
}

static void job_free(struct move_job *job)
{
    vec_remove(&job->reconciler->jobs, job);
    resource_unref(job->resource);
    if (job->owner_source) {
        assert(job->owner_source->activity.writes > 0);
        job->owner_source->activity.writes--;
        reconciler_review_first(job->reconciler, job->owner_source);
        resource_unref(job->owner_source);
    }
    free(job->from);
    free(job->to);
    free(job);
}

static void finish(struct move_job *job, enum move_outcome outcome)
{
    struct reconciler *reconciler = job->reconciler;
    if (outcome == OUTCOME_PROGRESS) {
        queue_done(reconciler->queue, job->resource->key, 0);
        reconciler_review_first(reconciler, job->resource);
    } else if (outcome == OUTCOME_LOOK_AGAIN) {
        queue_continue(reconciler->queue, job->resource->key);
    } else {
        queue_retry(reconciler->queue, job->resource->key);
    }
    reconciler->fence_changed(reconciler->sidecar);
    job_free(job);
}

static void on_refreshed(const struct kube_reply *reply, void *arg)
{
    struct move_job *job = arg;
    struct resource *resource = job->resource;
    bool read =
        informer_record_reply(job->reconciler->sidecar->informer, resource, job->version, reply);
    if (read && resource->api.stale_below == job->stale_below)
        resource->api.stale_below = 0;
    if (read)
        move_on_refresh(&resource->move.state, clock_now());
    finish(job, read ? OUTCOME_LOOK_AGAIN : OUTCOME_FAILURE);
}

static void send_refresh(struct move_job *job)
{
    const struct resource *resource = job->resource;
    AUTO_FREE char *path = kind_path(resource->kind->kind, resource->namespace, resource->name);
    struct kube_request request = { .path = path, .accept = informer_accept(resource->kind) };
    job->call = kube_fetch(job->reconciler->sidecar->kube, &request, on_refreshed, job);
}

static void report_failure(struct move_job *job, const struct kube_reply *reply)
{
    const struct sidecar *sidecar = job->reconciler->sidecar;
    struct error err = {
        .message =
            "the API server accepted the patch but changed nothing; a mutating webhook may undo it"
    };
    if (!reply->status && !reply->sent)
        return;
    if (!kube_ok(reply))
        kube_explain(reply, &err);
    if (job->step == MOVE_RELEASE || job->step == MOVE_DRY_RUN_RELEASE)
        set_string(&job->resource->move.blocked, err.message);
    struct object_ref ref = resource_object(job->resource);
    events_emit(sidecar->events, &ref, EVENT_WARNING, "HandoffBlocked",
                "%s cannot write this resource's labels: %s", sidecar->me, err.message);
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct move_job *job = arg;
    struct sidecar *sidecar = job->reconciler->sidecar;
    struct resource *resource = job->resource;
    struct meta meta;
    meta_read(kube_ok(reply) ? reply->body : span_of(NULL), &meta);
    bool unknown = job->step != MOVE_DRY_RUN_RELEASE && kube_outcome_unknown(reply);
    struct move_reply answer = { job->step, job->version, meta.version,
                                 reply->status == 409 || reply->status == 404,
                                 owner_lease_write_ends(sidecar->lease, unknown) };
    if (job->owner_source)
        job->owner_source->activity.unsettled_until =
            MAX(job->owner_source->activity.unsettled_until, answer.may_be_stored_until);

    enum move_outcome outcome = move_on_reply(&answer, &resource->move, &resource->api.stale_below);
    if (outcome == OUTCOME_FAILURE) {
        report_failure(job, reply);
    } else if (outcome == OUTCOME_PROGRESS) {
        enum move_step wakes = resource->kind->rules->wake_annotation ? MOVE_WAKE : MOVE_NUDGE;
        resource->activity.needs_wake &= job->step != wakes;
        informer_record(sidecar->informer, resource->kind, reply->body);
        reporter_step(sidecar->reporter, resource, job->step, job->from, job->to);
    } else if (kube_ok(reply)) {
        set_string(&resource->move.blocked, NULL);
    }
    finish(job, outcome);
}

static bool may_send(void *arg)
{
    const struct move_job *job = arg;
    return owner_lease_state(job->reconciler->sidecar->lease) == LEASE_ACTIVE &&
           (job->step != MOVE_TAKE_OVER || takeover_holds(job->resource->move.takeover, job->from));
}

static void send_write(struct move_job *job, const char *name, const char *type, const char *body)
{
    static const struct kube_handler handler = { .may_send = may_send, .done = on_written };
    struct sidecar *sidecar = job->reconciler->sidecar;
    const struct managed_kind *kind = job->resource->kind;
    int64_t timeout = sidecar->options->write_timeout;
    AUTO_FREE char *base = kind_path(kind->patched_kind, job->resource->namespace, name);
    AUTO_FREE char *path =
        format("%s?fieldManager=baton&timeout=%s%s", base, format_duration(timeout).text,
               job->step == MOVE_DRY_RUN_RELEASE ? "&dryRun=All" : "");
    struct kube_request request = { .method = name ? "PATCH" : "POST",
                                    .path = path,
                                    .accept = informer_accept(kind),
                                    .content_type = type,
                                    .body = span_of(body),
                                    .timeout_ms = timeout + SECOND };
    owner_lease_write_begins(sidecar->lease);
    job->call = kube_send(sidecar->kube, &request, &handler, job);
}

/* Returns the merge patch for the job's step, which the caller frees. Returns NULL if a label's
 * value is not a valid owner id. */
static char *patch_for(const struct move_job *job)
{
    /* A nudge is a claim on a resource that this owner already has. The next pass withdraws the
     * claim. */
    static const enum baton_step protocol[] = {
        [MOVE_LABEL] = BATON_STEP_HAND_OFF,    [MOVE_CLAIM] = BATON_STEP_CLAIM,
        [MOVE_WITHDRAW] = BATON_STEP_WITHDRAW, [MOVE_DRY_RUN_RELEASE] = BATON_STEP_HAND_OFF,
        [MOVE_RELEASE] = BATON_STEP_HAND_OFF,  [MOVE_TAKE_OVER] = BATON_STEP_TAKE,
        [MOVE_NUDGE] = BATON_STEP_CLAIM,
    };
    const struct sidecar *sidecar = job->reconciler->sidecar;
    const struct keys *keys = &sidecar->keys;
    if (job->step == MOVE_WAKE)
        return metadata_patch(json_build("{s:{s:s}}", "annotations",
                                         job->resource->kind->rules->wake_annotation,
                                         format_micro_time(clock_wall()).text),
                              job->version);
    /* If the desired label still names the old owner, it changes too. Otherwise the resource would
     * count as moving forever. */
    if (job->step == MOVE_TAKE_OVER && same(job->resource->api.marks.desired, job->from))
        return metadata_patch(json_build("{s:{s:s,s:s},s:{s:n}}", "labels", keys->owner, job->to,
                                         keys->desired, job->to, "annotations", keys->claim),
                              job->version);
    char patch[BATON_PATCH_SIZE];
    AUTO_FREE char *version = format("%" PRId64, job->version);
    int length = baton_step_patch(patch, sizeof patch, protocol[job->step], keys->prefix,
                                  sidecar->me, job->to, version, clock_wall() / SECOND);
    return length < 0 ? NULL : xstrdup(patch);
}

static void send_patch(struct move_job *job)
{
    AUTO_FREE char *patch = patch_for(job);
    if (patch)
        send_write(job, job->resource->name, TYPE_MERGE_PATCH, patch);
    else
        finish(job, OUTCOME_FAILURE);
}

static void create_default_lease(struct reconciler *reconciler, struct resource *lease,
                                 const char *last_owner)
{
    const struct sidecar *sidecar = reconciler->sidecar;
    struct move_job *job =
        job_new(reconciler, lease, MOVE_LABEL, last_owner ? last_owner : sidecar->me);
    json_auto_t *object =
        json_build("{s:{s:s,s:{s:s,s:s}}}", "metadata", "name", lease->name, "labels",
                   OPERATOR_LABEL, sidecar->options->operator_name, sidecar->keys.owner, job->to);
    AUTO_FREE char *body = json_text(object);
    send_write(job, NULL, TYPE_JSON, body);
}

static void keep_plan(struct reconciler *reconciler, struct resource *resource,
                      const struct move_view *view, const struct move_plan *plan)
{
    struct sidecar *sidecar = reconciler->sidecar;
    struct move_progress *move = &resource->move;
    bool reopened = move->state.closed && !plan->state.closed;
    move->state = plan->state;
    takeover_set(sidecar->lease, &move->takeover,
                 plan->wants_owners_lease ? resource->api.marks.owner : NULL);
    if (plan->step != MOVE_REFRESH && (plan->wait != move->wait || plan->overdue)) {
        move->wait = plan->wait;
        reporter_wait(sidecar->reporter, resource, plan->overdue);
    }
    if (plan->wants_restart)
        restarter_request(sidecar->restarter,
                          view->needs_restart ? RESTART_RETURNING : RESTART_GAINED, resource);
    if (plan->state.closed && resource->activity.tunnels)
        reconciler->fence_changed(sidecar);
    /* The dead owner's Lease may already be held for another resource, so no event would trigger
     * the next pass. */
    bool ready = plan->wait == WAIT_TAKEOVER && takeover_holds(move->takeover, view->marks.owner);
    if (reopened || ready)
        reconciler_review(reconciler, resource);
}

static void work(const char *key, void *arg)
{
    struct reconciler *reconciler = arg;
    struct sidecar *sidecar = reconciler->sidecar;
    struct resource *resource = store_get(&sidecar->store, key);
    if (!resource) {
        queue_done(reconciler->queue, key, 0);
        return;
    }
    struct move_view view = move_view_of(sidecar, resource);
    struct move_plan plan = plan_move(&view, &reconciler->limits, clock_now());
    keep_plan(reconciler, resource, &view, &plan);

    if (plan.step == MOVE_REFRESH)
        send_refresh(job_new(reconciler, resource, plan.step, NULL));
    else if (plan.step != MOVE_NONE)
        send_patch(job_new(reconciler, resource, plan.step, plan.new_owner));
    else if (resource == sidecar->store.default_owner && !view.living && view.active &&
             !view.removing)
        create_default_lease(reconciler, resource, view.last_owner);
    else
        queue_done(reconciler->queue, key, plan.wake_at);
}

static void add(struct reconciler *reconciler, const struct resource *resource)
{
    if (!move_is_settled(reconciler->sidecar, resource))
        queue_add(reconciler->queue, resource->key);
}

void reconciler_review_all(struct reconciler *reconciler)
{
    reconciler_review_first(reconciler, reconciler->sidecar->store.default_owner);
    MAP_FOREACH (const struct resource *, resource, &reconciler->sidecar->store.resources)
        add(reconciler, resource);
}

void reconciler_review(struct reconciler *reconciler, const struct resource *resource)
{
    if (resource == reconciler->sidecar->store.default_owner) {
        reconciler_review_all(reconciler);
        return;
    }
    VEC_FOREACH (const struct resource *, dependent, &resource->api.referrers)
        add(reconciler, dependent);
    for (const struct resource *parent = resource->api.parent; parent; parent = parent->api.parent)
        add(reconciler, parent);
    /* A resource with a closed fence or a removed label goes first, because its writes are held or
     * refused until the label is right. */
    if (resource->move.state.closed || (!resource->api.marks.owner && resource->api.last_owner))
        reconciler_review_first(reconciler, resource);
    else
        add(reconciler, resource);
}

void reconciler_review_first(struct reconciler *reconciler, const struct resource *resource)
{
    if (!move_is_settled(reconciler->sidecar, resource))
        queue_add_first(reconciler->queue, resource->key);
}

struct reconciler *reconciler_new(struct sidecar *sidecar, void (*fence_changed)(struct sidecar *))
{
    const struct sidecar_options *options = sidecar->options;
    struct reconciler *reconciler = NEW(struct reconciler);
    reconciler->sidecar = sidecar;
    reconciler->fence_changed = fence_changed;
    reconciler->limits = (struct move_limits){ options->quiet_period, options->quiet_timeout,
                                               options->busy_timeout, options->lease_duration / 3 };
    reconciler->queue = queue_new(kube_loop(sidecar->kube), WORKERS, work, reconciler);
    return reconciler;
}

void reconciler_free(struct reconciler *reconciler)
{
    if (!reconciler)
        return;
    while (reconciler->jobs.count) {
        struct move_job *job = reconciler->jobs.items[0];
        kube_cancel(job->call);
        job_free(job);
    }
    vec_free(&reconciler->jobs);
    queue_free(reconciler->queue);
    free(reconciler);
}
