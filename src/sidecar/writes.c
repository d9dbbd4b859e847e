#include "sidecar/writes.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "sidecar/election.h"
#include "sidecar/hidden.h"
#include "sidecar/journal.h"
#include "sidecar/judge.h"
#include "sidecar/mover.h"
#include "sidecar/observer.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"
#include "sidecar/view.h"

#define MAX_ATTEMPTS 5 /* of a write that the sidecar itself made conditional */

#define RECHECK 250 /* for what changes unannounced, as when a watch recovers */

struct writes {
    struct sidecar *sidecar;
    struct vec held, tunnels;
    struct timer *review;
};

struct write {
    struct writes *writes;
    struct exchange *exchange;
    struct body body;
    struct attribution attribution;
    bool attributed;
    struct kube_call *rival_check;
    int64_t arrived_at, timeout, held_until;
    uint64_t showings; /* the sight's count when it arrived */
    bool was_held;
    unsigned attempts;
    bool conditional; /* by the sidecar's doing */
    bool dry_run;     /* likewise */

    bool in_flight;
    struct vec subjects; /* pinned while in flight */
};

static void attribute(struct write *write);

static bool is_tunnel(const struct write *write)
{
    return write->exchange->action == ACTION_CONNECT;
}

/* A PUT or an apply makes its target if that is missing. */
static bool may_create(const struct write *write)
{
    return write->exchange->action == ACTION_UPDATE && !write->exchange->route.subresource &&
           (same(write->exchange->method, "PUT") || write->body.form == BODY_APPLY);
}

static void take_off(struct write *write, struct vec *subjects)
{
    write->in_flight = true;
    write->subjects = *subjects;
    *subjects = (struct vec){ 0 };
    VEC_FOREACH (struct resource *, resource, &write->subjects) {
        resource->pins++;
        resource->tunnels += is_tunnel(write);
        resource->writes += !is_tunnel(write);
    }
    if (is_tunnel(write))
        vec_push(&write->writes->tunnels, write);
    tenure_write_begins(write->writes->sidecar->tenure);
}

static void land(struct write *write, bool outcome_unknown)
{
    struct sidecar *sidecar = write->writes->sidecar;
    if (!write->in_flight)
        return;
    write->in_flight = false;
    int64_t lands_until = tenure_write_ends(sidecar->tenure, outcome_unknown);
    VEC_FOREACH (struct resource *, resource, &write->subjects) {
        resource->pins--;
        resource->tunnels -= is_tunnel(write);
        resource->writes -= !is_tunnel(write);
        resource->last_write_at = clock_now();
        resource->unsettled_until = MAX(resource->unsettled_until, lands_until);
        if (resource->move.began)
            mover_hurry(sidecar->mover, resource);
    }
    vec_free(&write->subjects);
    vec_remove(&write->writes->tunnels, write);
}

/* Connecting takes time, so the Lease is checked once more as the write leaves. */
static bool may_send(struct exchange *exchange)
{
    const struct write *write = exchange->work;
    return !write->in_flight || tenure_standing(exchange->sidecar->tenure) == STANDING_ACTIVE;
}

static void note_success(struct write *write, const struct kube_reply *reply)
{
    struct exchange *exchange = write->exchange;
    struct sidecar *sidecar = exchange->sidecar;
    if (write->dry_run)
        journal_dry_run(sidecar->journal, &exchange->route, reply->body);
    if (exchange->action == ACTION_DELETE || route_get(&exchange->route, "dryRun"))
        return;
    if (exchange->source)
        ledger_learn(&sidecar->ledger, exchange->source, reply->body);
    if (write->attribution.shared)
        journal_landed(sidecar->journal, &exchange->route);
    /* Not a follower's leader: an operator that takes that for gone updates its followers too. */
    VEC_FOREACH (struct resource *, resource, &write->attribution.subjects) {
        if (!vec_has(&write->subjects, resource))
            continue;
        sight_note_write(sidecar->sight, resource, write->showings);
        resource->missed = false;
    }
}

static bool on_answered(struct exchange *exchange, const struct kube_reply *reply)
{
    struct write *write = exchange->work;
    if (is_tunnel(write) || exchange->sidecar->observer)
        return true;
    if (kube_ok(reply))
        note_success(write, reply);
    land(write, kube_outcome_unknown(reply));

    /* A JSON patch that removes a key which has just gone fails with 422 instead. */
    bool outdated = reply->status == 409 || (reply->status == 422 && !write->attempts &&
                                             write->body.form == BODY_JSON_PATCH);
    if (!write->conditional || !outdated || ++write->attempts == MAX_ATTEMPTS)
        return true;
    attribute(write);
    return false;
}

static void on_ended(struct exchange *exchange)
{
    AUTO_FREE struct write *write = exchange->work;
    land(write, !is_tunnel(write));
    vec_remove(&write->writes->held, write);
    kube_cancel(write->rival_check);
    attribution_reset(&write->attribution);
    body_free(&write->body);
}

/* Adds the body to send in the operator's place; nothing if its own will do. */
static void rewrite_body(struct write *write, struct buf *out)
{
    const struct exchange *exchange = write->exchange;
    const struct sidecar *sidecar = exchange->sidecar;
    const struct body *body = &write->body;
    const struct route *route = &exchange->route;
    if (exchange->election && body->form != BODY_JSON_PATCH &&
        same(body->meta.name, exchange->election->name))
        buf_add_edited_body(out, body, &(struct meta_edit){ .name = exchange->election->suffixed });
    if (!exchange->source || exchange->action != ACTION_UPDATE || body->form == BODY_OPAQUE ||
        !route->name)
        return;

    if (same(exchange->method, "PUT")) {
        const struct resource *target =
            ledger_find(&sidecar->ledger, exchange->source, route->namespace, route->name);
        /* A custom resource takes no unconditional update, and that must stay an error. */
        bool custom = strchr(route->group, '.') && !has_suffix(route->group, ".k8s.io");
        if (target && target->presence == PRESENCE_LIVING)
            write->conditional = buf_add_guarded_update(out, &sidecar->keys, body, &target->marks,
                                                        custom ? 0 : target->version);
    } else {
        struct meta live;
        meta_read(buf_span(&write->attribution.target), &live);
        write->conditional = buf_add_guarded_patch(out, &sidecar->keys, body, &live);
    }
}

/* Makes a deletecollection delete what was judged, and nothing that has appeared since. */
static void pin_collection(struct write *write, struct buf *body)
{
    struct route *route = &write->exchange->route;
    /* With no body, the server takes its options from the query, and so would take the version
     * of the list for one that each object must have. */
    if (!write->exchange->client->body.size)
        buf_add_delete_options(body, route);
    route_set(route, "resourceVersion", write->attribution.collection_version);
    route_set(route, "resourceVersionMatch", "Exact");
}

static void forward(struct write *write)
{
    struct exchange *exchange = write->exchange;
    struct route *route = &exchange->route;
    AUTO_BUF struct buf body = { 0 };
    rewrite_body(write, &body);
    /* It must not land long after its operator has given up on it. */
    int64_t left = write->arrived_at + write->timeout - clock_now();
    int64_t timeout = write->was_held ? MAX(left, 1) : write->timeout;
    if (!is_tunnel(write))
        route_set(route, "timeout", format_duration(timeout).text);
    if (write->attribution.collection_version[0])
        pin_collection(write, &body);
    bool json = write->body.form == BODY_JSON || write->attribution.collection;
    exchange->as_json = exchange->source || exchange->election || write->dry_run;
    exchange_forward(exchange, body.size && json ? TYPE_JSON : NULL,
                     body.size ? buf_span(&body) : exchange->client->body,
                     is_tunnel(write) ? KUBE_NO_TIMEOUT : timeout + SECOND);
}

static void refuse(struct write *write, const struct judgement *judgement, const char *why)
{
    struct exchange *exchange = write->exchange;
    struct sidecar *sidecar = exchange->sidecar;
    AUTO_FREE char *target = route_describe(&exchange->route);
    AUTO_FREE char *request = format("%s %s", exchange->method, target);
    enum cause cause = judgement->verdict.cause;
    const struct vec *subjects = &write->attribution.subjects;
    VEC_FOREACH (struct resource *, subject, subjects) {
        bool closed =
            cause == CAUSE_MOVING && (subject == judgement->culprit ||
                                      mover_leader(sidecar->mover, subject) == judgement->culprit);
        if ((cause == CAUSE_NO_LEASE || closed) && ledger_is_mine(&sidecar->ledger, subject))
            subject->missed = true;
    }
    journal_refusal(sidecar->journal, cause, request, why,
                    judgement->culprit ? judgement->culprit
                    : subjects->count  ? subjects->items[0]
                                       : NULL);
    if (cause == CAUSE_SHARED)
        journal_shared_refusal(sidecar->journal, &exchange->route);
    exchange_refuse(exchange, 409, "%s is refused: %s", request, why);
}

static void decide(struct write *write)
{
    struct exchange *exchange = write->exchange;
    struct sidecar *sidecar = exchange->sidecar;
    const struct attribution *attribution = write->attributed ? &write->attribution : NULL;
    /* "Delete it if it is there" is common, and needs no fence when it is not. */
    bool missing = attribution && attribution->missing;
    if (missing && !may_create(write)) {
        exchange_reply(exchange, 404, buf_span(&attribution->target));
        return;
    }
    enum action action = missing ? ACTION_CREATE : exchange->action;
    AUTO(judgement_free) struct judgement judgement = { 0 };
    judge(sidecar, attribution, action, &judgement);
    enum ruling ruling = judgement.verdict.ruling;
    if (ruling == RULING_PASS) {
        take_off(write, &judgement.held);
        forward(write);
        return;
    }
    if (ruling == RULING_HOLD && clock_now() < write->held_until) {
        vec_push(&write->writes->held, write);
        write->was_held = true;
        timer_by(write->writes->review, MIN(write->held_until, clock_now() + RECHECK));
        if (judgement.culprit)
            mover_hurry(sidecar->mover, judgement.culprit);
        return;
    }
    AUTO_FREE char *why = judgement_explain(sidecar, attribution, &judgement, action);
    if (ruling != RULING_DRY_RUN) {
        refuse(write, &judgement, why);
        return;
    }
    AUTO_BUF struct buf warning = { 0 };
    buf_add_text(&warning, "baton: this was only a dry run: ");
    for (const char *c = why; *c; c++)
        buf_add_char(&warning, (char)(*c == '"' || *c == '\\' || *c < ' ' ? '\'' : *c));
    set_string(&exchange->warning, buf_text(&warning));
    write->dry_run = true;
    route_set(&exchange->route, "dryRun", "All");
    forward(write);
}

static void on_attributed(void *arg)
{
    struct write *write = arg;
    struct exchange *exchange = write->exchange;
    const struct attribution *attribution = &write->attribution;
    if (exchange->sidecar->observer) {
        observer_note_write(exchange->sidecar->observer, exchange->action, attribution);
        exchange_forward(exchange, NULL, exchange->client->body, KUBE_NO_TIMEOUT);
    } else if (attribution->failed_status) {
        exchange_refuse(exchange, attribution->failed_status, "%s", attribution->failure.message);
    } else {
        decide(write);
    }
}

/* Whether the ledger's word on the resources will not do. */
static bool needs_live_read(const struct write *write)
{
    const struct exchange *exchange = write->exchange;
    const struct sidecar *sidecar = exchange->sidecar;
    if (exchange->action == ACTION_DELETE)
        return true;
    if (!exchange->source || write->body.form == BODY_OPAQUE || !exchange->route.name)
        return false;
    if (!same(exchange->method, "PUT"))
        return patch_endangers_keys(&sidecar->keys, &write->body);
    const struct resource *target = ledger_find(&sidecar->ledger, exchange->source,
                                                exchange->route.namespace, exchange->route.name);
    return !target || target->version != write->body.meta.version;
}

static void attribute(struct write *write)
{
    struct exchange *exchange = write->exchange;
    attribution_reset(&write->attribution);
    write->attributed = true;
    write->attribution = (struct attribution){
        .sidecar = exchange->sidecar,
        .route = &exchange->route,
        .body = &write->body,
        .source = ledger_source(&exchange->sidecar->ledger, exchange->route.group,
                                exchange->route.plural),
        .collection = exchange->action == ACTION_DELETE && !exchange->route.name,
        .live = needs_live_read(write),
        .done = on_attributed,
        .arg = write,
    };
    attribution_start(&write->attribution);
}

static void on_rival_checked(const struct kube_reply *reply, void *arg)
{
    struct write *write = arg;
    struct exchange *exchange = write->exchange;
    struct sidecar *sidecar = exchange->sidecar;
    write->rival_check = NULL;
    elections_see(sidecar->elections, exchange->election, exchange->route.namespace, reply);
    const struct election *rival = elections_rival(sidecar->elections);
    if (!rival) {
        decide(write);
        return;
    }
    AUTO_FREE char *why =
        format("%s runs without a sidecar and holds the Lease %s/%s; stop it, or give it a sidecar",
               rival->bare.holder, rival->bare_namespace, rival->name);
    struct object_ref ref = { &kind_lease, rival->bare_namespace, rival->name, NULL };
    events_emit(sidecar->events, &ref, EVENT_WARNING, "OperatorWithoutSidecar",
                "%s may not lead: %s", sidecar->me, why);
    refuse(write, &(struct judgement){ .verdict = { RULING_REFUSE, CAUSE_NO_LEASE } }, why);
}

/* False if the write is not to an election Lease. */
static bool start_election_write(struct write *write)
{
    struct exchange *exchange = write->exchange;
    const struct sidecar *sidecar = exchange->sidecar;
    struct route *route = &exchange->route;
    if (!route_is(route, kind_lease.group, kind_lease.plural))
        return false;
    exchange->election = exchange->action == ACTION_CREATE
                             ? elections_find(sidecar->elections, write->body.meta.name)
                             : elections_claim_route(sidecar->elections, route);
    if (!exchange->election)
        return false;
    AUTO_FREE char *path = kind_path(&kind_lease, route->namespace, exchange->election->name);
    struct kube_request request = { .path = path, .timeout_ms = write->timeout };
    write->rival_check = kube_fetch(sidecar->kube, &request, on_rival_checked, write);
    return true;
}

static bool carries_object(const struct exchange *exchange)
{
    const struct route *route = &exchange->route;
    if (exchange->action == ACTION_CREATE)
        return route->plural && !route->subresource;
    return exchange->action == ACTION_UPDATE && route->plural && !same(route->subresource, "scale");
}

void writes_start(struct writes *writes, struct exchange *exchange)
{
    struct sidecar *sidecar = writes->sidecar;
    struct route *route = &exchange->route;
    struct write *write = exchange->work = NEW(struct write);
    *write = (struct write){ writes, exchange, .timeout = sidecar->options->write_timeout };
    exchange->hooks = (struct exchange_hooks){ may_send, on_answered, on_ended };
    exchange->upgrade &= is_tunnel(write);

    struct error err;
    int status;
    int64_t asked;
    if (parse_duration(route_get(route, "timeout"), &asked) && asked > 0)
        write->timeout = MIN(write->timeout, asked);
    write->arrived_at = clock_now();
    write->held_until = write->arrived_at + write->timeout * 4 / 5;
    write->showings = sight_showings(sidecar->sight);
    if (carries_object(exchange) &&
        body_read(kube_header(&exchange->client->headers, "Content-Type"), exchange->client->body,
                  &write->body, &status, &err) < 0 &&
        !sidecar->observer) {
        exchange_refuse(exchange, status, "%s", err.message);
        return;
    }
    if (exchange->source && exchange->action == ACTION_DELETE && !route->name)
        view_narrow(&sidecar->ledger, route);

    bool event = route_is(route, "", "events") || route_is(route, "events.k8s.io", "events");
    bool nobodys = !route->plural || (event && exchange->action != ACTION_DELETE);
    if (sidecar->observer && nobodys)
        exchange_forward(exchange, NULL, exchange->client->body, KUBE_NO_TIMEOUT);
    else if (nobodys)
        decide(write);
    else if (sidecar->observer || !start_election_write(write))
        attribute(write);
}

static bool must_be_cut(const struct write *tunnel)
{
    const struct sidecar *sidecar = tunnel->writes->sidecar;
    VEC_FOREACH (const struct resource *, resource, &tunnel->subjects)
        if (resource->move.closed || !ledger_is_mine(&sidecar->ledger, resource))
            return true;
    return tenure_standing(sidecar->tenure) != STANDING_ACTIVE;
}

static void review(void *arg)
{
    struct writes *writes = arg;
    for (size_t i = writes->tunnels.count; i-- > 0;) {
        const struct write *tunnel = writes->tunnels.items[i];
        if (must_be_cut(tunnel))
            exchange_end(tunnel->exchange);
    }
    AUTO(vec_free) struct vec held = writes->held;
    writes->held = (struct vec){ 0 };
    VEC_FOREACH (struct write *, write, &held)
        decide(write);
}

void writes_review(struct writes *writes)
{
    if (writes->held.count || writes->tunnels.count)
        timer_by(writes->review, clock_now());
}

struct writes *writes_new(struct sidecar *sidecar)
{
    struct writes *writes = NEW(struct writes);
    writes->sidecar = sidecar;
    writes->review = timer_new(kube_loop(sidecar->kube), review, writes);
    return writes;
}

void writes_free(struct writes *writes)
{
    if (!writes)
        return;
    vec_free(&writes->held);
    vec_free(&writes->tunnels);
    timer_free(writes->review);
    free(writes);
}
