/* Maintains what a plane needs besides its release's components: the namespace, the Secrets with
 * keys and kubeconfigs, and the published kubeconfig. Also deletes the plane of a deleted
 * HostedCluster. */
#include "base/text.h"
#include "hosted/plan/history.h"
#include "hosted/plan/pass.h"
#include "kube/client/client.h"

static bool has_all(const json_t *map, json_t *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (wanted, key, value)
        if (!json_equal(json_object_get(map, key), value))
            return false;
    return true;
}

/* Plans a create of `wanted`, or a merge patch if `old` exists. If the plan already has a write of
 * this object, returns that step instead. */
static struct step *put(struct hosted_pass *pass, const struct kind *kind, const char *namespace,
                        const json_t *old, json_t *wanted)
{
    const char *name = json_string_at(wanted, "metadata.name");
    AUTO_FREE char *title = format("write the %s %s", kind->kind, name);
    AUTO_FREE char *path = kind_path(kind, namespace, old ? name : NULL);
    VEC_FOREACH (struct step *, planned, &pass->plan->steps)
        if (same(planned->name, title))
            return planned;
    if (old)
        json_object_set(json_at(wanted, "metadata"), "resourceVersion",
                        json_at(old, "metadata.resourceVersion"));
    struct step *step = plan_step(pass->plan, title, old ? "PATCH" : "POST", path,
                                  old ? TYPE_MERGE_PATCH : TYPE_JSON, json_text(wanted));
    note_step_failure(pass, step);
    note_first(&pass->wait, "Preparing", "writing the %s %s", kind->kind, name);
    return step;
}

bool namespace_is_inherited(const struct hosted_pass *pass)
{
    const json_t *labels = json_at(pass->view->namespace, "metadata.labels");
    return pass->view->namespace && !has_suffix(pass->namespace, pass->uid) &&
           !same(json_string_value(json_object_get(labels, CLUSTER_LABEL)), pass->uid);
}

#define DEFAULT_RANGES DEFAULT_POD_CIDR " and " DEFAULT_SERVICE_CIDR

/* Returns the spec's two ranges as one text, which the caller frees. */
static char *spec_ranges(const struct hosted_pass *pass)
{
    struct hosted_network network;
    hosted_network_read(pass->input->object, &network, &(struct error){ 0 });
    return format("%s and %s", network.pod_cidr, network.service_cidr);
}

static const char *stored_ranges(const struct hosted_pass *pass)
{
    const char *ranges = annotation_of(pass->view->namespace, NETWORK_ANNOTATION);
    return ranges ? ranges : DEFAULT_RANGES;
}

bool network_is_usable(struct hosted_pass *pass)
{
    struct error err;
    if (hosted_network_read(pass->input->object, &(struct hosted_network){ 0 }, &err) < 0) {
        note_first(&pass->stopped, "NetworkInvalid", "%s", err.message);
        return false;
    }
    AUTO_FREE char *ranges = spec_ranges(pass);
    AUTO_FREE char *loss = format("network-%.8s", stamp_of(hash_text(ranges)).text);
    if (!pass->view->members.count || same(ranges, stored_ranges(pass)) ||
        loss_is_accepted(pass->input->object, loss))
        return true;
    note_first(&pass->stopped, "NetworkChanged",
               "the cluster's pods and Services have addresses from %.60s; set spec.network back, "
               "or annotate " LOSS_ANNOTATION "=%s if they will work with %s",
               stored_ranges(pass), loss, ranges);
    return false;
}

bool ensure_namespace(struct hosted_pass *pass)
{
    const json_t *old = pass->view->namespace;
    /* The `warn` label makes a dry run report a pod template whose pods the `enforce` label would
     * reject. */
    json_auto_t *wanted =
        json_build("{s:{s:s,s:{s:s,s:s,s:s}}}", "metadata", "name", pass->namespace, "labels",
                   CLUSTER_LABEL, pass->uid, "pod-security.kubernetes.io/enforce", "baseline",
                   "pod-security.kubernetes.io/warn", "baseline");
    AUTO_FREE char *owner = owner_name(pass->input->object);
    json_t *annotations = json_build("{s:s,s:s*}", OWNER_ANNOTATION, owner, VERSION_ANNOTATION,
                                     json_string_at(history_newest(pass->status), "version"));
    AUTO_FREE char *ranges = spec_ranges(pass);
    if (!same(ranges, stored_ranges(pass)))
        json_object_set_new(annotations, NETWORK_ANNOTATION, json_string(ranges));
    if (json_at(pass->status, "snapshots")) {
        AUTO_FREE char *snapshots =
            must(json_dumps(json_at(pass->status, "snapshots"), JSON_COMPACT | JSON_SORT_KEYS));
        json_object_set_new(annotations, SNAPSHOTS_ANNOTATION, json_string(snapshots));
    }
    if (same(json_string_at(pass->status, "restore.stage"), RESTORE_REPLACING))
        json_object_set(annotations, RESTORING_ANNOTATION,
                        json_at(pass->status, "restore.requestedAt"));
    else if (annotation_of(old, RESTORING_ANNOTATION) && !data_is_partly_restored(pass))
        json_object_set_new(annotations, RESTORING_ANNOTATION, json_null());
    json_object_set_new(json_at(wanted, "metadata"), "annotations", annotations);
    if (is_terminating(old)) {
        note_first(&pass->stopped, "NamespaceTerminating",
                   "the namespace %s is being deleted; restore it from a backup once it has gone",
                   pass->namespace);
        return false;
    }
    bool labelled = has_all(json_at(old, "metadata.labels"), json_at(wanted, "metadata.labels"));
    if (labelled && has_all(json_at(old, "metadata.annotations"), annotations))
        return true;
    struct step *step = put(pass, &kind_namespace, NULL, old, wanted);
    /* A write of only the annotations is bookkeeping, so neither a pause nor the upgrade gate
     * delays it. */
    step->undoing = labelled;
    return false;
}

static json_t *secret(const struct hosted_pass *pass, const char *name, json_t *data)
{
    return json_build("{s:{s:s,s:{s:s}},s:O}", "metadata", "name", name, "labels", CLUSTER_LABEL,
                      pass->uid, "data", data);
}

static bool ensure_secret(struct hosted_pass *pass, const char *name, const json_t *old,
                          json_t *data)
{
    if (json_equal(json_at(old, "data"), data))
        return true;
    json_auto_t *wanted = secret(pass, name, data);
    put(pass, &kind_secret, pass->namespace, old, wanted);
    return false;
}

/* True if new keys may be stored: the plane is new, or a user has accepted the loss of its keys. No
 * existing client would trust new keys, and every service account token would become invalid. */
static bool may_make_keys(struct hosted_pass *pass)
{
    const struct hosted_view *view = pass->view;
    if (!view->kubeconfigs && !view->members.count && !history_last_completed(pass->status))
        return true;
    /* The name of the loss is a hash of the kubeconfigs, which change with the keys. So accepting
     * one loss does not accept a later loss. */
    json_auto_t *clients =
        json_build("[O?,O?]", json_at(view->kubeconfigs, "metadata.resourceVersion"),
                   json_at(view->published, "data"));
    AUTO_FREE char *text = json_text(clients);
    AUTO_FREE char *loss = format("keys-%.8s", stamp_of(hash_text(text)).text);
    if (loss_is_accepted(pass->input->object, loss))
        return true;
    AUTO_FREE char *lack = view->pki ? format("lacks %s.key", view->secrets->new_key) : NULL;
    note_first(&pass->stopped, "CertificatesLost",
               "the Secret %s/" PKI_SECRET " %s, so the plane is left as it is; restore it from a "
               "backup, or annotate " LOSS_ANNOTATION "=%s for new keys, which no present client "
               "or token will match",
               pass->namespace, lack ? lack : "is missing", loss);
    return false;
}

/* The Secrets are written one after the other, so that no stored kubeconfig is signed by a CA that
 * has not been stored. */
bool ensure_secrets(struct hosted_pass *pass)
{
    const struct hosted_view *view = pass->view;
    const struct secrets *secrets = view->secrets;
    bool damaged = same(secrets->problem.reason, "CertificatesDamaged");
    if (secrets->problem.reason)
        note_first(damaged ? &pass->stopped : &pass->problem, secrets->problem.reason, "%s",
                   secrets->problem.error.message);
    if (secrets->new_key && !may_make_keys(pass))
        return false;
    plan_wake_at(pass->plan, pass->input, secrets->due);
    return secrets->pki && ensure_secret(pass, PKI_SECRET, view->pki, secrets->pki) &&
           ensure_secret(pass, KUBECONFIGS_SECRET, view->kubeconfigs, secrets->kubeconfigs);
}

/* True if no Secret has this name. The view has only Secrets of Baton's type, so this needs a dry
 * run of the create. */
static bool name_is_free(struct hosted_pass *pass, const char *namespace, const char *name)
{
    json_auto_t *empty = json_build("{s:{s:s}}", "metadata", "name", name);
    AUTO_FREE char *path = kind_path(&kind_secret, namespace, NULL), *body = json_text(empty);
    const struct dry_run_result *result = view_dry_run(
        pass->view, &(struct dry_run_request){ "publish", path, body, "POST", TYPE_JSON },
        pass->jobs);
    if (result && result->outcome != DRY_RUN_PASSED)
        note_first(&pass->problem, "KubeconfigNotPublished",
                   "the Secret %s/%s cannot be created: %s; Baton never overwrites a Secret that "
                   "it did not create",
                   namespace, name, result->message);
    return result && result->outcome == DRY_RUN_PASSED;
}

void publish_kubeconfig(struct hosted_pass *pass)
{
    const json_t *old = pass->view->published;
    json_t *data = pass->view->secrets->published;
    const char *namespace = json_string_at(pass->input->object, "metadata.namespace");
    AUTO_FREE char *name = published_name(pass->input->object);
    if (has_all(json_at(old, "data"), data)) {
        json_object_set_new(pass->status, "kubeconfig", json_build("{s:s}", "name", name));
        return;
    }
    if (!old && !name_is_free(pass, namespace, name))
        return;
    AUTO_FREE char *api_version = kind_api_version(&kind_hosted_cluster);
    json_auto_t *wanted = secret(pass, name, data);
    json_object_set_new(wanted, "type", json_string(PUBLISHED_TYPE));
    json_object_set_new(json_at(wanted, "metadata"), "ownerReferences",
                        json_build("[{s:s,s:s,s:s,s:s,s:b}]", "apiVersion", api_version, "kind",
                                   kind_hosted_cluster.kind, "name", pass->name, "uid", pass->uid,
                                   "controller", true));
    put(pass, &kind_secret, namespace, old, wanted);
}

static void remove_object(struct hosted_pass *pass, const struct kind *kind, const char *namespace,
                          const char *name, const char *uid, bool terminating)
{
    if (!terminating)
        note_step_failure(pass, plan_delete(pass->plan, kind, namespace, name, uid, 0));
    note_first(&pass->wait, "Deleting", "waiting for the %s %s to be deleted%s", kind->kind, name,
               terminating ? "; see its finalizers if it stays" : "");
}

static void remove_if_present(struct hosted_pass *pass, const struct kind *kind,
                              const json_t *object)
{
    if (object)
        remove_object(pass, kind, json_string_at(object, "metadata.namespace"),
                      json_string_at(object, "metadata.name"),
                      json_string_at(object, "metadata.uid"), is_terminating(object));
}

bool delete_plane_objects(struct hosted_pass *pass)
{
    const struct hosted_view *view = pass->view;
    remove_if_present(pass, &kind_secret, view->published);
    if (namespace_is_inherited(pass))
        return !pass->wait.reason;
    bool never_used = !history_newest(pass->status) && !view->pki && !view->members.count;
    if (never_used || same(json_string_at(pass->input->object, "spec.deletionPolicy"), "Delete"))
        remove_if_present(pass, &kind_namespace, view->namespace);
    VEC_FOREACH (const struct plane_member *, member, &view->members)
        if (member->kind != COMPONENT_CLAIM)
            remove_object(pass, component_kinds[member->kind], pass->namespace, member->name,
                          member->uid, member->terminating);
    remove_if_present(pass, &kind_hosted_plane, view->plane);
    return !pass->wait.reason;
}
