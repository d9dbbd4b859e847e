#include "cli/installation.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/deploy.h"
#include "cli/object.h"
#include "kube/lease.h"
#include "kube/yaml.h"
#include "runtime/controller.h"

static const struct kind kind_cluster_role_binding = { "rbac.authorization.k8s.io", "v1",
                                                       "clusterrolebindings", "ClusterRoleBinding",
                                                       false };

static void on_lease(struct span lease, bool gone UNUSED, void *held)
{
    struct lease_sight sight = { 0 };
    lease_see(&sight, lease, clock_now(), clock_wall());
    *(bool *)held |= sight.holder[0] && lease_alive_until(&sight) > clock_now();
}

int controller_leads(struct kube *kube, bool *ret, struct error *err)
{
    struct watch_options list = { &kind_lease,
                                  .field_selector = "metadata.name=" CONTROLLER_LEASE };
    struct watch_handler handler = { .object = on_lease };
    *ret = false;
    return watch_list(kube, &list, &handler, ret, NULL, err);
}

bool controller_is_absent(struct kube *kube)
{
    struct error ignored;
    bool leads;
    return controller_leads(kube, &leads, &ignored) == 0 && !leads;
}

struct account {
    struct kube *kube;
    const char *namespace, *name;
};

/* `resource` may end with "/SUBRESOURCE". Returns 1 if it is allowed, and 0 if not. */
static int review(const struct account *account, const char *verb, const char *group,
                  const char *resource, struct error *err)
{
    size_t length = strcspn(resource, "/");
    json_auto_t *question =
        json_build("{s:{s:s+++,s:[s,s,s+],s:{s:s,s:s,s:s%,s:s}}}", "spec", "user",
                   "system:serviceaccount:", account->namespace, ":", account->name, "groups",
                   "system:authenticated", "system:serviceaccounts",
                   "system:serviceaccounts:", account->namespace, "resourceAttributes", "verb",
                   verb, "group", group, "resource", resource, length, "subresource",
                   resource[length] ? resource + length + 1 : "");
    const struct kube_reply *reply =
        object_send(account->kube, "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                    question, false);
    if (!kube_ok(reply))
        return kube_explain(reply, err);
    return span_is(scan_path(reply->body, "status.allowed"), "true");
}

/* Adds "VERB, VERB RESOURCE.GROUP" to `missing`, unless all the verbs are allowed. */
static int check_resource(const struct account *account, const json_t *verbs, const char *group,
                          const char *resource, struct buf *missing, struct error *err)
{
    AUTO_BUF struct buf denied = { 0 };
    for (size_t i = 0; i < json_array_size(verbs); i++) {
        const char *verb = json_string_value(json_array_get(verbs, i));
        int allowed = review(account, verb, group, resource, err);
        if (allowed < 0)
            return -1;
        if (!allowed) {
            buf_separate(&denied, ", ");
            buf_add_text(&denied, verb);
        }
    }
    if (denied.size) {
        buf_separate(missing, " or ");
        buf_printf(missing, "%s %s%s%s", denied.data, resource, *group ? "." : "", group);
    }
    return 0;
}

static int check_part(const struct account *account, const char *part, struct buf *missing,
                      struct error *err)
{
    AUTO_FREE char *path = format("rbac/%s.yaml", part);
    const struct deploy_file *file = deploy_find(path);
    json_auto_t *role = yaml_read(span_of(file->text), path, err);
    json_t *rule, *resource;
    size_t i, j;
    json_array_foreach (json_at(role, "rules"), i, rule) {
        const char *group = json_string_value(json_array_get(json_at(rule, "apiGroups"), 0));
        json_array_foreach (json_at(rule, "resources"), j, resource)
            if (check_resource(account, json_at(rule, "verbs"), group, json_string_value(resource),
                               missing, err) < 0)
                return -1;
    }
    return role ? 0 : -1;
}

static void add_obstacle(json_t *obstacles, const struct account *account,
                         const struct buf *missing, const char *fix)
{
    AUTO_FREE char *text = format("the controller (ServiceAccount %s/%s) may not %s; %s",
                                  account->namespace, account->name, buf_text(missing), fix);
    if (missing->size)
        json_array_append_new(obstacles, json_printable(text));
}

int controller_check_rights(struct kube *kube, const char *part, const struct vec *kinds,
                            json_t *obstacles, struct error *err)
{
    json_auto_t *binding = object_get(kube, &kind_cluster_role_binding, NULL, OPERANDS_ROLE, err);
    if (!binding)
        return -1;
    struct account account = { .kube = kube };
    json_t *subject;
    size_t index;
    json_array_foreach (json_at(binding, "subjects"), index, subject)
        if (!account.name && same(json_string_at(subject, "kind"), "ServiceAccount"))
            account = (struct account){ kube, json_string_at(subject, "namespace"),
                                        json_string_at(subject, "name") };
    if (!account.name || !account.namespace)
        return fail(err, "the ClusterRoleBinding " OPERANDS_ROLE " names no ServiceAccount");

    AUTO_BUF struct buf missing = { 0 };
    /* Not a command to paste: with this part alone, it would switch the others off. */
    AUTO_FREE char *part_fix =
        format("apply your installation again, with %s among its parts", part);
    if (check_part(&account, part, &missing, err) < 0)
        return -1;
    add_obstacle(obstacles, &account, &missing, part_fix);
    json_auto_t *verbs = json_build("[s,s,s]", "list", "watch", "patch");
    VEC_FOREACH (const struct kind *, kind, kinds) {
        AUTO_FREE char *name = kind_name(kind),
                       *fix = format("apply the output of `baton install --resource %s`", name);
        buf_free(&missing);
        if (check_resource(&account, verbs, kind->group, kind->plural, &missing, err) < 0)
            return -1;
        add_obstacle(obstacles, &account, &missing, fix);
    }
    return 0;
}
