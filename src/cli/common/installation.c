#include "cli/common/installation.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/deploy.h"
#include "cli/common/object.h"
#include "kube/lease/lease.h"
#include "runtime/controller.h"
#include "yaml/yaml.h"

static const struct kind kind_cluster_role_binding = { "rbac.authorization.k8s.io", "v1",
                                                       "clusterrolebindings", "ClusterRoleBinding",
                                                       false };

static void on_lease(struct span lease, bool gone UNUSED, void *held)
{
    struct lease_observation observation = { 0 };
    lease_observe(&observation, lease, clock_now(), clock_wall());
    *(bool *)held |= observation.holder[0] && lease_alive_until(&observation) > clock_now();
}

int controller_has_leader(struct kube *kube, bool *ret, struct error *err)
{
    struct watch_options list = { &kind_lease,
                                  .field_selector = "metadata.name=" CONTROLLER_LEASE };
    struct watch_handler handler = { .object = on_lease };
    *ret = false;
    return watch_list(kube, &list, &handler, ret, err);
}

bool controller_is_absent(struct kube *kube)
{
    struct error ignored;
    bool leads;
    return controller_has_leader(kube, &leads, &ignored) == 0 && !leads;
}

struct account {
    struct kube *kube;
    const char *namespace, *name;
};

/* What an access review asks about, besides the resource. `namespace` and `name` may be NULL. */
struct reach {
    const char *group, *namespace, *name;
};

/* Sends a SubjectAccessReview. `resource` may end with "/SUBRESOURCE". Returns 1 if the account may
 * use the verb, 0 if not, and -1 on failure. */
static int review(const struct account *account, const char *verb, const struct reach *reach,
                  const char *resource, struct error *err)
{
    size_t length = strcspn(resource, "/");
    json_auto_t *question =
        json_build("{s:{s:s+++,s:[s,s,s+],s:{s:s,s:s,s:s%,s:s,s:s*,s:s*}}}", "spec", "user",
                   "system:serviceaccount:", account->namespace, ":", account->name, "groups",
                   "system:authenticated", "system:serviceaccounts",
                   "system:serviceaccounts:", account->namespace, "resourceAttributes", "verb",
                   verb, "group", reach->group, "resource", resource, length, "subresource",
                   resource[length] ? resource + length + 1 : "", "namespace", reach->namespace,
                   "name", reach->name);
    const struct kube_reply *reply =
        object_send(account->kube, "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                    question, false);
    if (!kube_ok(reply))
        return kube_explain(reply, err);
    return span_is(scan_path(reply->body, "status.allowed"), "true");
}

int service_account_can(struct kube *kube, const char *account_namespace, const char *account,
                        const char *verb, const struct object_ref *object, struct error *err)
{
    return review(&(struct account){ kube, account_namespace, account }, verb,
                  &(struct reach){ object->kind->group, object->namespace, object->name },
                  object->kind->plural, err);
}

/* Adds "VERB, VERB RESOURCE.GROUP" to `missing`, naming the verbs that are denied, if any is. */
static int check_resource(const struct account *account, const json_t *verbs,
                          const struct reach *reach, const char *resource, struct buf *missing,
                          struct error *err)
{
    AUTO_BUF struct buf denied = { 0 };
    for (size_t i = 0; i < json_array_size(verbs); i++) {
        const char *verb = json_string_value(json_array_get(verbs, i));
        int allowed = review(account, verb, reach, resource, err);
        if (allowed < 0)
            return -1;
        if (!allowed) {
            buf_separate(&denied, ", ");
            buf_add_text(&denied, verb);
        }
    }
    if (denied.size) {
        buf_separate(missing, " or ");
        buf_printf(missing, "%s %s%s%s", denied.data, resource, *reach->group ? "." : "",
                   reach->group);
    }
    return 0;
}

static int check_role(const struct account *account, const json_t *role, struct buf *missing,
                      struct error *err)
{
    bool namespaced = same(json_string_at(role, "kind"), "Role");
    json_t *rule, *resource;
    size_t i, j;
    json_array_foreach (json_at(role, "rules"), i, rule) {
        struct reach reach = { json_string_value(json_array_get(json_at(rule, "apiGroups"), 0)),
                               namespaced ? account->namespace : NULL,
                               json_string_value(
                                   json_array_get(json_at(rule, "resourceNames"), 0)) };
        json_array_foreach (json_at(rule, "resources"), j, resource)
            if (check_resource(account, json_at(rule, "verbs"), &reach, json_string_value(resource),
                               missing, err) < 0)
                return -1;
    }
    return 0;
}

static int check_part(const struct account *account, const char *part, struct buf *missing,
                      struct error *err)
{
    AUTO_FREE char *path = part ? format("rbac/%s.yaml", part) : xstrdup("controller.yaml");
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    if (yaml_read_all(span_of(deploy_find(path)->text), path, &stream, err) < 0)
        return -1;
    VEC_FOREACH (const struct yaml_document *, document, &stream.documents)
        if (check_role(account, document->value, missing, err) < 0)
            return -1;
    return 0;
}

static void add_obstacle(json_t *obstacles, const struct account *account,
                         const struct buf *missing, const char *fix)
{
    AUTO_FREE char *text = format("the controller (ServiceAccount %s/%s) may not %s; %s",
                                  account->namespace, account->name, buf_text(missing), fix);
    if (missing->size)
        json_array_append_new(obstacles, json_printable(text));
}

int controller_check_rbac(struct kube *kube, const char *part, const struct vec *kinds,
                          json_t *obstacles, struct error *err)
{
    json_auto_t *binding = NULL;
    if (object_find(kube, &kind_cluster_role_binding, NULL, OPERANDS_ROLE, &binding, err) < 0)
        return -1;
    if (!binding)
        return fail(err, "the ClusterRoleBinding " OPERANDS_ROLE " is not found; " INSTALL_AGAIN);
    struct account account = { .kube = kube };
    json_t *subject;
    size_t index;
    json_array_foreach (json_at(binding, "subjects"), index, subject)
        if (!account.name && same(json_string_at(subject, "kind"), "ServiceAccount"))
            account = (struct account){ kube, json_string_at(subject, "namespace"),
                                        json_string_at(subject, "name") };
    if (!account.name || !account.namespace)
        return fail(err, "the ClusterRoleBinding " OPERANDS_ROLE
                         " names no ServiceAccount; " INSTALL_AGAIN);

    AUTO_BUF struct buf missing = { 0 };
    AUTO_FREE char *part_fix =
        format(INSTALL_AGAIN "%s%s", part ? ", with the part " : "", or_empty(part));
    if (check_part(&account, part, &missing, err) < 0)
        return -1;
    add_obstacle(obstacles, &account, &missing, part_fix);
    json_auto_t *verbs = json_build("[s,s,s]", "list", "watch", "patch");
    VEC_FOREACH (const struct kind *, kind, kinds) {
        AUTO_FREE char *name = kind_name(kind),
                       *fix = format("apply the output of `baton install --resource %s`", name);
        buf_free(&missing);
        if (check_resource(&account, verbs, &(struct reach){ .group = kind->group }, kind->plural,
                           &missing, err) < 0)
            return -1;
        add_obstacle(obstacles, &account, &missing, fix);
    }
    return 0;
}
