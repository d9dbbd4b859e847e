/* `baton install`, which prints the embedded manifests of deploy/ with the user's values filled
 * in. */
#include "base/text.h"
#include "cli/cmd/install/agent_pod.h"
#include "cli/common/deploy.h"
#include "cli/common/flag_groups.h"
#include "cli/common/parts.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "kube/object/names.h"
#include "profile/profile.h"
#include "yaml/yaml.h"

/* systemctl reboots through logind, whose inhibitor lock gives the kubelet time to stop the
 * remaining pods. */
#define DEFAULT_REBOOT_COMMAND "nsenter -t 1 -a -- systemctl reboot"

static struct install_options {
    struct vec parts, resources, repositories;
    const char *image, *namespace;
    bool crds_only;
    struct agent_options agent;
} options = { .namespace = DEFAULT_NAMESPACE, .agent = AGENT_DEFAULTS };

#define AT(field) offsetof(struct install_options, field)

static const struct flag flags[] = {
    { "image", 0, FLAG_STRING, AT(image), "IMAGE", "Baton's image" },
    { "parts", 0, FLAG_COMMA_LIST, AT(parts), "LIST",
      "The parts of the controller to run, and to grant RBAC permissions to (default "
      "rollout,node)" },
    { "resource", 0, FLAG_COMMA_LIST, AT(resources), "PLURAL.GROUP",
      "An operator's kind that the controller may read and patch" },
    { "release-repository", 0, FLAG_COMMA_LIST, AT(repositories), "HOST/PATH",
      "Allow hosted releases from this repository and those below it" },
    { "crds-only", 0, FLAG_BOOL, AT(crds_only), NULL, "Print every CRD, and nothing else" },
    { "namespace", 'n', FLAG_STRING, AT(namespace), "NAME", "The controller's namespace" },
    { "agent", 0, FLAG_CHOICE, AT(agent.provider), AGENT_PROVIDERS,
      "Also run `baton agent` on each node, with this provider and the flags below" },
    { 0 },
};

static const struct flag_group groups[] = { { flags, &options },
                                            { agent_flags, &options.agent },
                                            { 0 } };

static int check_agent(struct error *err)
{
    struct agent_options *agent = &options.agent;
    if (!agent->provider) {
        AUTO_STRINGS struct vec given = { 0 };
        flags_to_arguments(groups, &groups[1], &(struct agent_options)AGENT_DEFAULTS, &given);
        VEC_FOREACH (const char *, word, &given)
            return misuse(err, "%.*s is for the agent; add --agent " AGENT_PROVIDERS,
                          (int)strcspn(word, "="), word);
        return 0;
    }
    if (options.crds_only)
        return misuse(err, "--crds-only prints every CRD and nothing else; leave out --agent");
    if (!options.image)
        return misuse(err, "name Baton's image with --image");
    if (!same(agent->provider, "bottlerocket") && !agent->reboot_command && !agent->reboot_signal)
        agent->reboot_command = DEFAULT_REBOOT_COMMAND;
    return agent_options_check(agent, err);
}

static int check(struct error *err)
{
    if (parts_check(&options.parts, err) < 0 || check_agent(err) < 0 ||
        repositories_check(&options.repositories, err) < 0)
        return MISUSE;
    if (options.repositories.count && !strings_have(&options.parts, "hosted"))
        return misuse(err,
                      "--release-repository is for hosted control planes; add hosted to --parts");
    if (options.crds_only && (options.image || options.parts.count || options.resources.count))
        return misuse(err, "--crds-only prints every CRD and nothing else; leave out --image, "
                           "--parts and --resource");
    if (!options.crds_only && !options.image && (options.parts.count || !options.resources.count))
        return misuse(err, "name Baton's image with --image");
    for (const char *c = options.image; c && (*c || c == options.image); c++)
        if (*c <= ' ' || *c > '~')
            return misuse(err,
                          "--image: \"%s\" is not a valid image; write it as REGISTRY/NAME:TAG",
                          options.image);
    if (!is_dns_label(options.namespace))
        return misuse(err, "--namespace: \"%s\" is not valid; " DNS_LABEL_RULE, options.namespace);
    VEC_FOREACH (const char *, resource, &options.resources)
        if (!is_dns_subdomain(resource) || !strchr(resource, '.'))
            return misuse(err,
                          "--resource: write \"%s\" as PLURAL.GROUP in lower case, such as "
                          "postgresqls.acid.zalan.do",
                          resource);
    return 0;
}

static void choose_default_parts(void)
{
    for (const struct part *const *part = all_parts; *part; part++)
        if (same((*part)->name, "rollout") || same((*part)->name, "node"))
            strings_add(&options.parts, (*part)->name);
}

static void move_to_namespace(json_t *holder)
{
    if (same(json_string_at(holder, "namespace"), DEFAULT_NAMESPACE))
        json_object_set_new(holder, "namespace", json_string(options.namespace));
}

static void fill_in_controller(json_t *container)
{
    AUTO_FREE char *parts = strings_join(&options.parts, ",");
    json_array_insert_new(json_at(container, "args"), 1, json_sprintf("--parts=%s", parts));
    if (strings_have(&options.parts, "operator") || strings_have(&options.parts, "hosted"))
        json_array_append_new(json_at(container, "args"),
                              json_sprintf("--image=%s", options.image));
    VEC_FOREACH (const char *, repository, &options.repositories)
        json_array_append_new(json_at(container, "args"),
                              json_sprintf("--release-repository=%s", repository));
}

/* Puts the chosen namespace into the admission policy, whose only match condition names the agent's
 * service account. */
static void fill_in_policy(json_t *policy)
{
    json_t *condition = json_array_get(json_at(policy, "spec.matchConditions"), 0);
    const char *text = json_text_at(condition, "expression");
    const char *mark = strstr(text, DEFAULT_NAMESPACE);
    if (mark)
        json_object_set_new(condition, "expression",
                            json_sprintf("%.*s%s%s", (int)(mark - text), text, options.namespace,
                                         mark + strlen(DEFAULT_NAMESPACE)));
}

static int fill_in(json_t *object, struct error *err)
{
    move_to_namespace(json_at(object, "metadata"));
    const json_t *subjects = json_at(object, "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++)
        move_to_namespace(json_array_get(subjects, i));
    const char *kind = json_string_at(object, "kind");
    json_t *pod = json_at(object, "spec.template.spec");
    json_t *container = json_array_get(json_at(pod, "containers"), 0);
    if (container)
        json_object_set_new(container, "image", json_string(options.image));
    if (same(kind, "Deployment"))
        fill_in_controller(container);
    else if (same(kind, "ValidatingAdmissionPolicy"))
        fill_in_policy(object);
    return same(kind, "DaemonSet") ? agent_pod_fill(pod, &options.agent, err) : 0;
}

static void add_object(struct buf *out, const json_t *object)
{
    buf_separate(out, "---\n");
    buf_add_yaml(out, object);
}

static int add_files(struct buf *out, const char *prefix, struct error *err)
{
    for (const struct embedded_file *file = deploy_files; file->path; file++) {
        AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
        if (!after_prefix(file->path, prefix))
            continue;
        if (yaml_read_all(span_of(file->text), file->path, &stream, err) < 0)
            return -1;
        VEC_FOREACH (struct yaml_document *, document, &stream.documents) {
            if (fill_in(document->value, err) < 0)
                return -1;
            add_object(out, document->value);
        }
    }
    return 0;
}

static int add_files_of_parts(struct buf *out, const char *folder, struct error *err)
{
    VEC_FOREACH (const char *, part, &options.parts) {
        AUTO_FREE char *path = format("%s/%s.yaml", folder, part);
        if (add_files(out, path, err) < 0)
            return -1;
    }
    return 0;
}

/* Adds the dependent kinds that the built-in profile lists for `resource`. The controller needs
 * RBAC permissions on them: a rollout finds workloads through dependents, and itself moves a
 * dependent whose parent is missing. */
static void add_followers(const char *resource, struct vec *resources)
{
    AUTO(profile_free) struct profile profile = { 0 };
    struct profile_flags given = { .resources = { (void **)&resource, 1, 1 } };
    struct error unknown;
    if (profile_build(&given, NULL, &(struct kind_resolver){ kind_resolve_by_spelling, NULL },
                      &profile, &unknown) < 0)
        return;
    for (size_t i = 0; i < profile.kind_count; i++)
        if (profile.kinds[i].follower)
            strings_add(resources, profile.kinds[i].resource);
}

static void add_operand_roles(struct buf *out)
{
    AUTO_STRINGS struct vec resources = { 0 };
    VEC_FOREACH (const char *, resource, &options.resources) {
        strings_add(&resources, resource);
        add_followers(resource, &resources);
    }
    VEC_FOREACH (const char *, resource, &resources) {
        const char *dot = strchr(resource, '.');
        json_auto_t *role =
            json_build("{s:s,s:s,s:{s:s+,s:{s:s}},s:[{s:[s],s:[s%],s:[s,s,s,s]}]}", "apiVersion",
                       "rbac.authorization.k8s.io/v1", "kind", "ClusterRole", "metadata", "name",
                       OPERANDS_ROLE "-", resource, "labels", AGGREGATE_LABEL, "true", "rules",
                       "apiGroups", dot + 1, "resources", resource, (size_t)(dot - resource),
                       "verbs", "get", "list", "watch", "patch");
        add_object(out, role);
    }
}

/* Appends the whole installation. The controller's Deployment comes last, so that everything it
 * needs exists when it starts. */
static int add_installation(struct buf *out, struct error *err)
{
    if (!options.parts.count)
        choose_default_parts();
    if (strings_have(&options.parts, "hosted") && !options.repositories.count)
        tell("warning",
             "every hosted release will be refused; allow some with --release-repository");
    if (strings_have(&options.parts, "operator"))
        strings_add(&options.parts, "rollout");
    if (options.agent.provider)
        strings_add(&options.parts, "node");
    json_auto_t *namespace = json_build("{s:s,s:s,s:{s:s}}", "apiVersion", "v1", "kind",
                                        "Namespace", "metadata", "name", options.namespace);
    add_object(out, namespace);
    if (add_files_of_parts(out, "crds", err) < 0 || add_files_of_parts(out, "rbac", err) < 0)
        return -1;
    add_operand_roles(out);
    if (options.agent.provider && (add_files(out, "agent/rbac.yaml", err) < 0 ||
                                   add_files(out, "agent/daemonset.yaml", err) < 0))
        return -1;
    return add_files(out, "controller.yaml", err);
}

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    if (check(err) < 0)
        return MISUSE;
    AUTO_BUF struct buf out = { 0 };
    if (!options.crds_only && !options.image)
        add_operand_roles(&out);
    else if ((options.image ? add_installation(&out, err) : add_files(&out, "crds/", err)) < 0)
        return -1;
    print_buf(&out);
    return 0;
}

const struct command command_install = {
    .name = "install",
    .summary = "Print the manifests that run Baton's controller",
    .details =
        "The command needs no cluster. With --resource and no --image, it prints only the RBAC "
        "permissions\n"
        "for those kinds.\n"
        "The agent's commands run in its privileged container; `nsenter -t 1 -a` enters the host.\n"
        "By default, sentinel and exec reboot with `" DEFAULT_REBOOT_COMMAND "`.",
    .example = "baton install --image IMAGE --resource postgresqls.acid.zalan.do "
               "| kubectl apply -f -\n"
               "# Later, for a second operator\n"
               "baton install --resource kafkas.kafka.strimzi.io | kubectl apply -f -\n"
               "# With an agent that reboots Debian and Ubuntu nodes\n"
               "baton install --image IMAGE --agent sentinel | kubectl apply -f -",
    .groups = groups,
    .run = run,
};
