#include "sidecar/owner/restarter.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"
#include "kube/object/health.h"
#include "proxy/server.h"
#include "sidecar/owner/election.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/ownership.h"
#include "sidecar/policy/restart.h"
#include "sidecar/store/deliveries.h"
#include "sidecar/store/watches.h"

#define COMMAND_TIMEOUT (2 * MINUTE)
#define REVIEW_DELAY 100 /* batches changes, because a review walks every resource */
#define LEAST_RETRY_DELAY (2 * SECOND)
#define WAITS_FOR_ANY \
    (PROCESS_WAITS_FOR_NEWEST | PROCESS_WAITS_FOR_DEFAULT | PROCESS_WAITS_FOR_FULL_VIEW)

static const struct {
    const char *name, *message;
} reasons[] = {
    [RESTART_RETURNING] = { "ResourceReturning", "the operator was shown %s as deleted, and may "
                                                 "still have its teardown queued" },
    [RESTART_DELETE_REFUSED] = { "WriteRefused", "a write was refused because the operator may "
                                                 "believe that %s is gone" },
    [RESTART_GAINED] = { "ResourceGained",
                         "the operator has gained %s, and acts on it only after a restart" },
    [RESTART_LOST] = { "ResourceLost",
                       "the operator has lost %s, and keeps working on it until a restart" },
    [RESTART_SHARED_WRITE] = { "SharedWriteHeldBack",
                               "the operator may now make a write to %s that was held back" },
    [RESTART_RESUMED] = { "StillNeeded",
                          "the operator needed a restart for %s when the sidecar last ran" },
};

struct restarter {
    struct sidecar *sidecar;
    void (*restarted)(struct sidecar *sidecar);
    struct restart_limits limits;
    struct timer *timer;

    int64_t wanted_since; /* 0 if no restart is wanted */
    enum restart_reason reason;
    char *why;
    struct restart_plan plan;
    struct error failure; /* why the last attempt to restart failed */
    int64_t retry_at;

    struct process *command;
    struct kube_call *deletion;
    bool pod_deleted, leaves_lease_to_replacement, reported;
    unsigned generation;
    int64_t last_restart_at, last_activity_at, awaits_operator_until;
    json_t *last; /* the report's `lastRestart` */
};

bool restarter_is_possible(const struct restarter *restarter)
{
    const struct sidecar_options *options = restarter->sidecar->options;
    return options->restart_command ||
           (!is_empty(options->pod_name) && !is_empty(options->pod_uid));
}

static PRINTF(4, 5) void emit(const struct restarter *restarter, enum event_type type,
                              const char *reason, const char *template, ...)
{
    const struct sidecar *sidecar = restarter->sidecar;
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    AUTO_FREE char *name = owner_lease_name(sidecar->options->operator_name, sidecar->me);
    struct object_ref lease = { &kind_lease, kube_namespace(sidecar->kube), name, NULL };
    events_emit(sidecar->events, &lease, type, reason, "%s", message);
}

char *restarter_advice(const struct restarter *restarter)
{
    if (restarter_is_possible(restarter))
        return xstrdup("the operator is being restarted, and its next process may make this write");
    return format(
        "only a new operator process may make this write. Give the sidecar --restart-command; or "
        "stop the operator and the sidecar, delete %s.state, and start them again",
        restarter->sidecar->options->write_kubeconfig);
}

void restarter_request(struct restarter *restarter, enum restart_reason reason,
                       const struct resource *resource)
{
    if (restarter->wanted_since)
        return;
    const char *subject = resource                         ? resource->key
                          : reason == RESTART_SHARED_WRITE ? "a shared object"
                                                           : "a resource";
    const char *hole = strstr(reasons[reason].message, "%s");
    free(restarter->why);
    restarter->why = format("%.*s%s%s", (int)(hole - reasons[reason].message),
                            reasons[reason].message, subject, hole + strlen("%s"));
    restarter->reason = reason;
    restarter->wanted_since = clock_now();
    restarter->plan = (struct restart_plan){ .wait = RESTART_NOT_QUIET };
    deliveries_add(restarter->sidecar->deliveries, PROCESS_NEEDS_RESTART);
    if (!restarter_is_possible(restarter))
        emit(restarter, EVENT_WARNING, "RestartNeeded",
             "the operator of %s needs a restart, and the sidecar has no --restart-command: %s",
             restarter->sidecar->me, restarter->why);
    owner_lease_report(restarter->sidecar->lease);
    restarter_review(restarter);
}

static void give_up_for_now(struct restarter *restarter)
{
    restarter->retry_at = clock_now() + MAX(restarter->limits.interval, LEAST_RETRY_DELAY);
    restarter->awaits_operator_until = 0;
    emit(restarter, EVENT_WARNING, "RestartFailed", "cannot restart the operator of %s: %s",
         restarter->sidecar->me, restarter->failure.message);
    owner_lease_report(restarter->sidecar->lease);
    restarter_review(restarter);
}

static void note_restarted(struct restarter *restarter)
{
    json_decref(restarter->last);
    restarter->last =
        json_build("{s:s,s:o,s:s}", "reason", reasons[restarter->reason].name, "message",
                   json_printable(restarter->why), "time", format_time(clock_wall()).text);
    restarter->wanted_since = 0;
    restarter->failure.message[0] = '\0';
    restarter->last_restart_at = clock_now();
    restarter->awaits_operator_until = clock_now() + RESTART_GRACE;
}

static void on_command_ended(const struct process_result *result, void *arg)
{
    struct restarter *restarter = arg;
    struct sidecar *sidecar = restarter->sidecar;
    restarter->command = NULL;
    if (result->failure) {
        error_set(&restarter->failure, "--restart-command %s", result->failure);
        give_up_for_now(restarter);
    } else {
        /* A request from the old process must not be taken for one from the new process. */
        restarter->generation++;
        server_cut_watches(sidecar->server);
        server_close_idle(sidecar->server);
        deliveries_reset(sidecar->deliveries);
        deliveries_remove(sidecar->deliveries, PROCESS_NEEDS_RESTART | PROCESS_MISSED_UNWATCHED);
        elections_release(sidecar->elections);
        note_restarted(restarter);
        restarter_review(restarter);
    }
    restarter->restarted(sidecar);
}

static void run_command(struct restarter *restarter)
{
    struct sidecar *sidecar = restarter->sidecar;
    const char *words[] = { "sh", "-c", sidecar->options->restart_command };
    struct vec arguments = { (void **)words, COUNT(words), COUNT(words) };
    struct process_options options = { .arguments = &arguments, .timeout_ms = COMMAND_TIMEOUT };
    /* These facts are cleared before the restart, because a write that is held back later may come
     * from the new process. */
    deliveries_remove(sidecar->deliveries, WAITS_FOR_ANY);
    elections_note_holders(sidecar->elections);
    restarter->command = process_start(kube_loop(sidecar->kube), &options, on_command_ended,
                                       restarter, &restarter->failure);
    if (!restarter->command)
        give_up_for_now(restarter);
}

static bool may_make_held_back_write(const struct sidecar *sidecar)
{
    const struct deliveries *deliveries = sidecar->deliveries;
    if (owner_lease_state(sidecar->lease) != LEASE_ACTIVE)
        return false;
    if (deliveries_has(deliveries, PROCESS_WAITS_FOR_NEWEST) &&
        same(ownership_writer(sidecar, SHARED_NEWEST), sidecar->me))
        return true;
    return same(ownership_writer(sidecar, SHARED_DEFAULT), sidecar->me) &&
           (deliveries_has(deliveries, PROCESS_WAITS_FOR_DEFAULT) ||
            (deliveries_has(deliveries, PROCESS_WAITS_FOR_FULL_VIEW) &&
             !ownership_view_gaps(sidecar).hidden));
}

static void on_pod_deleted(const struct kube_reply *reply, void *arg)
{
    struct restarter *restarter = arg;
    restarter->deletion = NULL;
    if (!kube_ok(reply) && reply->status != 404) {
        kube_explain(reply, &restarter->failure);
        give_up_for_now(restarter);
        return;
    }
    /* The next pod may start before this one has ended, and must find the Lease free. */
    restarter->pod_deleted = true;
    restarter->leaves_lease_to_replacement = may_make_held_back_write(restarter->sidecar);
    note_restarted(restarter);
    owner_lease_resign(restarter->sidecar->lease);
}

static void delete_pod(struct restarter *restarter)
{
    const struct sidecar *sidecar = restarter->sidecar;
    json_auto_t *options =
        json_build("{s:{s:o}}", "preconditions", "uid", json_printable(sidecar->options->pod_uid));
    AUTO_FREE char *body = json_text(options);
    AUTO_FREE char *path =
        kind_path(&kind_pod, kube_namespace(sidecar->kube), sidecar->options->pod_name);
    struct kube_request request = { .method = "DELETE", .path = path, .body = span_of(body) };
    restarter->deletion = kube_fetch(sidecar->kube, &request, on_pod_deleted, restarter);
}

static void restart(struct restarter *restarter)
{
    const struct sidecar *sidecar = restarter->sidecar;
    bool overdue = restarter->plan.overdue;
    emit(restarter, overdue ? EVENT_WARNING : EVENT_NORMAL, "OperatorRestarted",
         "restarting the operator of %s%s: %s", sidecar->me,
         overdue ? ", although it is still busy after --busy-timeout" : "", restarter->why);
    restarter->awaits_operator_until = clock_now() + RESTART_GRACE;
    owner_lease_report(sidecar->lease);
    if (sidecar->options->restart_command)
        run_command(restarter);
    else
        delete_pod(restarter);
}

static bool is_delete_refused(const struct resource *resource, const void *unused UNUSED)
{
    return resource->activity.delete_refused;
}

/* A refused delete for one of its parents or dependents holds a resource up too. */
static bool has_refused_delete(const struct resource *resource)
{
    for (const struct resource *parent = resource->api.parent; parent; parent = parent->api.parent)
        if (parent->activity.delete_refused)
            return true;
    return family_find(resource, is_delete_refused, NULL) != NULL;
}

static struct restart_view view_of(const struct restarter *restarter)
{
    const struct sidecar *sidecar = restarter->sidecar;
    bool active = owner_lease_state(sidecar->lease) == LEASE_ACTIVE;
    struct restart_view view = { .wanted_since = restarter->wanted_since,
                                 .last_restart_at = restarter->last_restart_at,
                                 .last_activity_at = restarter->last_activity_at,
                                 .quiet_began = restarter->plan.quiet_began };
    MAP_FOREACH (const struct resource *, resource, &sidecar->store.resources) {
        view.writes += resource->activity.writes;
        /* A resource that itself waits for the restart is not being worked on. */
        view.busy |= resource->activity.tunnels ||
                     (resource->api.busy && active && store_is_mine(&sidecar->store, resource) &&
                      ownership_is_shown(sidecar, resource) && !has_refused_delete(resource) &&
                      !resource->activity.needs_wake);
    }
    return view;
}

static void review(void *arg)
{
    struct restarter *restarter = arg;
    const struct sidecar *sidecar = restarter->sidecar;
    if (restarter->command || restarter->deletion || restarter->pod_deleted || sidecar->stopping ||
        sidecar->store.removing)
        return;
    if (deliveries_has(sidecar->deliveries, PROCESS_NEEDS_RESTART))
        restarter_request(restarter, RESTART_RESUMED, NULL);
    else if (may_make_held_back_write(sidecar))
        restarter_request(restarter, RESTART_SHARED_WRITE, NULL);
    if (!restarter->wanted_since || !restarter_is_possible(restarter))
        return;
    if (clock_now() < restarter->retry_at) {
        timer_at(restarter->timer, restarter->retry_at);
        return;
    }
    struct restart_view view = view_of(restarter);
    enum restart_wait before = restarter->plan.wait;
    restarter->plan = plan_restart(&view, &restarter->limits, clock_now());
    timer_at(restarter->timer, restarter->plan.wake_at);
    if (restarter->plan.wait == RESTART_NOW)
        restart(restarter);
    else if (restarter->plan.wait != before)
        owner_lease_report(sidecar->lease);
}

void restarter_review(struct restarter *restarter)
{
    if (deliveries_has(restarter->sidecar->deliveries, PROCESS_NEEDS_RESTART | WAITS_FOR_ANY))
        timer_by(restarter->timer, clock_now() + REVIEW_DELAY);
}

void restarter_note_activity(struct restarter *restarter)
{
    restarter->last_activity_at = clock_now();
    restarter_review(restarter);
}

void restarter_note_watch(struct restarter *restarter)
{
    if (!restarter->pod_deleted && !restarter->command)
        restarter->awaits_operator_until = 0;
}

bool restarter_is_running(const struct restarter *restarter)
{
    return restarter->command != NULL;
}

bool restarter_awaits_operator(const struct restarter *restarter)
{
    return clock_now() < restarter->awaits_operator_until;
}

unsigned restarter_generation(const struct restarter *restarter)
{
    return restarter->generation;
}

int64_t restarter_wanted_since(const struct restarter *restarter)
{
    return restarter->wanted_since;
}

static char *explain_wait(const struct restarter *restarter)
{
    static const char *const waits[] = {
        [RESTART_NOW] = "the restart is under way",
        [RESTART_RATE_LIMITED] = "the restart waits for --restart-interval",
        [RESTART_BUSY] = "the restart waits for busy resources, for up to --busy-timeout",
        [RESTART_NOT_QUIET] = "the restart waits until the operator is quiet",
    };
    if (!restarter_is_possible(restarter))
        return format("%s; the sidecar cannot restart the operator without --restart-command",
                      restarter->why);
    if (restarter->failure.message[0])
        return format("%s; the last attempt failed: %.300s", restarter->why,
                      restarter->failure.message);
    return format("%s; %s", restarter->why, waits[restarter->plan.wait]);
}

void restarter_report(struct restarter *restarter, json_t *report, const char *previous)
{
    if (!restarter->reported) {
        restarter->reported = true;
        if (!restarter->last)
            restarter->last = json_parse(report_get(previous, "lastRestart"));
        bool replaced = span_is(report_get(previous, "podReplaced"), "true");
        /* A standby that takes over must not be deleted too, before the other pod is back. */
        if (replaced)
            restarter->last_restart_at = clock_now();
        /* The grace period applies only after a deliberate replacement. Otherwise a pod that
         * crashes at each start would never count as stopped. */
        if (replaced && !watches_any(restarter->sidecar->watches))
            restarter->awaits_operator_until = clock_now() + RESTART_GRACE;
    }
    if (restarter->wanted_since) {
        AUTO_FREE char *message = explain_wait(restarter);
        int64_t since = clock_wall() - (clock_now() - restarter->wanted_since);
        json_object_set_new(report, "restart",
                            json_build("{s:s,s:o,s:s}", "reason", reasons[restarter->reason].name,
                                       "message", json_printable(message), "since",
                                       format_time(since).text));
        if (!restarter_is_possible(restarter))
            json_object_set_new(json_object_get(report, "restart"), "impossible", json_true());
    }
    if (restarter->last)
        json_object_set(report, "lastRestart", restarter->last);
    if (restarter_awaits_operator(restarter))
        json_object_set_new(report, "restarting", json_true());
    if (restarter->pod_deleted)
        json_object_set_new(report, "podReplaced", json_true());
    if (restarter->pod_deleted && restarter->leaves_lease_to_replacement)
        json_object_set_new(report, "forReplacement", json_true());
}

struct restarter *restarter_new(struct sidecar *sidecar, void (*restarted)(struct sidecar *))
{
    const struct sidecar_options *options = sidecar->options;
    struct restarter *restarter = NEW(struct restarter);
    *restarter = (struct restarter){
        .sidecar = sidecar,
        .restarted = restarted,
        .limits = { options->restart_interval, options->quiet_period, options->quiet_timeout,
                    options->busy_timeout },
        .timer = timer_new(kube_loop(sidecar->kube), review, restarter),
        /* A new pod may itself be the result of a restart, so --restart-interval counts from its
         * start. */
        .last_restart_at = options->restart_command ? 0 : clock_now(),
    };
    restarter_review(restarter);
    return restarter;
}

void restarter_free(struct restarter *restarter)
{
    if (!restarter)
        return;
    process_cancel(restarter->command);
    kube_cancel(restarter->deletion);
    timer_free(restarter->timer);
    json_decref(restarter->last);
    free(restarter->why);
    free(restarter);
}
