#include "base/text.h"
#include "kube/client/server_message.h"
#include "managed/plan/pass.h"

/* An API server may admit pods without a new webhook for a moment. */
#define WEBHOOK_DELAY (2 * SECOND)
/* An ordinary restart leaves the workload without a new pod for less time than this. */
#define POD_GRACE (15 * SECOND)
/* A step that has failed often enough to back off this long is not failing by chance. */
#define LASTING_BACKOFF (2 * SECOND)

static void set_finalizer(struct managed_pass *pass, bool present)
{
    const json_t *object = pass->input->object;
    json_t *finalizers = present ? json_build("[s]", MANAGED_FINALIZER) : json_array(), *item;
    size_t index;
    json_array_foreach (json_at(object, "metadata.finalizers"), index, item)
        if (!same(json_string_value(item), MANAGED_FINALIZER))
            json_array_append(finalizers, item);
    plan_merge(pass, "set the finalizer of", &kind_managed_operator, object,
               json_build("{s:{s:o}}", "metadata", "finalizers", finalizers));
}

/* A webhook is registered only once the object's status says so, which shows that the controller
 * has its permissions in that namespace. An object that anyone creates elsewhere then blocks no
 * pod. */
static bool has_webhook(const json_t *managed)
{
    return json_at(managed, "status.registeredAt") && !managed_is_released(managed);
}

/* Every ManagedOperator's plan keeps the whole configuration right. Returns true if it is. */
static bool plan_registration(struct managed_pass *pass)
{
    const struct managed_view *view = pass->view;
    if (!view->webhook_known || !view->endpoint.ca_bundle)
        return false;
    const json_t *stored = view->webhook_configuration;
    json_auto_t *wanted =
        json_build("{s:s,s:s,s:{s:s,s:O*},s:[]}", "apiVersion", "admissionregistration.k8s.io/v1",
                   "kind", kind_mutating_webhook.kind, "metadata", "name", WEBHOOK_CONFIGURATION,
                   "resourceVersion", json_at(stored, "metadata.resourceVersion"), "webhooks");
    json_t *entries = json_at(wanted, "webhooks"), *managed;
    bool right = true;
    size_t index;
    json_array_foreach (view->all_managed, index, managed) {
        if (!has_webhook(managed))
            continue;
        json_t *entry = webhook_entry(managed, &view->endpoint);
        right &= webhook_is_registered(stored, entry);
        json_array_append_new(entries, entry);
    }
    right &= json_array_size(entries) == json_array_size(json_at(stored, "webhooks"));
    if (!right)
        plan_apply(pass, &kind_mutating_webhook, wanted);
    return right;
}

/* Returns the older ManagedOperator of the same workload, or NULL. */
static const json_t *find_rival(const struct managed_pass *pass)
{
    const json_t *object = pass->input->object;
    size_t index;
    json_t *other;
    json_array_foreach (pass->view->all_managed, index, other)
        if (json_equal(json_at(other, "metadata.namespace"),
                       json_at(object, "metadata.namespace")) &&
            json_equal(json_at(other, "spec.workload.kind"),
                       json_at(object, "spec.workload.kind")) &&
            json_equal(json_at(other, "spec.workload.name"),
                       json_at(object, "spec.workload.name")) &&
            object_is_older(other, object))
            return other;
    return NULL;
}

static void block(struct managed_pass *pass, const char *reason, const char *message)
{
    managed_report(pass, "Blocked", reason, "%s", message);
    managed_degrade(pass, reason, "%s", message);
}

/* Returns true once every pod of the workload has the sidecar. */
static bool plan_sidecars(struct managed_pass *pass, bool registered)
{
    int64_t since = status_time(pass->status, "registeredAt");
    if (!since)
        status_set_time(pass->status, "registeredAt", pass->input->wall);
    managed_report(pass, "Starting", "AddingSidecar", "restarting the operator with the sidecar");
    pass->progressing = true;
    if (!since || !registered)
        return false;
    if (pass->input->wall < since + WEBHOOK_DELAY) {
        plan_wake_at(pass->plan, pass->input, since + WEBHOOK_DELAY);
        return false;
    }
    size_t lacking = replace_pods(pass, false);
    const struct failure *refusal = lacking ? pass_failure(pass->input, TRIAL_STEP) : NULL;
    if (refusal && refusal->back_off >= LASTING_BACKOFF) {
        AUTO_FREE char *message =
            format("the operator is left running, because a pod with the sidecar is refused: %s",
                   refusal->message);
        pass->progressing = false;
        block(pass, "PodRefused", message);
    }
    return !lacking;
}

/* If the workload's new pod cannot be created, the default owner is started from its record. */
static void await_pod(struct managed_pass *pass)
{
    const char *problem = start_problem(pass, pass->view->workload, NULL);
    int64_t since = status_time(json_at(pass->input->object, "status"), "podMissingSince");
    since = since ? since : pass->input->wall;
    status_set_time(pass->status, "podMissingSince", since);
    managed_report(pass, pass->current ? "Upgrading" : "Starting", "AwaitingPod",
                   "waiting for a pod of the %s %s%s%s", pass->spec->workload_kind->kind,
                   pass->spec->workload_name, problem ? ": " : "", or_empty(problem));
    plan_wake_at(pass->plan, pass->input, since + POD_GRACE);
    if (pass->input->wall < since + POD_GRACE)
        return;
    managed_degrade(pass, "AwaitingPod", "%s", pass->message);
    if (pass->current && !workload_runs_version(pass, pass->current))
        keep_running(pass, pass->current);
}

static void await_operator(struct managed_pass *pass)
{
    const char *problem =
        start_problem(pass, NULL, find_labelled(pass->view->pods, VERSION_LABEL, pass->target));
    managed_report(pass, "Starting", "AwaitingOperator",
                   "waiting for %s to connect to its sidecar%s%s", pass->target,
                   problem ? ": " : "", or_empty(problem));
    if (problem)
        managed_degrade(pass, "AwaitingOperator", "%s", pass->message);
}

static void plan_running(struct managed_pass *pass)
{
    const struct managed_view *view = pass->view;
    bool runs = view->workload && json_integer_at(view->workload, "spec.replicas");
    bool deleting = is_terminating(pass->input->object), needs_rollout = false;
    if (runs)
        plan_unreverted_pods(pass);
    if (!runs) {
        pass->progressing = false;
        managed_report(pass, "NotInstalled", "NoWorkload",
                       "the %s %s is missing, or scaled to zero; if it was renamed, run `baton "
                       "unmanage`, and manage the new one",
                       pass->spec->workload_kind->kind, pass->spec->workload_name);
    } else if (!pass->target) {
        /* The pod is between two versions, or is being restarted, so nothing is decided yet. */
        await_pod(pass);
        plan_readiness_gates(pass);
        if (pass->current)
            return;
    } else if (!pass->current) {
        await_operator(pass);
    } else {
        needs_rollout = plan_upgrade(pass);
        plan_superseded_pods(pass);
        plan_readiness_gates(pass);
    }
    size_t others = plan_versions(pass);
    /* A step that fails stops the later ones. So the old version is started before the rollout. */
    if (needs_rollout)
        start_rollout(pass);
    if (runs && pass->target && pass->current)
        report_upgrade_problems(pass);
    bool ready = same(pass->phase, "Ready");
    if (ready && pass->still_owning) {
        managed_report(pass, "Ready", "OldVersionKept", "%s, apart from those that %s still owns",
                       pass->message, pass->still_owning);
    } else if (ready && others) {
        pass->progressing = true;
        managed_report(pass, "Upgrading", "CleaningUp", "%s; removing the other versions",
                       pass->message);
    }
    /* With two versions, removing the sidecar would leave some resources with no operator. */
    if (deleting && (runs ? !pass->current || (ready && !others) : !json_array_size(view->pods)))
        plan_key_removal(pass);
    else if (deleting)
        managed_report(pass, "Removing", "AwaitingUpgrade",
                       "only one version may be left first: %s", pass->message);
}

static void plan_phase(struct managed_pass *pass, const char *invalid)
{
    const struct managed_view *view = pass->view;
    const json_t *object = pass->input->object, *rival = find_rival(pass);
    bool registered = plan_registration(pass), deleting = is_terminating(object);
    bool has_finalizer = json_array_has(json_at(object, "metadata.finalizers"), MANAGED_FINALIZER);
    /* Without permissions, as when the namespace is deleted, the webhook is all that can be undone.
     */
    bool cannot_clean_up = view->forbidden || !json_at(object, "status.registeredAt");
    if (managed_is_released(object)) {
        managed_report(pass, PHASE_RELEASED, "RemovingSidecar",
                       "restarting the operator without the sidecar");
        if (registered && (cannot_clean_up || (view->known && plan_release(pass))) && has_finalizer)
            set_finalizer(pass, false);
    } else if (deleting && cannot_clean_up) {
        managed_report(pass, PHASE_RELEASED, "RemovingSidecar", "removing the webhook");
        if (json_at(object, "status.registeredAt"))
            managed_degrade(pass, "PermissionsRemoved",
                            "the controller may no longer remove the sidecar; delete the "
                            "operator's pods, and any Deployment with the label " KEPT_LABEL);
    } else if (invalid) {
        block(pass, "InvalidSpec", invalid);
    } else if (rival) {
        AUTO_FREE char *message =
            format("the ManagedOperator %s has the same workload; delete this one",
                   json_text_at(rival, "metadata.name"));
        block(pass, "Conflict", message);
    } else if (view->problem) {
        AUTO_FREE char *message =
            format("%s%s", view->problem,
                   view->forbidden ? "; `baton manage` grants the permissions" : "");
        block(pass, "Unreadable", message);
    } else if (view->known && !has_finalizer && !deleting) {
        set_finalizer(pass, true);
    } else if (view->known && (plan_sidecars(pass, registered) || deleting)) {
        plan_running(pass);
    }
}

static void write_status(struct managed_pass *pass)
{
    json_t *status = pass->status;
    const struct pass *input = pass->input;
    bool serves =
        pass->current && operator_id_is_alive(pass->view->operator_view, pass->current, input->now);
    bool complete = same(pass->phase, "Ready");
    status_set_text(status, "phase", pass->phase);
    status_set_text(status, "currentVersion", pass->current);
    status_set_text(status, "targetVersion", pass->target);
    status_set_text(status, "observedVersion", complete ? pass->current : NULL);
    status_set_text(status, "rollout", pass->view->rollout ? pass->spec->rollout_name : NULL);
    status_condition(status, input, "Available", serves,
                     serves ? "OperatorRunning" : "OperatorDown",
                     serves ? "the default owner is running" : "the default owner is not running");
    status_condition(status, input, "Progressing", pass->progressing, pass->reason, pass->message);
    status_condition(status, input, "Degraded", pass->degraded_reason,
                     pass->degraded_reason ? pass->degraded_reason : "AsExpected",
                     or_empty(pass->degraded_message));
    /* A Lease that expires causes no watch event. */
    const struct owner *owner =
        serves ? owner_leases_find(&pass->view->operator_view->owner_leases, pass->current) : NULL;
    if (owner)
        pass->plan->wake_at = earlier(pass->plan->wake_at, owner_alive_until(owner));
    pass->plan->status = json_incref(status);
}

void plan_managed(const struct pass *input, const struct managed_spec *spec, const char *invalid,
                  const struct managed_view *view, struct plan *plan, struct managed_jobs *jobs)
{
    json_auto_t *status = status_begin(input);
    struct managed_pass pass = { input, spec, view, plan, jobs, .status = status };
    json_object_del(status, "lostPermissions");
    json_object_del(status, "podMissingSince");
    if (view->known) {
        json_object_del(status, "keptVersions");
        size_t index;
        json_t *kept;
        json_array_foreach (view->kept_deployments, index, kept)
            if (json_integer_at(kept, "spec.replicas"))
                report_kept(&pass, label_of(kept, KEPT_LABEL));
        pass.current = view->operator_view->default_ownership.owner;
        pass.target = find_target(&pass);
    }
    /* The operator's pods depend on these steps, so they never wait for Baton's own upgrade gate.
     */
    plan->undoing = true;
    plan_phase(&pass, invalid);
    if (jobs->watch_resources && !is_empty(view->resources_problem))
        managed_degrade(&pass, "Unreadable", "%s%s", view->resources_problem,
                        server_says_forbidden(span_of(view->resources_problem))
                            ? "; `baton install --resource` prints the role for a kind"
                            : "");
    if (pass.phase)
        write_status(&pass);
    vec_free_all(&pass.needed);
    free(pass.still_owning);
    free(pass.message);
    free(pass.degraded_message);
}
