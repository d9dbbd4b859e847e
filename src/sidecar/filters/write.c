#include "sidecar/filters/write.h"

#include <assert.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "proxy/server.h"
#include "proxy/tunnel.h"
#include "sidecar/filters/outcome.h"
#include "sidecar/filters/present.h"
#include "sidecar/filters/refusal.h"
#include "sidecar/filters/rewrite.h"
#include "sidecar/handoff/reconciler.h"
#include "sidecar/owner/election.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/reporter.h"
#include "sidecar/report/shared_changes.h"
#include "sidecar/store/deliveries.h"

#define MAX_ATTEMPTS 5 /* limit for a write that the sidecar made conditional */
#define MAX_HOLD (12 * SECOND)
/* Held writes are polled, because some changes, such as a watch that recovers, have no callback. */
#define RECHECK 250

struct writes {
    struct sidecar *sidecar;
    struct vec held, tunnels;
    struct timer *review;
};

struct write {
    struct writes *writes;
    struct sidecar *sidecar;
    struct exchange *exchange;
    struct write_lookups lookups;
    struct presenter presenter;
    struct alias *alias;
    struct kube_call *bare_lease_read;
    unsigned generation; /* restarter_generation() when the write arrived */
    unsigned attempts;
    bool conditional, dry_run; /* the sidecar added a precondition, or dryRun */
    bool unconditional_shared;

    bool in_flight;
    struct vec counted; /* the resources whose moves wait for this write; referenced */
};

bool write_is_event(const struct exchange *exchange)
{
    const struct route *route = &exchange->route;
    return (route_is(route, "", "events") || route_is(route, "events.k8s.io", "events")) &&
           exchange->action != ACTION_DELETE;
}

bool write_needs_store(const struct sidecar *sidecar, const struct exchange *exchange)
{
    const struct route *route = &exchange->route;
    return route->plural && !write_is_event(exchange) &&
           !(route->name && alias_find(&sidecar->aliases, route, route->name));
}

static int64_t timeout_of(const struct sidecar *sidecar, const struct exchange *exchange)
{
    int64_t asked, most = sidecar->options->write_timeout;
    return parse_duration(route_get(&exchange->route, "timeout"), &asked) && asked > 0
               ? MIN(asked, most)
               : most;
}

int64_t write_held_until(const struct sidecar *sidecar, const struct exchange *exchange)
{
    return exchange->arrived_at + MIN(timeout_of(sidecar, exchange) * 4 / 5, MAX_HOLD);
}

bool write_passes_on_address(const struct sidecar *sidecar, const struct body *body)
{
    return sidecar->options->write_service_account &&
           body_has_loopback_address(body, server_port(sidecar->server));
}

static bool is_tunnel(const struct write *write)
{
    return write->exchange->action == ACTION_CONNECT;
}

/* A PUT or an apply creates its target if that is missing. */
static bool may_create(const struct write *write)
{
    return write->exchange->action == ACTION_UPDATE && !write->exchange->route.subresource &&
           (same(write->exchange->method, "PUT") || write->lookups.body.form == BODY_APPLY);
}

static enum lease_state lease_state(const struct write *write)
{
    const struct owner_lease *lease = write->sidecar->lease;
    return write->alias && write->alias->election ? owner_lease_election_state(lease)
                                                  : owner_lease_state(lease);
}

static void write_begin(struct write *write, const struct write_evaluation *evaluation)
{
    const struct write_view *view = &evaluation->view;
    assert(!write->in_flight && !write->counted.count);
    for (size_t i = 0; i < view->subject_count; i++)
        if (view->subjects[i].mine)
            resources_add(&write->counted, evaluation->resources.items[i]);
    if (write->unconditional_shared && view->action != ACTION_CREATE &&
        view->shared.rule != SHARED_NEWEST)
        resources_add(&write->counted, write->sidecar->store.default_owner);
    VEC_FOREACH (struct resource *, resource, &write->counted)
        ++*(is_tunnel(write) ? &resource->activity.tunnels : &resource->activity.writes);
    if (is_tunnel(write))
        vec_push(&write->writes->tunnels, write);
    write->in_flight = true;
    owner_lease_write_begins(write->sidecar->lease);
}

static void write_end(struct write *write, bool outcome_unknown)
{
    struct sidecar *sidecar = write->sidecar;
    if (!write->in_flight)
        return;
    write->in_flight = false;
    int64_t may_be_stored_until = owner_lease_write_ends(sidecar->lease, outcome_unknown);
    VEC_FOREACH (struct resource *, resource, &write->counted) {
        struct activity *activity = &resource->activity;
        assert(is_tunnel(write) ? activity->tunnels > 0 : activity->writes > 0);
        --*(is_tunnel(write) ? &activity->tunnels : &activity->writes);
        /* The default owner's Lease has no quiet period, so that a steady stream of writes to
         * shared objects cannot delay its move. */
        if (resource != sidecar->store.default_owner)
            activity->last_write_at = clock_now();
        activity->unsettled_until = MAX(activity->unsettled_until, may_be_stored_until);
        if (resource->move.state.began)
            reconciler_review_first(sidecar->reconciler, resource);
    }
    resources_clear(&write->counted);
    vec_remove(&write->writes->tunnels, write);
    restarter_review(sidecar->restarter);
}

/* Connecting takes time, so the Lease is checked once more as the write leaves. */
static bool may_send(struct exchange *exchange)
{
    const struct write *write = exchange->work;
    return !write->in_flight || lease_state(write) == LEASE_ACTIVE;
}

static void attribute(struct write *write)
{
    struct write_lookups *lookups = &write->lookups;
    if (lookups->recalled_version) {
        AUTO_FREE char *path = route_object_path(&write->exchange->route);
        recent_writes_distrust(&write->sidecar->recent_writes, path);
        lookups->may_recall = false;
    }
    lookups_attribute(lookups, write->exchange->action == ACTION_DELETE ||
                                   rewrite_needs_live_target(lookups));
}

static bool on_answered(struct exchange *exchange, const struct kube_reply *reply)
{
    struct write *write = exchange->work;
    if (is_tunnel(write))
        return true;
    outcome_answered(&write->lookups, reply);
    if (write->dry_run)
        shared_changes_note(write->sidecar->shared_changes, &exchange->route, reply);
    if (kube_ok(reply) && write->alias && write->alias->election &&
        !route_get(&exchange->route, "dryRun"))
        election_note_written(write->alias->election, reply->body);
    else if (kube_ok(reply) && !write->alias && !write_is_event(exchange))
        outcome_stored(&write->lookups, reply, write->unconditional_shared);
    else if (!reply->status && !reply->sent)
        outcome_wake_later(&write->lookups);
    write_end(write, kube_outcome_unknown(reply));

    /* A JSON patch that removes a key which has just gone fails with 422 instead. */
    bool outdated = reply->status == 409 || (reply->status == 422 && !write->attempts &&
                                             write->lookups.body.form == BODY_JSON_PATCH);
    if (!write->conditional || write->dry_run || !outdated || ++write->attempts == MAX_ATTEMPTS)
        return true;
    attribute(write);
    return false;
}

static void on_ended(struct exchange *exchange)
{
    AUTO_FREE struct write *write = exchange->work;
    write_end(write, !is_tunnel(write));
    vec_remove(&write->writes->held, write);
    kube_cancel(write->bare_lease_read);
    lookups_free(&write->lookups);
}

/* Pins a deletecollection to the list that was attributed, so that it deletes nothing created
 * since. */
static void pin_collection(struct write *write, struct buf *body)
{
    struct route *route = &write->exchange->route;
    /* Without a body, the API server reads DeleteOptions from the query string, and would take the
     * list's resourceVersion as a precondition on each object. */
    if (!write->exchange->client->body.size)
        buf_add_delete_options(body, route);
    route_set(route, "resourceVersion", write->lookups.attribution.collection_version);
    route_set(route, "resourceVersionMatch", "Exact");
}

static void forward(struct write *write, bool as_probed)
{
    struct exchange *exchange = write->exchange;
    const struct attribution *attribution = &write->lookups.attribution;
    AUTO_BUF struct buf body = { 0 };
    if (exchange->upgrade) {
        tunnel_open(exchange);
        return;
    }
    write->conditional = rewrite_body(&write->lookups, write->alias, as_probed, &body);
    /* The write gets only the time that is left, so that it cannot be stored after the operator has
     * given up on it and perhaps sent a newer one. */
    int64_t left = MAX(write->lookups.deadline - clock_now(), 1);
    if (!is_tunnel(write))
        route_set(&exchange->route, "timeout", format_duration(left).text);
    if (attribution->collection_version[0])
        pin_collection(write, &body);
    bool json = write->lookups.body.form == BODY_JSON || attribution->collection;
    /* The sidecar asks for JSON when it must read the reply: for a new object's UID, for whether
     * anything changed, or for why the write was rejected. */
    const char *subresource = exchange->route.subresource;
    exchange->as_json = (exchange->action == ACTION_UPDATE || exchange->action == ACTION_CREATE) &&
                        (!subresource || same(subresource, "status")) &&
                        (attribution->untied || attribution->subjects.count);
    exchange_forward(exchange, body.size && json ? TYPE_JSON : NULL,
                     body.size ? buf_span(&body) : exchange->client->body,
                     is_tunnel(write) ? KUBE_NO_TIMEOUT : left + SECOND);
}

static void refuse(struct write *write, enum refusal_cause cause, const struct resource *blocker,
                   const char *why)
{
    struct exchange *exchange = write->exchange;
    const struct vec *subjects = &write->lookups.attribution.subjects;
    AUTO_FREE char *target = route_describe(&exchange->route);
    AUTO_FREE char *request = format("%s %s", exchange->method, target);
    reporter_refusal(write->sidecar->reporter, cause, request, why,
                     blocker || !subjects->count ? blocker : subjects->items[0]);
    exchange_refuse(exchange, 409, "%s is refused: %s", request, why);
}

static void make_dry_run(struct write *write, const char *why)
{
    AUTO_BUF struct buf warning = { 0 };
    buf_add_text(&warning, "baton: this was only a dry run: ");
    for (const char *c = why; *c; c++)
        buf_add_char(&warning, (char)(*c == '"' || *c == '\\' || *c < ' ' ? '\'' : *c));
    set_string(&write->exchange->warning, buf_text(&warning));
    write->dry_run = true;
    route_set(&write->exchange->route, "dryRun", "All");
    forward(write, false);
}

static void hold(struct write *write, const struct write_evaluation *evaluation, int64_t until)
{
    vec_push(&write->writes->held, write);
    timer_by(write->writes->review, MIN(until, clock_now() + RECHECK));
    for (size_t i = 0; i < evaluation->view.subject_count; i++) {
        struct resource *resource = evaluation->resources.items[i];
        if (evaluation->subjects[i].arriving) {
            resource->activity.awaited = true;
            reconciler_review_first(write->sidecar->reconciler, resource);
        }
    }
    if (evaluation->decision.cause == CAUSE_SHARED) {
        write->sidecar->store.default_owner->activity.awaited = true;
        reconciler_review_first(write->sidecar->reconciler, write->sidecar->store.default_owner);
    }
}

/* Returns false if this function has answered the write, because of a restart, a lookup's result or
 * the deadline. */
static bool may_go_on(struct write *write)
{
    struct exchange *exchange = write->exchange;
    const struct write_lookups *lookups = &write->lookups;
    const struct attribution *attribution = &lookups->attribution;
    int failed = attribution->failed_status;
    if (write->generation != restarter_generation(write->sidecar->restarter)) {
        exchange_ask_retry(exchange, 503, SECOND,
                           "the operator was restarted while this write waited");
    } else if (lookups->rejected_status) {
        outcome_answered(lookups, &(struct kube_reply){ .status = lookups->rejected_status,
                                                        .headers = &(struct vec){ 0 },
                                                        .body = buf_span(&lookups->rejection) });
        exchange_reply(exchange, lookups->rejected_status, buf_span(&lookups->rejection));
    } else if (clock_now() >= lookups->deadline && !is_tunnel(write)) {
        outcome_wake_later(lookups);
        exchange_refuse(exchange, 504, "the write was not sent, as its timeout ran out first%s%s",
                        failed ? "; " : "", failed ? attribution->failure.message : "");
    } else if (failed == 429 || failed == 503) {
        outcome_wake_later(lookups);
        exchange_ask_retry(exchange, failed, lookups->retry_after_ms, attribution->failure.message);
    } else if (failed) {
        exchange_refuse(exchange, failed, "%s", attribution->failure.message);
    } else if (attribution->missing && !may_create(write)) {
        /* Operators often delete an object in case it exists. A missing target gets its 404 without
         * the fence. */
        exchange_reply(exchange, 404, buf_span(&attribution->target));
    } else {
        return true;
    }
    return false;
}

static void decide(void *arg)
{
    struct write *write = arg;
    struct write_lookups *lookups = &write->lookups;
    if (!may_go_on(write))
        return;
    AUTO(write_evaluation_free) struct write_evaluation evaluation = { 0 };
    write_evaluate(lookups, lookups->attribution.missing ? ACTION_CREATE : write->exchange->action,
                   &evaluation);
    if (write->alias)
        evaluation.decision = decide_write(
            &(struct write_view){ .action = evaluation.view.action, .lease = lease_state(write) });

    const struct write_decision *decision = &evaluation.decision;
    int64_t held_until = write_held_until(write->sidecar, write->exchange);
    if (lookups->recalled_version && (decision->result != WRITE_PASS || decision->shared)) {
        attribute(write); /* Anything but a plain write for an own resource needs a live read. */
    } else if (decision->result == WRITE_PROBE) {
        lookups_probe(lookups);
    } else if (decision->result == WRITE_PASS) {
        write->unconditional_shared = decision->shared && !decision->conditional;
        /* A write that changes nothing needs no Lease. */
        if (!decision->conditional || lookups->effect != EFFECT_NONE)
            write_begin(write, &evaluation);
        forward(write, decision->conditional);
    } else if (decision->result == WRITE_HOLD && clock_now() < held_until) {
        hold(write, &evaluation, held_until);
    } else {
        AUTO_FREE char *why = refusal_explain(lookups, &evaluation);
        outcome_held_back(lookups, &evaluation);
        if (decision->result == WRITE_DRY_RUN)
            make_dry_run(write, why);
        else if (decision->cause == CAUSE_NO_LEASE &&
                 owner_lease_awaits_first_lists(write->sidecar->lease))
            exchange_ask_retry(write->exchange, 503, SECOND, why);
        else
            refuse(write, decision->cause, write_evaluation_blocker(&evaluation), why);
    }
}

static void on_bare_lease_read(const struct kube_reply *reply, void *arg)
{
    struct write *write = arg;
    struct sidecar *sidecar = write->sidecar;
    write->bare_lease_read = NULL;
    elections_observe_bare(sidecar->elections, write->alias->election,
                           write->exchange->route.namespace, reply);
    const struct election *unfenced = elections_held_without_sidecar(sidecar->elections);
    if (!unfenced) {
        decide(write);
        return;
    }
    AUTO_FREE char *why =
        format("%s runs without a sidecar and holds the Lease %s/%s; stop it, or give it a sidecar",
               unfenced->bare.holder, unfenced->namespace, unfenced->alias->name);
    struct object_ref ref = { &kind_lease, unfenced->namespace, unfenced->alias->name, NULL };
    events_emit(sidecar->events, &ref, EVENT_WARNING, "OperatorWithoutSidecar",
                "%s may not lead: %s", sidecar->me, why);
    refuse(write, CAUSE_NO_LEASE, NULL, why);
}

static void read_bare_lease(struct write *write)
{
    AUTO_FREE char *path =
        kind_path(&kind_lease, write->exchange->route.namespace, write->alias->name);
    struct kube_request request = { .path = path,
                                    .timeout_ms = MAX(write->lookups.deadline - clock_now(), 1) };
    write->bare_lease_read = kube_fetch(write->sidecar->kube, &request, on_bare_lease_read, write);
}

/* Excludes other owners' resources from a deletecollection. An operator that is shown only its own
 * resources does not mean to delete the others. */
static void narrow_collection(const struct sidecar *sidecar, struct route *route)
{
    AUTO_FREE char *others = owner_lease_other_ids(sidecar->lease);
    struct span own = span_trim(span_of(route_get(route, "labelSelector")));
    AUTO_FREE char *selector = format("%s notin (%s)%s%.*s", sidecar->keys.owner, others,
                                      own.size ? "," : "", SPAN_ARG(own));
    if (*others)
        route_set(route, "labelSelector", selector);
}

void writes_start(struct writes *writes, struct exchange *exchange, struct managed_kind *kind)
{
    struct sidecar *sidecar = writes->sidecar;
    struct route *route = &exchange->route;
    struct write *write = exchange->work = NEW(struct write);
    *write = (struct write){
        writes,
        sidecar,
        exchange,
        .lookups = { sidecar, exchange, store_kind_of(&sidecar->store, route),
                     .deadline = exchange->arrived_at + timeout_of(sidecar, exchange),
                     .may_recall = true, .done = decide, .arg = write },
        .presenter = { sidecar, exchange, kind },
        .generation = restarter_generation(sidecar->restarter),
    };
    exchange->hooks =
        (struct exchange_hooks){ .may_send = may_send, .answered = on_answered, .ended = on_ended };
    exchange->upgrade &= is_tunnel(write);
    if (write_is_event(exchange)) {
        forward(write, false);
        return;
    }
    struct error err;
    int status;
    if (lookups_read_body(&write->lookups, &status, &err) < 0) {
        exchange_refuse(exchange, status, "%s", err.message);
        return;
    }
    if (write_passes_on_address(sidecar, &write->lookups.body)) {
        refuse(write, CAUSE_OWN_ADDRESS, NULL, OWN_ADDRESS_PROBLEM);
        return;
    }
    if (kind && kind->rules->view == VIEW_HIDDEN && exchange->action == ACTION_DELETE &&
        !route->name)
        narrow_collection(sidecar, route);
    write->alias = exchange->action == ACTION_CREATE && !route->name
                       ? alias_find(&sidecar->aliases, route, write->lookups.body.meta.name)
                       : alias_rename_route(&sidecar->aliases, route);
    if (kind || write->alias)
        presenter_attach(&write->presenter);

    if (write->alias && write->alias->election)
        read_bare_lease(write);
    else if (write->alias || !route->plural)
        decide(write);
    else
        attribute(write);
}

static bool must_be_closed(const struct write *tunnel)
{
    const struct sidecar *sidecar = tunnel->sidecar;
    VEC_FOREACH (const struct resource *, resource, &tunnel->counted)
        if (resource->move.state.closed || !store_is_mine(&sidecar->store, resource))
            return true;
    return owner_lease_state(sidecar->lease) != LEASE_ACTIVE;
}

static void review(void *arg)
{
    struct writes *writes = arg;
    for (size_t i = writes->tunnels.count; i-- > 0;) {
        const struct write *tunnel = writes->tunnels.items[i];
        if (must_be_closed(tunnel))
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
    assert(!writes->held.count && !writes->tunnels.count);
    vec_free(&writes->held);
    vec_free(&writes->tunnels);
    timer_free(writes->review);
    free(writes);
}
