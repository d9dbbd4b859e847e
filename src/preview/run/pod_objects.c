#include "preview/run/pod_objects.h"

#include "base/text.h"
#include "handoff/handoff.h"
#include "inject/inject.h"
#include "kube/config/config.h"

#define SETTINGS_PATH "/var/run/baton/settings"
#define ACCESS_VOLUME "baton-preview-access"

static const char *const container_lists[] = { "initContainers", "containers" };

static const json_t *template_spec(const struct pod_plan *plan)
{
    return json_at(plan->preview->workload, "spec.template.spec");
}

int pod_plan_check(const struct pod_plan *plan, struct error *err)
{
    AUTO_FREE char *text = json_text(template_spec(plan));
    if (sidecar_container(span_of(text)).data)
        return fail(err, "the manifest has Baton's sidecar; give the operator's own manifest");
    size_t index;
    json_t *container;
    for (size_t i = 0; i < COUNT(container_lists); i++)
        json_array_foreach (json_object_get(template_spec(plan), container_lists[i]), index,
                            container)
            if (json_is_true(json_at(container, "securityContext.privileged")) ||
                json_array_has(json_at(container, "securityContext.capabilities.add"), "SYS_ADMIN"))
                return fail(err,
                            "the container %s is privileged, so a NetworkPolicy cannot isolate it",
                            json_text_at(container, "name"));
    return 0;
}

/* The manifest's labels are left out, so that no Service or ReplicaSet selects the pod. */
static json_t *pod_metadata(const char *label)
{
    return json_build("{s:{s:s,s:s},s:{s:s}}", "labels", PREVIEW_LABEL, label,
                      "sidecar.istio.io/inject", "false", "annotations", "linkerd.io/inject",
                      "disabled");
}

char *operator_pod_labels(const struct pod_plan *plan)
{
    json_auto_t *metadata = pod_metadata(plan->name);
    return json_text(json_object_get(metadata, "labels"));
}

static json_t *new_object(const struct pod_plan *plan, const char *api_version, const char *kind,
                          const char *suffix, const json_t *owner)
{
    json_t *metadata =
        json_build("{s:o,s:s,s:{s:s}}", "name", json_sprintf("%s%s", plan->name, suffix),
                   "namespace", plan->preview->namespace, "labels", PREVIEW_LABEL, plan->name);
    if (owner)
        json_object_set_new(metadata, "ownerReferences",
                            json_build("[{s:s,s:s,s:s,s:s}]", "apiVersion",
                                       json_text_at(owner, "apiVersion"), "kind",
                                       json_text_at(owner, "kind"), "name",
                                       json_text_at(owner, "metadata.name"), "uid",
                                       json_text_at(owner, "metadata.uid")));
    return json_build("{s:s,s:s,s:o}", "apiVersion", api_version, "kind", kind, "metadata",
                      metadata);
}

static json_t *mount(const char *volume, const char *path)
{
    return json_build("{s:s,s:s}", "name", volume, "mountPath", path);
}

static json_t *secret_volume(const char *volume, const struct pod_plan *plan, const char *suffix)
{
    return json_build("{s:s,s:{s:o}}", "name", volume, "secret", "secretName",
                      json_sprintf("%s%s", plan->name, suffix));
}

/* Takes over `arguments` and `mounts`. The container meets Pod Security `restricted`. */
static json_t *baton_container(const struct pod_plan *plan, const char *name, json_t *arguments,
                               json_t *mounts, const char *memory)
{
    return json_build(
        "{s:s,s:s,s:o,s:o,s:s,s:{s:{s:s,s:s},s:{s:s,s:s}},s:{s:b,s:{s:[s]},s:b,s:b,s:{s:s}}}",
        "name", name, "image", plan->preview->options->image, "args", arguments, "volumeMounts",
        mounts, "terminationMessagePolicy", "FallbackToLogsOnError", "resources", "requests", "cpu",
        "10m", "memory", "32Mi", "limits", "cpu", "1", "memory", memory, "securityContext",
        "allowPrivilegeEscalation", false, "capabilities", "drop", "ALL", "readOnlyRootFilesystem",
        true, "runAsNonRoot", true, "seccompProfile", "type", "RuntimeDefault");
}

static void copy_members(json_t *to, const json_t *from, const char *names)
{
    for (struct span rest = span_of(names), name; span_split(&rest, ',', &name);) {
        json_t *value = json_object_getn(from, name.data, name.size);
        if (value)
            json_object_setn_new(to, name.data, name.size, json_deep_copy(value));
    }
}

json_t *proxy_job(const struct pod_plan *plan)
{
    const struct preview_options *options = plan->preview->options;
    json_t *proxy = baton_container(plan, "proxy",
                                    json_build("[s,s,s]", "preview-proxy",
                                               "--settings=" SETTINGS_PATH "/settings.json",
                                               "--pod-ip=$(POD_IP)"),
                                    json_build("[o,o]", mount("settings", SETTINGS_PATH),
                                               mount("state", "/var/run/baton/state")),
                                    "2Gi");
    json_object_set_new(proxy, "env",
                        json_build("[{s:s,s:{s:{s:s}}}]", "name", "POD_IP", "valueFrom", "fieldRef",
                                   "fieldPath", "status.podIP"));
    json_t *pod =
        json_build("{s:s,s:b,s:i,s:[o],s:[o,{s:s,s:{s:s}}]}", "restartPolicy", "Never",
                   "automountServiceAccountToken", true, "terminationGracePeriodSeconds", 1,
                   "containers", proxy, "volumes", secret_volume("settings", plan, "-settings"),
                   "name", "state", "emptyDir", "medium", "Memory");
    copy_members(pod, template_spec(plan),
                 "serviceAccountName,serviceAccount,imagePullSecrets,nodeSelector,tolerations");
    AUTO_FREE char *label = format("%s-proxy", plan->name);
    json_int_t deadline = (2 * options->start_timeout + options->timeout + 5 * MINUTE) / SECOND;
    json_t *job = new_object(plan, "batch/v1", "Job", "", NULL);
    json_object_set_new(job, "spec",
                        json_build("{s:i,s:i,s:I,s:{s:o,s:o}}", "backoffLimit", 0,
                                   "ttlSecondsAfterFinished", 10, "activeDeadlineSeconds", deadline,
                                   "template", "metadata", pod_metadata(label), "spec", pod));
    return job;
}

json_t *settings_secret(const struct pod_plan *plan, const json_t *settings)
{
    json_t *secret = new_object(plan, "v1", "Secret", "-settings", plan->job);
    AUTO_FREE char *text = json_text(settings);
    json_object_set_new(secret, "stringData", json_build("{s:s}", "settings.json", text));
    return secret;
}

json_t *access_secret(const struct pod_plan *plan, const json_t *access)
{
    json_t *secret = new_object(plan, "v1", "Secret", "-access", plan->job);
    json_t *files = must(json_deep_copy(access));
    bool ipv6 = strchr(plan->proxy_ip, ':');
    json_auto_t *config = json_build(
        "{s:s,s:[{s:s,s:{s:o,s:s}}],s:[{s:s,s:{s:s}}],s:[{s:s,s:{s:s,s:s}}]}", "current-context",
        "proxy", "clusters", "name", "proxy", "cluster", "server",
        json_sprintf("https://%s%s%s:%d", ipv6 ? "[" : "", plan->proxy_ip, ipv6 ? "]" : "",
                     PREVIEW_PROXY_PORT),
        "certificate-authority", "ca.crt", "users", "name", "proxy", "user", "tokenFile", "token",
        "contexts", "name", "proxy", "context", "cluster", "proxy", "user", "proxy");
    AUTO_FREE char *text = json_text(config);
    json_object_set_new(files, "kubeconfig", json_string(text));
    json_object_set_new(secret, "stringData", files);
    return secret;
}

/* Removes the entries of a list whose `key` is `value`. */
static void remove_entries(json_t *list, const char *key, const char *value)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (same(json_string_at(json_array_get(list, i), key), value))
            json_array_remove(list, i);
}

static void set_variable(json_t *container, const char *name, const char *value)
{
    json_t *env = json_ensure_array(container, "env");
    remove_entries(env, "name", name);
    json_array_insert_new(env, 0, json_build("{s:s,s:s}", "name", name, "value", value));
}

static void point_at_proxy(const struct pod_plan *plan, json_t *container, struct vec *notes)
{
    /* A hook could have effects, and a probe could restart the operator in the middle of its work.
     */
    static const char *const removed[] = { "livenessProbe", "readinessProbe", "startupProbe",
                                           "lifecycle",     "ports",          "volumeDevices" };
    for (size_t i = 0; i < COUNT(removed); i++)
        json_object_del(container, removed[i]);
    json_object_set_new(container, "terminationMessagePolicy",
                        json_string("FallbackToLogsOnError"));
    json_t *mounts = json_ensure_array(container, "volumeMounts"), *value, *variable;
    remove_entries(mounts, "mountPath", SERVICE_ACCOUNT_DIRECTORY);
    json_array_append_new(mounts, mount(ACCESS_VOLUME, SERVICE_ACCOUNT_DIRECTORY));
    AUTO_FREE char *port = format("%d", PREVIEW_PROXY_PORT);
    set_variable(container, "KUBERNETES_SERVICE_HOST", plan->proxy_ip);
    set_variable(container, "KUBERNETES_SERVICE_PORT", port);
    const char *name;
    size_t index;
    json_object_foreach (json_at(plan->preview->profile.document, "preview.settings"), name,
                         value) {
        json_array_foreach (json_object_get(container, "env"), index, variable)
            if (same(json_string_at(variable, "name"), name) &&
                !json_equal(json_object_get(variable, "value"), value))
                vec_push(notes, setting_note(name, json_string_value(value)));
        set_variable(container, name, json_string_value(value));
    }
}

/* Keeps the volumes that reach nothing outside the pod, without any service account token. */
static void isolate_volumes(json_t *volumes, struct vec *notes)
{
    size_t index;
    json_t *volume;
    json_array_foreach (volumes, index, volume) {
        json_t *sources = json_at(volume, "projected.sources");
        for (size_t i = json_array_size(sources); i-- > 0;)
            if (json_object_get(json_array_get(sources, i), "serviceAccountToken"))
                json_array_remove(sources, i);
        json_t *kept = json_object();
        copy_members(kept, volume, "name,configMap,secret,downwardAPI,projected,emptyDir,image");
        if (json_object_size(kept) < json_object_size(volume)) {
            json_object_set_new(kept, "emptyDir", json_object());
            vec_push(notes, format("the operator's volume %s was empty in the preview",
                                   json_text_at(volume, "name")));
        }
        json_array_set_new(volumes, index, kept);
    }
}

/* The pod gets copies of the manifest's configuration, since the manifest is not applied. */
static void copy_configuration(const struct pod_plan *plan, json_t *spec, json_t *copies)
{
    size_t index;
    json_t *object;
    json_array_foreach (plan->preview->options->manifest, index, object) {
        const char *namespace = json_string_at(object, "metadata.namespace");
        AUTO_FREE char *suffix = format("-%zu", json_array_size(copies));
        AUTO_FREE char *name = format("%s%s", plan->name, suffix);
        if ((!is_empty(namespace) && !same(namespace, plan->preview->namespace)) ||
            is_credential_or_placeholder(object) || !follow_references(spec, object, name))
            continue;
        json_t *copy = new_object(plan, "v1", json_text_at(object, "kind"), suffix, plan->job);
        copy_members(copy, object, "data,stringData,binaryData");
        json_array_append_new(copies, copy);
    }
}

static json_t *guard_container(const struct pod_plan *plan, bool check)
{
    json_t *arguments = json_build("[s,s,o]", "preview-guard",
                                   "--kubeconfig=" SERVICE_ACCOUNT_DIRECTORY "/kubeconfig",
                                   json_sprintf("--proxy-ip=%s", plan->proxy_ip));
    if (check)
        json_array_append_new(arguments, json_string("--check"));
    json_t *container =
        baton_container(plan, check ? PREVIEW_CHECK : PREVIEW_GUARD, arguments,
                        json_build("[o]", mount(ACCESS_VOLUME, SERVICE_ACCOUNT_DIRECTORY)), "64Mi");
    /* Baton's image must not inherit root from the pod, or runAsNonRoot would stop it. */
    const json_t *user = json_at(template_spec(plan), "securityContext.runAsUser");
    if (user && !json_integer_value(user))
        json_object_set_new(json_object_get(container, "securityContext"), "runAsUser",
                            json_integer(65532));
    return container;
}

json_t *operator_pod(const struct pod_plan *plan, json_t *copies, struct vec *notes)
{
    /* With a grace period of 0, the pod's object, and so its policy, would go before its processes.
     */
    json_t *spec =
        json_build("{s:s,s:b,s:b,s:i}", "restartPolicy", "Never", "automountServiceAccountToken",
                   false, "shareProcessNamespace", true, "terminationGracePeriodSeconds", 1);
    copy_members(spec, template_spec(plan),
                 "initContainers,containers,volumes,serviceAccountName,serviceAccount,"
                 "imagePullSecrets,nodeSelector,tolerations,securityContext,runtimeClassName");
    copy_configuration(plan, spec, copies);
    isolate_volumes(json_object_get(spec, "volumes"), notes);
    json_array_append_new(json_ensure_array(spec, "volumes"),
                          secret_volume(ACCESS_VOLUME, plan, "-access"));
    size_t index;
    json_t *container;
    for (size_t i = 0; i < COUNT(container_lists); i++)
        json_array_foreach (json_object_get(spec, container_lists[i]), index, container)
            point_at_proxy(plan, container, notes);
    json_array_insert_new(json_ensure_array(spec, "initContainers"), 0,
                          guard_container(plan, true));
    json_array_append_new(json_ensure_array(spec, "containers"), guard_container(plan, false));

    json_t *pod = new_object(plan, "v1", "Pod", "-operator", plan->job);
    json_object_update_new(json_object_get(pod, "metadata"), pod_metadata(plan->name));
    json_object_set_new(pod, "spec", spec);
    return pod;
}

json_t *network_policy(const struct pod_plan *plan)
{
    json_t *egress = json_build("[{s:[{s:{s:{s:o}}}],s:[{s:i}]}]", "to", "podSelector",
                                "matchLabels", PREVIEW_LABEL, json_sprintf("%s-proxy", plan->name),
                                "ports", "port", PREVIEW_PROXY_PORT);
    size_t index;
    json_t *port;
    json_array_foreach (json_at(plan->preview->profile.document, "preview.ports"), index, port)
        json_array_append_new(egress, json_build("{s:[{s:{}}],s:[{s:O}]}", "to",
                                                 "namespaceSelector", "ports", "port", port));
    json_t *policy = new_object(plan, "networking.k8s.io/v1", "NetworkPolicy", "", NULL);
    json_object_set_new(policy, "spec",
                        json_build("{s:{s:{s:s}},s:[s,s],s:o}", "podSelector", "matchLabels",
                                   PREVIEW_LABEL, plan->name, "policyTypes", "Ingress", "Egress",
                                   "egress", egress));
    return policy;
}
