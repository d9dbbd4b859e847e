/* `baton manage` and `baton unmanage`. */
#include "base/text.h"
#include "cli/cmd/rollout/draft.h"
#include "cli/common/deploy.h"
#include "cli/common/flag_groups.h"
#include "cli/common/follow.h"
#include "cli/common/object.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "managed/managed.h"
#include "rollout/rollout.h"

#define NO_CRD                                                                              \
    "the ManagedOperator CRD is not installed; apply `baton install --image IMAGE --parts " \
    "rollout,operator`"
#define AT(field) offsetof(struct manage_options, field)

static struct manage_options {
    struct kube_options kube;
    struct sidecar_options sidecar;
    struct draft_options rollout;
    const char *container, *approval, *controller_namespace, *output;
    const char *unsupported; /* set by any flag that does not apply */
    bool dry_run, no_preview;
    int64_t timeout;
} options = { .sidecar = SIDECAR_DEFAULTS,
              .controller_namespace = DEFAULT_NAMESPACE,
              .timeout = 10 * MINUTE };

static const struct flag wait_flags[] = {
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION",
      "How long to wait for the controller; 0 means no limit" },
    { 0 },
};

/* A row without help hides a flag of `baton sidecar` or `baton rollout start` that does not apply.
 */
#define HIDDEN(name)                                    \
    {                                                   \
        name, 0, FLAG_STRING, AT(unsupported), "", NULL \
    }

static const struct flag manage_flags[] = {
    { "approval", 0, FLAG_CHOICE, AT(approval), "Automatic|Manual|OnDisruption",
      "When a rollout waits for `baton rollout resume`: never (the default), always, or if the "
      "preview finds or cannot rule out a restart, a delete or a rejected write" },
    { "no-preview", 0, FLAG_BOOL, AT(no_preview), NULL, "Do not preview new versions" },
    { "container", 0, FLAG_STRING, AT(container), "NAME",
      "The operator's container, if there are several" },
    { "controller-namespace", 0, FLAG_STRING, AT(controller_namespace), "NAME",
      "Where Baton's controller is installed" },
    { "dry-run", 0, FLAG_BOOL, AT(dry_run), NULL,
      "Change nothing; with -o, print the objects, as for a Git repository" },
    { "resource", 0, FLAG_COMMA_LIST, AT(sidecar.rules.resources), "RESOURCE",
      "A kind that the operator reconciles, if no built-in profile knows its image" },
    HIDDEN("operator"),
    HIDDEN("owner-id"),
    HIDDEN("unowned"),
    HIDDEN("native-owner"),
    HIDDEN("restart-command"),
    HIDDEN("workload"),
    HIDDEN("config-copy"),
    HIDDEN("listen"),
    HIDDEN("write-kubeconfig"),
    HIDDEN("write-service-account"),
    HIDDEN("observe"),
    HIDDEN("write-profile"),
    HIDDEN("to"),
    HIDDEN("from"),
    HIDDEN("preview"),
    { 0 },
};

static int read_target(const struct arguments *arguments, struct target *target, struct error *err)
{
    if (target_parse(&arguments->words, target, err) < 0 || target->names.count != 1)
        return misuse(err, "name the operator's workload, as in deployment/NAME");
    return 0;
}

static json_t *sidecar_settings(void)
{
    const struct sidecar_options *given = &options.sidecar, usual = SIDECAR_DEFAULTS;
    json_t *settings = json_build("{s:s*}", "keyPrefix", given->key_prefix);
#define SET(field, name)             \
    if (given->field != usual.field) \
    json_object_set_new(settings, name, json_string(format_duration(given->field).text))
    SET(lease_duration, "leaseDuration");
    SET(write_timeout, "writeTimeout");
    SET(quiet_period, "quietPeriod");
    SET(quiet_timeout, "quietTimeout");
    SET(busy_timeout, "busyTimeout");
    SET(restart_interval, "restartInterval");
    return settings;
}

/* A built-in profile is named, so that it improves with Baton. Any other is written out. */
static int set_profile(json_t *spec, const struct session *session, const char *image,
                       struct error *err)
{
    AUTO(profile_free) struct profile profile = { 0 }, plain = { 0 };
    if (profile_build_for_cluster(&options.sidecar.rules, image, session->discovery, true, &profile,
                                  err) < 0)
        return -1;
    bool built_in =
        profile.name && profile_file(profile.name) &&
        profile_build_for_cluster(&(struct profile_flags){ .profile = profile.name }, NULL,
                                  session->discovery, true, &plain, &(struct error){ 0 }) == 0 &&
        json_equal(plain.document, profile.document);
    if (built_in)
        return json_object_set_new(spec, "profile", json_string(profile.name));
    json_t *settings = must(json_copy(profile.document));
    json_object_del(settings, "notes");
    return json_object_set_new(spec, "settings", settings);
}

static json_t *build_managed(const struct session *session, const struct kind *kind,
                             const json_t *workload, json_t *rollout, struct error *err)
{
    const char *name = json_text_at(workload, "metadata.name");
    const json_t *container = workload_choose_container(workload, options.container, err);
    if (!container)
        return NULL;
    AUTO_FREE char *text = json_text(json_at(workload, "spec.template.spec"));
    if (sidecar_container(span_of(text)).data) {
        error_set(err, "the workload has the sidecar from `baton inject`; run `baton remove`, and "
                       "apply its plain manifest first");
        return NULL;
    }
    json_auto_t *managed =
        json_build("{s:s,s:s,s:{s:s,s:s},s:{s:{s:s,s:s,s:s*},s:s,s:b,s:o,s:O}}", "apiVersion",
                   "baton.dev/v1alpha1", "kind", kind_managed_operator.kind, "metadata", "name",
                   name, "namespace", json_text_at(workload, "metadata.namespace"), "spec",
                   "workload", "kind", kind->kind, "name", name, "container", options.container,
                   "approval", options.approval ? options.approval : "Automatic", "preview",
                   !options.no_preview, "sidecar", sidecar_settings(), "rollout", rollout);
    if (set_profile(json_at(managed, "spec"), session, json_string_at(container, "image"), err) < 0)
        return NULL;
    return take(&managed);
}

static int apply_all(const struct session *session, const json_t *objects, bool dry_run,
                     struct error *err)
{
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object) {
        const char *name = json_text_at(object, "metadata.name"),
                   *kind_text = json_text_at(object, "kind");
        const struct kind *kind =
            discovery_by_kind(session->discovery, json_text_at(object, "apiVersion"), kind_text);
        if (!kind)
            return fail(
                err, "the cluster does not serve the kind %s; `baton manage` needs Kubernetes 1.30",
                kind_text);
        AUTO_FREE char *base = kind_path(kind, json_string_at(object, "metadata.namespace"), name);
        AUTO_FREE char *path =
            format("%s?fieldManager=baton-manage&force=true%s", base, dry_run ? "&dryRun=All" : "");
        AUTO_FREE char *body = json_text(object);
        const struct kube_reply *reply =
            kube_wait(session->kube, &(struct kube_request){ .method = "PATCH",
                                                             .path = path,
                                                             .content_type = TYPE_APPLY_PATCH,
                                                             .body = span_of(body) });
        /* A dry run of a binding does not find the role, which was a dry run too. */
        if (!kube_ok(reply) && !(dry_run && reply->status == 404) && kube_explain(reply, err))
            return fail_in(err, "cannot apply the %s %s", kind_text, name);
    }
    return 0;
}

/* An upgrade would be too late to find that the API server refuses the rollout's settings. */
static int check_rollout(const struct session *session, const struct managed_spec *spec,
                         struct error *err)
{
    json_auto_t *rollout = managed_rollout(spec, session->discovery, "old", "new");
    json_t *resources = json_at(rollout, "spec.resources");
    /* The operator may create its CRDs only when it starts. */
    if (!json_array_size(resources))
        json_array_append_new(resources, json_string(spec->profile.kinds[0].resource));
    AUTO_FREE char *path = kind_path(&kind_rollout, NULL, NULL);
    const struct kube_reply *reply = object_send(session->kube, "POST", path, rollout, true);
    if (reply->status != 400 && reply->status != 422)
        return 0;
    kube_explain(reply, err);
    return fail_in(err, "the settings of the rollout are not valid");
}

struct following {
    struct progress progress;
    const struct cache *cache;
    bool until_gone;
    char *message;
};

static int check_progress(const char *outage, void *arg, struct error *err)
{
    struct following *following = arg;
    json_auto_t *object = NULL;
    MAP_FOREACH (const struct cached *, entry, cache_entries(following->cache))
        object = json_parse(span_of(entry->data));
    if (!object && cache_listed(following->cache))
        return following->until_gone ? FOLLOW_DONE : fail(err, "the ManagedOperator was deleted");
    set_string(&following->message, outage ? outage : object_progress_message(object));
    AUTO_BUF struct buf line = { 0 };
    buf_add_printable(&line, following->message);
    buf_add_char(&line, '\n');
    progress_show_text(&following->progress, buf_text(&line), true);
    const char *phase = object_phase(object);
    if (!following->until_gone &&
        same(condition_text(object, "Progressing", "reason"), "PodRefused"))
        return fail(err, "%s. The controller keeps trying, until you run `baton unmanage`",
                    following->message);
    bool settled = object_is_observed(object) &&
                   (same(phase, "Ready") || same(phase, "Failed") || same(phase, "NotInstalled") ||
                    (same(phase, "Upgrading") && json_at(object, "status.rollout")));
    return settled && !following->until_gone ? FOLLOW_DONE : FOLLOW_CONTINUE;
}

/* check_progress() reads the cache a few times a second, which is often enough. */
static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg UNUSED)
{
}

static int follow(const struct session *session, const char *namespace, const char *name,
                  bool until_gone, struct error *err)
{
    struct following following = { .until_gone = until_gone };
    struct follow_loop loop = { .check = check_progress,
                                .arg = &following,
                                .timeout = options.timeout };
    progress_init(&following.progress);
    following.cache = follow_loop_watch(&loop, session->kube, &kind_managed_operator, namespace,
                                        name, on_changed, err);
    int result = following.cache ? follow_loop_run(&loop, session->kube, err) : -1;
    if (result == FOLLOW_CONTINUE)
        result = fail(err, "timed out after %s: %s. The controller goes on; see `baton doctor`",
                      format_duration(options.timeout).text, or_empty(following.message));
    follow_loop_free(&loop);
    progress_free(&following.progress);
    free(following.message);
    return result < 0 ? -1 : 0;
}

static int run_manage(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    if (options.unsupported)
        return misuse(
            err,
            "one of those flags does not apply to a managed operator; see `baton help manage`");
    json_auto_t *rollout = draft_settings(&options.rollout, err);
    if (!rollout || read_target(arguments, &target, err) < 0 ||
        profile_flags_check(&options.sidecar.rules, err) < 0)
        return MISUSE;
    const struct kind *kind = session_open_for(&session, &options.kube, target.resource, err);
    if (!kind)
        return -1;
    if (!kind_same(kind, &kind_deployment) && !kind_same(kind, &kind_stateful_set))
        return misuse(err, "an operator's workload must be a Deployment or a StatefulSet");
    bool only_prints = options.dry_run && options.output;
    if (!only_prints && !session_serves(&session, &kind_managed_operator))
        return fail(err, NO_CRD);
    const char *namespace = kube_namespace(session.kube), *name = target.names.items[0];
    json_auto_t *workload = object_get(session.kube, kind, namespace, name, err);
    json_auto_t *managed = workload ? build_managed(&session, kind, workload, rollout, err) : NULL;
    AUTO(managed_spec_free) struct managed_spec spec = { 0 };
    if (!managed || managed_spec_read(&spec, managed, err) < 0)
        return -1;
    AUTO_STRINGS struct vec warnings = { 0 };
    spec.warnings = &warnings;
    json_auto_t *objects =
        managed_access_objects(&spec, workload, options.controller_namespace, err);
    if (!objects)
        return -1;
    VEC_FOREACH (const char *, warning, &warnings)
        tell("warning", "%s", warning);
    json_array_append(objects, managed);
    if (!only_prints &&
        (check_rollout(&session, &spec, err) < 0 || apply_all(&session, objects, true, err) < 0 ||
         (!options.dry_run && apply_all(&session, objects, false, err) < 0)))
        return -1;
    if (options.output) {
        print_objects(objects, options.output);
        return 0;
    }
    if (!options.dry_run && follow(&session, namespace, name, false, err) < 0)
        return -1;
    print_line(options.dry_run ? "%s/%s can be managed. Nothing was changed."
                               : "%s/%s is managed; upgrade it as always",
               namespace, name);
    return 0;
}

static int delete_access_objects(const struct session *session, const char *namespace,
                                 const char *name, struct error *err)
{
    static const char *const resources[] = {
        "rolebindings.rbac.authorization.k8s.io",
        "roles.rbac.authorization.k8s.io",
        "clusterrolebindings.rbac.authorization.k8s.io",
        "clusterroles.rbac.authorization.k8s.io",
        "validatingadmissionpolicybindings.admissionregistration.k8s.io",
        "validatingadmissionpolicies.admissionregistration.k8s.io",
    };
    AUTO_FREE char *selector =
        format(MANAGED_LABEL "=%s," MANAGED_NAMESPACE_LABEL "=%s", name, namespace);
    for (size_t i = 0; i < COUNT(resources); i++) {
        const struct kind *kind = discovery_resolve(session->discovery, resources[i], err);
        json_auto_t *found =
            kind ? object_list(session->kube,
                               &(struct watch_options){ kind, .label_selector = selector }, err)
                 : NULL;
        size_t index;
        json_t *object;
        json_array_foreach (found, index, object) {
            AUTO_FREE char *path = kind_path(kind, json_string_at(object, "metadata.namespace"),
                                             json_text_at(object, "metadata.name"));
            const struct kube_reply *reply = kube_wait(
                session->kube, &(struct kube_request){ .method = "DELETE", .path = path });
            if (!kube_ok(reply) && reply->status != 404)
                return kube_explain(reply, err);
        }
        if (!found)
            return -1;
    }
    return 0;
}

static int run_unmanage(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *managed = NULL;
    if (read_target(arguments, &target, err) < 0)
        return MISUSE;
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    const char *namespace = kube_namespace(session.kube), *name = target.names.items[0];
    if (object_find(session.kube, &kind_managed_operator, namespace, name, &managed, err) < 0)
        return -1;
    if (json_array_size(json_at(managed, "status.keptVersions")))
        return fail(
            err,
            "an old version still serves resources; let the upgrade finish, or revert it first: %s",
            object_progress_message(managed));
    AUTO_FREE char *path = kind_path(&kind_managed_operator, namespace, name);
    const struct kube_reply *reply =
        managed
            ? kube_wait(session.kube, &(struct kube_request){ .method = "DELETE", .path = path })
            : NULL;
    if (reply && !kube_ok(reply))
        return kube_explain(reply, err);
    if ((managed && follow(&session, namespace, name, true, err) < 0) ||
        delete_access_objects(&session, namespace, name, err) < 0)
        return -1;
    print_line("%s/%s is %s managed", namespace, name, managed ? "no longer" : "not");
    return 0;
}

const struct command command_manage = {
    .name = "manage",
    .summary = "Have Baton carry out every later upgrade of an operator, in waves",
    .usage = "(deployment|statefulset)/NAME",
    .details = "The command creates a ManagedOperator and the RBAC permissions for it, and waits "
               "while the\n"
               "operator restarts with the sidecar. Run it again to change the settings.",
    .example =
        "baton manage deployment/cnpg-controller-manager -n cnpg-system --approval OnDisruption\n"
        "baton manage deployment/pg -n ops --resource clusters.pg.example.com --dry-run -o yaml",
    .groups = (const struct flag_group[]){ { manage_flags, &options },
                                           { wait_flags, &options },
                                           { sidecar_flags, &options.sidecar },
                                           { draft_flags, &options.rollout },
                                           { check_flags, &options.rollout.checks },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_manage,
};

const struct command command_unmanage = {
    .name = "unmanage",
    .summary = "Undo `baton manage`, and restart the operator without the sidecar",
    .usage = "(deployment|statefulset)/NAME",
    .example = "baton unmanage deployment/cnpg-controller-manager -n cnpg-system",
    .groups = (const struct flag_group[]){ { wait_flags, &options },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_unmanage,
};
