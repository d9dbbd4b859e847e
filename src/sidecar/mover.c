#include "sidecar/mover.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/queue.h"
#include "sidecar/election.h"
#include "sidecar/journal.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"
#include "sidecar/writes.h"

#define WORKERS 16

struct mover {
    struct sidecar *sidecar;
    struct move_limits limits;
    struct queue *queue;
    struct vec jobs;
};

/* One request for one resource, which stays pinned meanwhile. */
struct job {
    struct mover *mover;
    struct resource *resource;
    struct kube_call *call;
    enum move_step step;
    int64_t version, stale_below;
    char *from, *heir;
    struct resource *guardian; /* whose release waits for this write; pinned */
};

static bool is_alive(const struct mover *mover, const char *id)
{
    return owner_alive(roster_find(tenure_roster(mover->sidecar->tenure), id), clock_now());
}

/* Its last owner, unless that id has left for good. */
static const char *known_last_owner(const struct mover *mover, const struct resource *resource)
{
    const struct sidecar *sidecar = mover->sidecar;
    return roster_find(tenure_roster(sidecar->tenure), resource->last_owner) ? resource->last_owner
                                                                             : NULL;
}

/* The resource whose owner should have this one, if it had none. */
static struct resource *guardian_of(const struct mover *mover, const struct resource *resource)
{
    struct resource *parent = resource->parent;
    bool cleaning_up =
        parent && known_last_owner(mover, parent) && is_alive(mover, parent->last_owner);
    return parent && (parent->presence != PRESENCE_GONE || cleaning_up)
               ? parent
               : mover->sidecar->ledger.default_owner;
}

static bool is_orphan(const struct resource *resource)
{
    return resource->source->follows && !is_empty(resource->marks.owner) &&
           (!resource->parent || resource->parent->presence == PRESENCE_GONE);
}

struct resource *mover_leader(const struct mover *mover, const struct resource *resource)
{
    const struct ledger *ledger = &mover->sidecar->ledger;
    if (!resource->source->follows || resource->presence != PRESENCE_LIVING)
        return NULL;
    /* Sidecars remember different things of a deleted leader, so here only its label counts. */
    if (is_orphan(resource))
        return is_alive(mover, resource->marks.owner) ? NULL : ledger->default_owner;
    struct resource *leader = guardian_of(mover, resource);
    return leader == ledger->default_owner && ledger->share_unowned ? NULL : leader;
}

static void view_guardian(const struct mover *mover, const struct resource *resource,
                          struct move_view *view)
{
    const struct ledger *ledger = &mover->sidecar->ledger;
    const struct resource *guardian =
        view->follower ? mover_leader(mover, resource) : guardian_of(mover, resource);
    if (resource == ledger->default_owner) {
        view->guardian = view->me;
    } else if (guardian) {
        bool gone = guardian->presence == PRESENCE_GONE && guardian != ledger->default_owner;
        view->guardian = gone ? guardian->last_owner : guardian->marks.owner;
        view->guardian_closed = guardian->move.closed;
    }
    view->guardian_alive = is_alive(mover, view->guardian);
}

static struct move_view view_of(const struct mover *mover, const struct resource *resource)
{
    const struct sidecar *sidecar = mover->sidecar;
    struct move_view view = {
        .me = sidecar->me,
        .active = tenure_standing(sidecar->tenure) == STANDING_ACTIVE,
        .watched = sight_watches(sidecar->sight, resource) && !elections_rival(sidecar->elections),
        .share_unowned = sidecar->ledger.share_unowned && resource != sidecar->ledger.default_owner,
        .living = resource->presence == PRESENCE_LIVING,
        .stale = resource_stale(resource),
        .terminating = resource->terminating,
        .busy = resource->busy != NULL,
        .version = resource->version,
        .marks = resource->marks,
        .desired_alive = is_alive(mover, resource->marks.desired),
        .owner_alive = is_alive(mover, resource->marks.owner),
        .holds_owners_lease = loan_held(resource->loan, resource->marks.owner),
        .last_owner = known_last_owner(mover, resource),
        .last_owner_alive = is_alive(mover, resource->last_owner),
        .unlabelled_at = resource->changed_hands_at,
        .follower = resource->source->follows != NULL,
        .orphan = is_orphan(resource),
        .reconnecting = sight_reconnecting(sidecar->sight),
        .writes = resource->writes,
        .tunnels = resource->tunnels,
        .last_write_at = resource->last_write_at,
        .unsettled_until = resource->unsettled_until,
        .missed = resource->missed,
        .blocked = resource->blocked != NULL,
        .state = resource->move,
    };
    view_guardian(mover, resource, &view);
    /* A follower's operator has no use for a nudge while the leader's fence would refuse it. */
    if (view.follower && view.guardian)
        view.missed &= same(view.guardian, view.me) && !view.guardian_closed;
    return view;
}

bool mover_expects(const struct mover *mover, const struct resource *resource)
{
    struct move_view view = view_of(mover, resource);
    view.active = true;
    view.stale = false;
    struct move_plan plan = plan_move(&view, &mover->limits, clock_now());
    return plan.step == MOVE_LABEL && same(plan.heir, view.me);
}

static struct job *job_new(struct mover *mover, struct resource *resource, enum move_step step,
                           const char *heir)
{
    struct job *job = NEW(struct job);
    *job = (struct job){ .mover = mover,
                         .resource = resource,
                         .step = step,
                         .version = resource->version,
                         .stale_below = resource->stale_below,
                         .from = xstrdup(resource->marks.owner),
                         .heir = xstrdup(heir) };
    resource->pins++;
    /* Or a resource could be adopted just after its adopter has ceased to be the default owner. */
    if (step == MOVE_LABEL && resource != mover->sidecar->ledger.default_owner) {
        job->guardian = guardian_of(mover, resource);
        job->guardian->pins++;
        job->guardian->writes++;
    }
    vec_push(&mover->jobs, job);
    return job;
}

static void job_free(struct job *job)
{
    vec_remove(&job->mover->jobs, job);
    job->resource->pins--;
    if (job->guardian) {
        job->guardian->pins--;
        job->guardian->writes--;
        mover_hurry(job->mover, job->guardian);
    }
    free(job->from);
    free(job->heir);
    free(job);
}

enum outcome { OUTCOME_PROGRESS, OUTCOME_LOOK_AGAIN, OUTCOME_FAILURE };

static void finish(struct job *job, enum outcome outcome)
{
    struct mover *mover = job->mover;
    if (outcome == OUTCOME_PROGRESS) {
        queue_done(mover->queue, job->resource->key, 0);
        mover_hurry(mover, job->resource);
    } else if (outcome == OUTCOME_LOOK_AGAIN) {
        queue_continue(mover->queue, job->resource->key);
    } else {
        queue_retry(mover->queue, job->resource->key);
    }
    writes_review(mover->sidecar->writes);
    job_free(job);
}

static void on_refreshed(const struct kube_reply *reply, void *arg)
{
    struct job *job = arg;
    struct resource *resource = job->resource;
    bool read = ledger_learn_reply(&job->mover->sidecar->ledger, resource, job->version, reply);
    if (read && resource->stale_below == job->stale_below)
        resource->stale_below = 0;
    if (read && clock_now() >= resource->move.doubt_until)
        resource->move.doubt_version = 0;
    finish(job, read ? OUTCOME_LOOK_AGAIN : OUTCOME_FAILURE);
}

static void note_failure(struct job *job, const struct kube_reply *reply, int64_t lands_until)
{
    struct resource *resource = job->resource;
    struct error err = {
        .message = "the API server took the patch but changed nothing; a webhook may undo it"
    };
    if (!kube_ok(reply))
        kube_explain(reply, &err);
    bool releasing = job->step == MOVE_RELEASE || job->step == MOVE_REHEARSE;
    bool moved_label = job->step == MOVE_RELEASE || job->step == MOVE_TAKE_OVER;
    if (lands_until && moved_label) {
        resource->move.doubt_version = job->version;
        resource->move.doubt_until = lands_until;
    } else {
        resource->move.closed = false;
    }
    if (!reply->status && !reply->sent)
        return;
    if (releasing)
        set_string(&resource->blocked, err.message);
    struct object_ref ref = resource_ref(resource);
    events_emit(job->mover->sidecar->events, &ref, EVENT_WARNING, "HandoffBlocked",
                "%s cannot write its labels: %s", job->mover->sidecar->me, err.message);
}

static enum outcome take_reply(struct job *job, const struct kube_reply *reply)
{
    struct sidecar *sidecar = job->mover->sidecar;
    struct resource *resource = job->resource;
    struct meta meta;
    /* A second conflict at one version is not the sign of a newer one. */
    if ((reply->status == 409 || reply->status == 404) &&
        resource->conflict_below != job->version + 1) {
        resource->conflict_below = job->version + 1;
        resource->stale_below = MAX(resource->stale_below, job->version + 1);
        return OUTCOME_LOOK_AGAIN;
    }
    if (kube_ok(reply) && job->step == MOVE_REHEARSE) {
        set_string(&resource->blocked, NULL);
        return OUTCOME_LOOK_AGAIN;
    }
    if (!kube_ok(reply) || (meta_read(reply->body, &meta) && meta.version == job->version))
        return OUTCOME_FAILURE;
    /* Should the reply be of no use, the fence stays as it is until a live read. */
    resource->stale_below = MAX(resource->stale_below, job->version + 1);
    resource->missed &= job->step != MOVE_NUDGE;
    ledger_learn(&sidecar->ledger, resource->source, reply->body);
    journal_step(sidecar->journal, resource, job->step, job->from, job->heir);
    return OUTCOME_PROGRESS;
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct job *job = arg;
    bool unknown = job->step != MOVE_REHEARSE && kube_outcome_unknown(reply);
    int64_t lands_until = tenure_write_ends(job->mover->sidecar->tenure, unknown);
    enum outcome outcome = take_reply(job, reply);
    if (outcome == OUTCOME_FAILURE)
        note_failure(job, reply, lands_until);
    finish(job, outcome);
}

static bool may_send(void *arg)
{
    const struct job *job = arg;
    return tenure_standing(job->mover->sidecar->tenure) == STANDING_ACTIVE &&
           (job->step != MOVE_TAKE_OVER || loan_held(job->resource->loan, job->from));
}

static void send_write(struct job *job, const char *name, const char *type, const char *body)
{
    static const struct kube_handler handler = { .may_send = may_send, .done = on_written };
    struct sidecar *sidecar = job->mover->sidecar;
    const struct source *source = job->resource->source;
    int64_t timeout = sidecar->options->write_timeout;
    AUTO_FREE char *base = kind_path(source->kind, job->resource->namespace, name);
    AUTO_FREE char *path =
        format("%s?fieldManager=baton&timeout=%s%s", base, format_duration(timeout).text,
               job->step == MOVE_REHEARSE ? "&dryRun=All" : "");
    struct kube_request request = { .method = name ? "PATCH" : "POST",
                                    .path = path,
                                    .accept = source_accept(source),
                                    .content_type = type,
                                    .body = span_of(body),
                                    .timeout_ms = timeout + SECOND };
    tenure_write_begins(sidecar->tenure);
    job->call = kube_send(sidecar->kube, &request, &handler, job);
}

static void send_patch(struct job *job)
{
    /* A nudge is a claim on its own resource, which the next pass withdraws. */
    static const enum baton_step protocol[] = {
        [MOVE_LABEL] = BATON_STEP_HAND_OFF,    [MOVE_CLAIM] = BATON_STEP_CLAIM,
        [MOVE_WITHDRAW] = BATON_STEP_WITHDRAW, [MOVE_REHEARSE] = BATON_STEP_HAND_OFF,
        [MOVE_RELEASE] = BATON_STEP_HAND_OFF,  [MOVE_TAKE_OVER] = BATON_STEP_TAKE,
        [MOVE_NUDGE] = BATON_STEP_CLAIM,
    };
    const struct sidecar *sidecar = job->mover->sidecar;
    char version[24], patch[BATON_PATCH_SIZE];
    snprintf(version, sizeof version, "%" PRId64, job->version);
    if (baton_step_patch(patch, sizeof patch, protocol[job->step], sidecar->keys.prefix,
                         sidecar->me, job->heir, version, clock_wall() / SECOND) < 0)
        finish(job, OUTCOME_FAILURE);
    else
        send_write(job, job->resource->name, TYPE_MERGE_PATCH, patch);
}

static void create_default_lease(struct mover *mover, struct resource *lease,
                                 const char *last_owner)
{
    const struct sidecar *sidecar = mover->sidecar;
    struct job *job = job_new(mover, lease, MOVE_LABEL, last_owner ? last_owner : sidecar->me);
    json_auto_t *object =
        json_build("{s:{s:s,s:{s:s,s:s}}}", "metadata", "name", lease->name, "labels",
                   OPERATOR_LABEL, sidecar->options->operator, sidecar->keys.owner, job->heir);
    AUTO_FREE char *body = json_text(object);
    send_write(job, NULL, TYPE_JSON, body);
}

static void adopt_state(struct mover *mover, struct resource *resource,
                        const struct move_plan *plan)
{
    struct sidecar *sidecar = mover->sidecar;
    bool reopened = resource->move.closed && !plan->state.closed;
    resource->move = plan->state;
    tenure_borrow(sidecar->tenure, &resource->loan,
                  plan->wants_owners_lease ? resource->marks.owner : NULL);
    if (plan->step != MOVE_REFRESH)
        journal_wait(sidecar->journal, resource, plan->wait, plan->overdue);
    if (plan->state.closed) {
        ledger_suspect(&sidecar->ledger, resource);
        if (resource->tunnels)
            writes_review(sidecar->writes);
    }
    if (reopened)
        mover_review(mover, resource);
}

static void work(const char *key, void *arg)
{
    struct mover *mover = arg;
    struct ledger *ledger = &mover->sidecar->ledger;
    struct resource *resource = map_get(&ledger->resources, key);
    if (!resource) {
        queue_done(mover->queue, key, 0);
        return;
    }
    struct move_view view = view_of(mover, resource);
    struct move_plan plan = plan_move(&view, &mover->limits, clock_now());
    adopt_state(mover, resource, &plan);

    if (plan.step == MOVE_REFRESH) {
        struct job *job = job_new(mover, resource, plan.step, NULL);
        job->call = ledger_read(ledger, resource, on_refreshed, job);
    } else if (plan.step != MOVE_NONE) {
        send_patch(job_new(mover, resource, plan.step, plan.heir));
    } else if (resource == ledger->default_owner && !view.living && view.active) {
        create_default_lease(mover, resource, view.last_owner);
    } else {
        queue_done(mover->queue, key, plan.wake_at);
    }
}

/* Most resources, most of the time, need no pass at all. */
static bool is_settled(const struct mover *mover, const struct resource *resource)
{
    if (resource_stale(resource) || resource->loan || resource->wait || resource->move.began)
        return false;
    if (resource->presence != PRESENCE_LIVING)
        return resource != mover->sidecar->ledger.default_owner;
    const struct marks *marks = &resource->marks;
    return !is_empty(marks->owner) && !marks_moving(marks) && !marks->claim && !resource->missed &&
           !resource->source->follows;
}

void mover_review_all(struct mover *mover)
{
    MAP_FOREACH (const struct resource *, resource, &mover->sidecar->ledger.resources)
        if (!is_settled(mover, resource))
            queue_add(mover->queue, resource->key);
}

void mover_review(struct mover *mover, struct resource *resource)
{
    if (resource == mover->sidecar->ledger.default_owner) {
        mover_review_all(mover);
        return;
    }
    VEC_FOREACH (const struct resource *, dependent, &resource->dependents)
        queue_add(mover->queue, dependent->key);
    /* A dropped label hides the resource from its operator, so that goes first. */
    if (resource->move.closed || (!resource->marks.owner && resource->last_owner))
        mover_hurry(mover, resource);
    else if (!is_settled(mover, resource))
        queue_add(mover->queue, resource->key);
}

void mover_hurry(struct mover *mover, const struct resource *resource)
{
    if (!is_settled(mover, resource))
        queue_add_first(mover->queue, resource->key);
}

struct mover *mover_new(struct sidecar *sidecar)
{
    const struct sidecar_options *options = sidecar->options;
    struct mover *mover = NEW(struct mover);
    mover->sidecar = sidecar;
    mover->limits = (struct move_limits){ options->quiet_period, options->quiet_timeout,
                                          options->busy_timeout, options->lease_duration / 3 };
    mover->queue = queue_new(kube_loop(sidecar->kube), WORKERS, work, mover);
    return mover;
}

void mover_free(struct mover *mover)
{
    if (!mover)
        return;
    while (mover->jobs.count) {
        struct job *job = mover->jobs.items[0];
        kube_cancel(job->call);
        job_free(job);
    }
    vec_free(&mover->jobs);
    queue_free(mover->queue);
    free(mover);
}
