/* The steps of `baton inject`: it finds the operator's workload and container, chooses its name and
 * owner id, injects the sidecar, and warns of what the user must still do. */
#include "inject/injection.h"

#include <regex.h>

#include "base/text.h"
#include "kube/object/names.h"

/* This label is added to the selector of a workload that --suffix renames. */
#define SUFFIX_LABEL "baton.dev/suffix"

static bool is_plain(const char *text)
{
    for (; *text; text++)
        if (*text <= ' ' || *text > '~')
            return false;
    return true;
}

static int check_address(const char *address, const char *flag, struct error *err)
{
    if (address && (!is_plain(address) || address_port(address) < 0))
        return fail(err, "%s \"%s\" must end with a port from 1 to 65535", flag, address);
    return 0;
}

int inject_check(const struct inject_options *options, struct error *err)
{
    struct sidecar_options sidecar = options->sidecar;
    if (is_empty(options->image))
        return fail(err, "--image is required: Baton's image, which the sidecar runs");
    if (!is_plain(options->image))
        return fail(err, "--image \"%s\" is not an image, such as example.com/baton:" BATON_VERSION,
                    options->image);
    if (options->suffix && !is_dns_label(options->suffix))
        return fail(err, "--suffix \"%s\" is not valid: " DNS_LABEL_RULE, options->suffix);
    if (options->namespace && !is_dns_label(options->namespace))
        return fail(err, "--namespace \"%s\" is not valid: " DNS_LABEL_RULE, options->namespace);
    if (sidecar.write_kubeconfig || sidecar.write_service_account)
        return fail(err, "inject chooses the sidecar's files; leave out --write-kubeconfig and "
                         "--write-service-account");
    if (sidecar.restart_command)
        return fail(err, "in a pod the sidecar restarts the operator by deleting the pod; leave "
                         "out --restart-command");
    if (sidecar.write_profile)
        return fail(err, "in a pod the sidecar prints the profile to its log; leave out "
                         "--write-profile");
    if (sidecar.config_copies.count)
        return fail(err, "inject copies the configuration itself, with --suffix; leave out "
                         "--config-copy, and name the object in the profile's configuration");
    /* Placeholders stand for the values that will come from the manifest. */
    sidecar.operator_name = is_empty(sidecar.operator_name) ? "operator" : sidecar.operator_name;
    sidecar.owner_id = is_empty(sidecar.owner_id) ? "id" : sidecar.owner_id;
    sidecar.write_kubeconfig = "kubeconfig";
    if (sidecar_check(&sidecar, err) < 0 || check_address(sidecar.listen, "--listen", err) < 0)
        return -1;
    return check_address(sidecar.daemon.metrics_address, "--metrics-address", err);
}

/* Returns the --suffix of this run or an earlier one, or NULL. */
static const char *suffix_of(const json_t *workload)
{
    return json_string_value(
        json_object_get(json_at(workload, "spec.selector.matchLabels"), SUFFIX_LABEL));
}

/* Returns the workload's name without its --suffix. The caller frees it. */
static char *base_name(const json_t *workload)
{
    const char *name = object_name(workload), *suffix = suffix_of(workload);
    AUTO_FREE char *ending = format("-%s", or_empty(suffix));
    return xstrndup(name, strlen(name) - (suffix && has_suffix(name, ending) ? strlen(ending) : 0));
}

json_t *manifest_choose_workload(const json_t *objects, const char *wanted, struct error *err)
{
    AUTO_BUF struct buf names = { 0 };
    AUTO(vec_free) struct vec fitting = { 0 }, exact = { 0 };
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object) {
        if (!object_is(object, "apps", "Deployment") && !object_is(object, "apps", "StatefulSet"))
            continue;
        AUTO_FREE char *base = base_name(object);
        buf_separate(&names, ", ");
        buf_add_text(&names, object_name(object));
        if (!wanted || same(base, wanted))
            vec_push(&fitting, object);
        if (wanted && same(object_name(object), wanted))
            vec_push(&exact, object);
    }
    const struct vec *found = exact.count ? &exact : &fitting;
    if (found->count == 1)
        return found->items[0];
    if (!names.size)
        error_set(err, "no Deployment or StatefulSet of apps/v1; give the operator's manifest");
    else if (!wanted)
        error_set(err, "several workloads (%s); name the operator's with --workload",
                  buf_text(&names));
    else if (found->count)
        error_set(err, "several workloads are named %s; put them in separate files", wanted);
    else
        error_set(err, "no workload is named \"%s\"; there is %s", wanted, buf_text(&names));
    return NULL;
}

json_t *workload_choose_container(const json_t *workload, const char *wanted, struct error *err)
{
    const json_t *pod = json_at(workload, "spec.template.spec");
    json_t *containers = json_object_get(pod, "containers"), *container;
    const char *usual =
        json_string_value(json_object_get(json_at(workload, "spec.template.metadata.annotations"),
                                          "kubectl.kubernetes.io/default-container"));
    if (wanted)
        container = entry_named(containers, wanted);
    else if (json_array_size(containers) == 1)
        container = json_array_get(containers, 0);
    else if (!(container = pod_injected_container(pod)))
        container = entry_named(containers, usual);
    if (container)
        return container;
    AUTO_BUF struct buf names = { 0 };
    size_t index;
    json_array_foreach (containers, index, container) {
        buf_separate(&names, ", ");
        buf_add_text(&names, json_string_at(container, "name"));
    }
    error_set(err, "name the operator's container with --container: one of %s", buf_text(&names));
    return NULL;
}

/* The colons of a registry's port and of a digest are skipped. */
char *image_tag(const char *image)
{
    AUTO_FREE char *reference = xstrndup(image, strcspn(image, "@"));
    const char *colon = strrchr(reference, ':');
    return colon && !strchr(colon, '/') ? xstrdup(colon + 1) : NULL;
}

static int check_tag(const struct injection *injection, const char *image, const char *tag,
                     struct error *err)
{
    if (is_empty(tag))
        return fail(err, "the image \"%s\" has no tag to name this version; give --owner-id",
                    image);
    if (!is_label_value(tag))
        return fail(err, "the image's tag \"%s\" is not a label value; give --owner-id", tag);
    if (same(tag, "latest"))
        vec_push(injection->warnings,
                 xstrdup("the owner id is the image's tag, \"latest\", which the next version may "
                         "have too; give --owner-id"));
    return 0;
}

/* Sets the workload's namespace. The RoleBindings must name it, so it cannot be left to kubectl's
 * context. */
static int resolve_namespace(struct injection *injection, struct error *err)
{
    json_t *metadata = json_object_get(injection->workload, "metadata");
    const char *own = json_string_at(metadata, "namespace"), *given = injection->options->namespace;
    injection->namespace = is_empty(own) ? given : own;
    if (!injection->namespace)
        return fail(err, "the workload names no namespace, which the sidecar's RBAC permissions "
                         "need; give -n NAME");
    if (given && !same(given, injection->namespace))
        return fail(err, "the workload is in the namespace %s, not %s; leave out -n", own, given);
    if (is_empty(own))
        json_object_set_new(metadata, "namespace", json_string(given));
    return 0;
}

static void add_suffix(json_t *workload, const char *base, const char *suffix)
{
    json_t *spec = json_object_get(workload, "spec");
    json_object_set_new(json_object_get(workload, "metadata"), "name",
                        json_sprintf("%s-%s", base, suffix));
    set_in_map(json_ensure_object(spec, "selector"), "matchLabels", SUFFIX_LABEL, suffix);
    set_in_map(json_ensure_object(json_object_get(spec, "template"), "metadata"), "labels",
               SUFFIX_LABEL, suffix);
}

/* Returns the container's command and arguments as JSON text, which the caller frees. */
static char *command_line(const json_t *container)
{
    json_auto_t *words = json_build("[O?,O?]", json_object_get(container, "command"),
                                    json_object_get(container, "args"));
    return json_text(words);
}

/* Operators spell this flag in many ways, such as --enable-leader-election. */
static bool has_election_flag(const json_t *container)
{
    AUTO_FREE char *text = command_line(container);
    return strstr(text, "leader-elect") && !strstr(text, "leader-elect=false");
}

/* It also finds the flag inside a shell's script, but not a longer flag that contains its name. */
static bool has_kubeconfig_flag(const json_t *container)
{
    AUTO_FREE char *text = command_line(container);
    regex_t flag;
    must(regcomp(&flag, "([\" ]|\\\\[nt])--?kubeconfig([\" ]|=[^\" ])", REG_EXTENDED | REG_NOSUB)
             ? NULL
             : &flag);
    bool found = regexec(&flag, text, 0, NULL, 0) == 0;
    regfree(&flag);
    return found;
}

/* A managed operator's pod is refused if it would bypass the sidecar, since nobody reads a warning.
 */
static int check_container(const struct injection *injection, struct error *err)
{
    const struct sidecar_options *options = &injection->options->sidecar;
    const json_t *container = injection->container;
    const char *name = json_string_at(container, "name");
    const char *bypasses[] = {
        operator_has_variable(injection, "KUBECONFIG") ? "sets KUBECONFIG" : NULL,
        has_kubeconfig_flag(container) ? "has --kubeconfig" : NULL,
    };
    for (size_t i = 0; i < COUNT(bypasses); i++) {
        if (!bypasses[i])
            continue;
        error_set(err, "container %s %s, which bypasses the sidecar; remove it", name, bypasses[i]);
        if (injection->options->any_version)
            return -1;
        vec_push(injection->warnings, xstrdup(err->message));
    }
    if (has_election_flag(container) && !injection->profile->election_leases.count &&
        !options->observe)
        vec_push(injection->warnings,
                 format("container %s elects a leader, so only one version would work; name its "
                        "Lease with --election-lease (--observe finds it)",
                        name));
    return 0;
}

static void warn_of_objects(const json_t *objects, struct vec *warnings)
{
    size_t index, crds = 0;
    json_t *object;
    json_array_foreach (objects, index, object) {
        crds += object_is(object, "apiextensions.k8s.io", "CustomResourceDefinition");
        if (object_is(object, "admissionregistration.k8s.io", "ValidatingWebhookConfiguration") ||
            object_is(object, "admissionregistration.k8s.io", "MutatingWebhookConfiguration") ||
            same(json_string_at(object, "spec.conversion.strategy"), "Webhook"))
            vec_push(warnings, format("%s %s: webhooks are not routed by owner, so any version "
                                      "behind its Service answers for every resource",
                                      json_string_at(object, "kind"), object_name(object)));
    }
    if (crds)
        vec_push(warnings, format("the manifest has %zu CRD%s, so removing this version with it "
                                  "(kubectl delete -f, helm uninstall) deletes every resource; "
                                  "delete only the workload and its Roles",
                                  crds, plural(crds)));
}

/* Makes a Deployment stop its old pods first. A new pod may not write until the old one has gone,
 * so an update that waits for the new pod to be ready could wait forever. Recreate would work too,
 * but server-side apply refuses to change a Deployment to it. A StatefulSet already stops the old
 * pod first. */
static void stop_old_pods_first(json_t *workload)
{
    if (object_is(workload, "apps", "Deployment") &&
        !same(json_string_at(workload, "spec.strategy.type"), "Recreate"))
        json_object_set_new(json_object_get(workload, "spec"), "strategy",
                            json_build("{s:s,s:{s:i,s:s}}", "type", "RollingUpdate",
                                       "rollingUpdate", "maxSurge", 0, "maxUnavailable", "100%"));
}

/* `injection` is passed by value, because this function points it at strings that it frees on
 * return. */
static int inject_workload(struct injection injection, struct error *err)
{
    const struct inject_options *options = injection.options;
    json_t *workload = injection.workload;
    injection.pod = json_at(workload, "spec.template.spec");
    if (!is_dns_subdomain(object_name(workload)))
        return fail(err, "give it a valid metadata.name; " DNS_LABEL_RULE);
    if (pod_check(injection.pod, err) < 0 || resolve_namespace(&injection, err) < 0 ||
        !(injection.container = workload_choose_container(workload, options->container, err)))
        return -1;

    const char *image = json_text_at(injection.container, "image");
    AUTO_FREE char *former = xstrdup(object_name(workload)), *base = base_name(workload);
    AUTO_FREE char *tag = image_tag(image);
    injection.operator_name =
        is_empty(options->sidecar.operator_name) ? base : options->sidecar.operator_name;
    injection.owner_id = is_empty(options->sidecar.owner_id) ? tag : options->sidecar.owner_id;
    if (!is_dns_label(injection.operator_name))
        return fail(
            err,
            "the workload's name is not a valid operator name; give --operator: " DNS_LABEL_RULE);
    if (injection.owner_id == tag && check_tag(&injection, image, tag, err) < 0)
        return -1;
    if (options->suffix && json_array_size(json_at(workload, "spec.volumeClaimTemplates")))
        return fail(err,
                    "a second version would start on empty volumes, because the StatefulSet has "
                    "volumeClaimTemplates; remove those if the operator keeps no state there");
    if (options->suffix)
        add_suffix(workload, base, options->suffix);
    if (!is_label_value(object_name(workload)))
        return fail(err, "the name %s is longer than 63 characters; shorten it",
                    object_name(workload));

    AUTO(profile_free) struct profile profile = { 0 };
    json_auto_t *api_copies = json_array();
    struct kind_resolver resolver = { manifest_resolve_kind, injection.manifest };
    injection.former_name = former;
    injection.profile = &profile;
    injection.api_copies = api_copies;
    if (profile_build(&options->sidecar.rules, image, &resolver, &profile, err) < 0 ||
        config_inject(&injection, suffix_of(workload), err) < 0 || pod_inject(&injection, err) < 0)
        return -1;
    stop_old_pods_first(workload);
    rbac_inject(&injection);
    return check_container(&injection, err);
}

int inject(const struct inject_options *options, struct span text, const char *name,
           struct buf *out, struct vec *warnings, struct error *err)
{
    AUTO(manifest_free) struct manifest manifest = { 0 };
    if (manifest_read(&manifest, text, name, err) < 0)
        return -1;
    json_t *workload = manifest_choose_workload(manifest.objects, options->workload, err);
    if (!workload)
        return fail_in(err, "%s", name);
    struct injection injection = {
        .options = options, .manifest = &manifest, .workload = workload, .warnings = warnings
    };
    if (inject_workload(injection, err) < 0)
        return fail_in(err, "%s:%zu: %s %s", name, manifest_line(&manifest, workload),
                       json_string_at(workload, "kind"), object_name(workload));
    warn_of_objects(manifest.objects, warnings);
    manifest_write(&manifest, out);
    return 0;
}
