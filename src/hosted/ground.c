#include "base/text.h"
#include "hosted/history.h"
#include "hosted/survey.h"
#include "kube/client.h"

static bool is_terminating(const json_t *object)
{
    return json_at(object, "metadata.deletionTimestamp") != NULL;
}

static bool has_all(const json_t *map, json_t *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (wanted, key, value)
        if (!json_equal(json_object_get(map, key), value))
            return false;
    return true;
}

/* Creates the object, or sets the wanted members on it, unless that is planned already. */
static void put(struct survey *survey, const struct kind *kind, const char *namespace,
                const json_t *old, json_t *wanted)
{
    const char *name = json_string_at(wanted, "metadata.name");
    AUTO_FREE char *title = format("write the %s %s", kind->kind, name);
    AUTO_FREE char *path = kind_path(kind, namespace, old ? name : NULL);
    VEC_FOREACH (const struct step *, step, &survey->plan->steps)
        if (same(step->name, title))
            return;
    if (old)
        json_object_set(json_at(wanted, "metadata"), "resourceVersion",
                        json_at(old, "metadata.resourceVersion"));
    survey_step(survey, plan_step(survey->plan, title, old ? "PATCH" : "POST", path,
                                  old ? TYPE_MERGE_PATCH : TYPE_JSON, json_text(wanted)));
    survey_note(&survey->wait, "Preparing", "writing the %s %s", kind->kind, name);
}

bool ground_namespace(struct survey *survey)
{
    const json_t *old = survey->view->namespace;
    /* With `warn`, a dry run tells of a template whose pods `enforce` would refuse. */
    json_auto_t *wanted =
        json_build("{s:{s:s,s:{s:s,s:s,s:s}}}", "metadata", "name", survey->namespace, "labels",
                   CLUSTER_LABEL, survey->uid, "pod-security.kubernetes.io/enforce", "baseline",
                   "pod-security.kubernetes.io/warn", "baseline");
    if (is_terminating(old)) {
        survey_note(&survey->trouble, "NamespaceTerminating",
                    "the namespace %s is being deleted; it is made anew, empty, once it has gone",
                    survey->namespace);
        return false;
    }
    if (has_all(json_at(old, "metadata.labels"), json_at(wanted, "metadata.labels")))
        return true;
    put(survey, &kind_namespace, NULL, old, wanted);
    return false;
}

static json_t *secret(const struct survey *survey, const char *name, json_t *data)
{
    return json_build("{s:{s:s,s:{s:s}},s:O}", "metadata", "name", name, "labels", CLUSTER_LABEL,
                      survey->uid, "data", data);
}

static bool keep_secret(struct survey *survey, const char *name, const json_t *old, json_t *data)
{
    if (json_equal(json_at(old, "data"), data))
        return true;
    json_auto_t *wanted = secret(survey, name, data);
    put(survey, &kind_secret, survey->namespace, old, wanted);
    return false;
}

/* One after the other: nothing is signed by an authority that is not yet stored. */
bool ground_secrets(struct survey *survey)
{
    const struct hosted_view *view = survey->view;
    const struct secrets *secrets = view->secrets;
    if (secrets->trouble.reason)
        survey_note(&survey->trouble, secrets->trouble.reason, "%s",
                    secrets->trouble.error.message);
    plan_wake_at(survey->plan, survey->pass, secrets->due);
    return secrets->pki && keep_secret(survey, PKI_SECRET, view->pki, secrets->pki) &&
           keep_secret(survey, KUBECONFIGS_SECRET, view->kubeconfigs, secrets->kubeconfigs);
}

/* The view has only Secrets of Baton's type, so a dry run must tell whether the name is taken. */
static bool name_is_free(struct survey *survey, const char *namespace, const char *name)
{
    json_auto_t *empty = json_build("{s:{s:s}}", "metadata", "name", name);
    AUTO_FREE char *path = kind_path(&kind_secret, namespace, NULL), *body = json_text(empty);
    const struct verdict *verdict = view_trial(
        survey->view, &(struct trial){ "publish", path, body, "POST", TYPE_JSON }, survey->jobs);
    if (verdict && verdict->outcome != TRIAL_PASSED)
        survey_note(&survey->trouble, "KubeconfigNotPublished",
                    "the Secret %s/%s cannot be made: %s; Baton never overwrites another's",
                    namespace, name, verdict->message);
    return verdict && verdict->outcome == TRIAL_PASSED;
}

void ground_publish(struct survey *survey)
{
    const json_t *old = survey->view->published;
    json_t *data = survey->view->secrets->published;
    const char *namespace = json_string_at(survey->pass->object, "metadata.namespace");
    AUTO_FREE char *name = published_name(survey->pass->object);
    if (has_all(json_at(old, "data"), data)) {
        json_object_set_new(survey->status, "kubeconfig", json_build("{s:s}", "name", name));
        return;
    }
    if (!old && !name_is_free(survey, namespace, name))
        return;
    AUTO_FREE char *api_version = kind_api_version(&kind_hosted_cluster);
    json_auto_t *wanted = secret(survey, name, data);
    json_object_set_new(wanted, "type", json_string(PUBLISHED_TYPE));
    json_object_set_new(json_at(wanted, "metadata"), "ownerReferences",
                        json_build("[{s:s,s:s,s:s,s:s,s:b}]", "apiVersion", api_version, "kind",
                                   kind_hosted_cluster.kind, "name", survey->name, "uid",
                                   survey->uid, "controller", true));
    put(survey, &kind_secret, namespace, old, wanted);
}

static void remove_object(struct survey *survey, const struct kind *kind, const char *namespace,
                          const char *name, const char *uid, bool terminating)
{
    if (!terminating)
        survey_step(survey, plan_delete(survey->plan, kind, namespace, name, uid, 0));
    survey_note(&survey->wait, "Deleting", "waiting for the %s %s to go%s", kind->kind, name,
                terminating ? "; see its finalizers if it stays" : "");
}

static void remove_whole(struct survey *survey, const struct kind *kind, const json_t *object)
{
    if (object)
        remove_object(survey, kind, json_string_at(object, "metadata.namespace"),
                      json_string_at(object, "metadata.name"),
                      json_string_at(object, "metadata.uid"), is_terminating(object));
}

bool ground_clear(struct survey *survey)
{
    const struct hosted_view *view = survey->view;
    bool never_used = !history_newest(survey->status) && !view->pki && !view->members.count;
    if (never_used || same(json_string_at(survey->pass->object, "spec.deletionPolicy"), "Delete"))
        remove_whole(survey, &kind_namespace, view->namespace);
    VEC_FOREACH (const struct plane_member *, member, &view->members)
        if (member->kind != COMPONENT_CLAIM)
            remove_object(survey, component_kinds[member->kind], survey->namespace, member->name,
                          member->uid, member->terminating);
    remove_whole(survey, &kind_hosted_plane, view->plane);
    remove_whole(survey, &kind_secret, view->published);
    return !survey->wait.reason;
}
