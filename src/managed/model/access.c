/* The RBAC objects and the admission policy that `baton manage` creates with its user's
 * permissions. The controller cannot create them, so writing a ManagedOperator alone gives it
 * nothing. */
#include "base/text.h"
#include "managed/managed.h"
#include "managed/model/version.h"

#define ALL_VERBS "get,list,watch,create,update,patch,delete"

static json_t *list_of(const char *names)
{
    json_t *list = json_array();
    for (struct span rest = span_of(names), name; span_split(&rest, ',', &name);)
        json_array_append_new(list, json_stringn(name.data, name.size));
    return list;
}

static void allow(json_t *rules, const char *group, const char *resources, const char *verbs)
{
    json_array_append_new(rules, json_build("{s:[s],s:o,s:o}", "apiGroups", group, "resources",
                                            list_of(resources), "verbs", list_of(verbs)));
}

/* `resource` is a kind_name(), which may be followed by "/NAME". */
static void allow_kind(json_t *rules, const char *resource, const char *verbs)
{
    AUTO_FREE char *kind = xstrndup(resource, strcspn(resource, "/"));
    AUTO_FREE char *plural_name = xstrndup(kind, strcspn(kind, "."));
    allow(rules, strchr(kind, '.') ? strchr(kind, '.') + 1 : "", plural_name, verbs);
}

static json_t *add_object(json_t *objects, const struct managed_spec *spec, const char *group,
                          const char *kind, const char *purpose, bool namespaced)
{
    AUTO_FREE char *name = managed_access_name(spec, purpose);
    json_t *object =
        json_build("{s:s+,s:s,s:{s:s,s:s*}}", "apiVersion", group, "/v1", "kind", kind, "metadata",
                   "name", name, "namespace", namespaced ? spec->namespace : NULL);
    json_array_append_new(objects, object);
    return object;
}

static void add_controller_role(json_t *objects, const struct managed_spec *spec,
                                const char *account, const char *controller_namespace)
{
    json_t *role = add_object(objects, spec, RBAC_GROUP, "Role", CONTROLLER_ACCESS, true);
    json_t *rules = json_ensure_array(role, "rules");
    allow(rules, "", "pods,secrets,configmaps", ALL_VERBS);
    allow(rules, "", "pods/status", "patch");
    allow(rules, "", "serviceaccounts,pods/proxy", "get,list,watch");
    allow(rules, "apps", "deployments,replicasets", ALL_VERBS);
    allow(rules, "apps", "statefulsets,controllerrevisions", "get,list,watch");
    allow(rules, "batch", "jobs", "get,create,delete");
    allow(rules, "networking.k8s.io", "networkpolicies", "list,create,delete");
    allow(rules, "coordination.k8s.io", "leases", "list,watch,patch,delete");
    allow(rules, RBAC_GROUP, "roles,rolebindings", "get,list,watch,create,patch");
    allow(rules, "", "serviceaccounts", "impersonate");
    json_object_set_new(json_array_get(rules, json_array_size(rules) - 1), "resourceNames",
                        list_of(account));
    VEC_FOREACH (const char *, name, &spec->profile.configuration)
        if (!after_prefix(name, "configmaps/") && !after_prefix(name, "secrets/"))
            allow_kind(rules, name, "get,list,watch,create,patch");
    json_object_update_new(
        add_object(objects, spec, RBAC_GROUP, "RoleBinding", CONTROLLER_ACCESS, true),
        json_build("{s:{s:s,s:s,s:O},s:[{s:s,s:s,s:s}]}", "roleRef", "apiGroup", RBAC_GROUP, "kind",
                   "Role", "name", json_at(role, "metadata.name"), "subjects", "kind",
                   "ServiceAccount", "name", "baton", "namespace", controller_namespace));
}

static void add_operand_role(json_t *objects, const struct managed_spec *spec)
{
    json_t *role = add_object(objects, spec, RBAC_GROUP, "ClusterRole", "operands", false);
    json_object_set_new(json_at(role, "metadata"), "labels",
                        json_build("{s:s}", AGGREGATE_LABEL, "true"));
    for (size_t i = 0; i < spec->profile.kind_count; i++)
        allow_kind(json_ensure_array(role, "rules"), spec->profile.kinds[i].resource,
                   "get,list,watch,patch");
}

/* The controller acts on a ManagedOperator with its own permissions. So only a user who could do
 * the same by hand may set the spec. */
static void add_policy(json_t *objects, const struct managed_spec *spec)
{
    static const char group[] = "admissionregistration.k8s.io";
    /* Each is an expression of its own, since one may hold only two authorization checks. */
    static const char *const checks[] = {
        "group('baton.dev').resource('operatorrollouts').check('create')",
        "group('apps').resource('deployments').namespace(request.namespace).check('patch')",
        "group('apps').resource('statefulsets').namespace(request.namespace).check('patch')",
    };
    json_t *policy =
        add_object(objects, spec, group, "ValidatingAdmissionPolicy", "writers", false);
    json_t *validations = json_array();
    for (size_t i = 0; i < COUNT(checks); i++)
        json_array_append_new(
            validations, json_build("{s:o,s:s}", "expression",
                                    json_sprintf("(request.operation == 'UPDATE' && object.spec == "
                                                 "oldObject.spec) || authorizer.%s.allowed()",
                                                 checks[i]),
                                    "message",
                                    "writing a ManagedOperator takes the permissions to create "
                                    "OperatorRollouts and to patch the namespace's workloads"));
    json_object_set_new(policy, "spec",
                        json_build("{s:s,s:{s:{s:{s:s}},s:[{s:[s],s:[s],s:[s],s:[s,s]}]},s:o}",
                                   "failurePolicy", "Fail", "matchConstraints", "namespaceSelector",
                                   "matchLabels", "kubernetes.io/metadata.name", spec->namespace,
                                   "resourceRules", "apiGroups", kind_managed_operator.group,
                                   "apiVersions", "*", "resources", kind_managed_operator.plural,
                                   "operations", "CREATE", "UPDATE", "validations", validations));
    json_object_set_new(
        add_object(objects, spec, group, "ValidatingAdmissionPolicyBinding", "writers", false),
        "spec",
        json_build("{s:O,s:[s]}", "policyName", json_at(policy, "metadata.name"),
                   "validationActions", "Deny"));
}

json_t *managed_access_objects(const struct managed_spec *spec, const json_t *workload,
                               const char *controller_namespace, struct error *err)
{
    if (json_array_size(json_at(workload, "spec.volumeClaimTemplates"))) {
        error_set(err,
                  "the workload has volume claim templates, so its old version could not be kept "
                  "running beside the new one");
        return NULL;
    }
    json_auto_t *record = json_build("{s:O?}", "template", json_at(workload, "spec.template"));
    json_auto_t *manifest = version_manifest(spec, record);
    json_t *objects = managed_inject(spec, manifest, "baton", "managed", NULL, err), *object;
    size_t index;
    if (!objects)
        return NULL;
    json_array_remove(objects, 0);
    json_array_foreach (objects, index, object)
        json_object_del(json_at(object, "metadata"), "labels");
    const char *account = pod_service_account(json_at(workload, "spec.template.spec"));
    add_controller_role(objects, spec, account, controller_namespace);
    add_operand_role(objects, spec);
    add_policy(objects, spec);
    json_array_foreach (objects, index, object)
        json_object_update_new(json_ensure_object(json_at(object, "metadata"), "labels"),
                               json_build("{s:s,s:s}", MANAGED_LABEL, spec->name,
                                          MANAGED_NAMESPACE_LABEL, spec->namespace));
    return objects;
}
