/* The Roles and bindings that the sidecar needs beyond the operator's own. */
#include "base/text.h"
#include "inject/injection.h"

#define EVERYWHERE ""
#define LEASES "leases.coordination.k8s.io"
#define CRDS "customresourcedefinitions.apiextensions.k8s.io"

/* Adds a rule to `rules`, which has a list for each namespace. `resource` is a kind_name(), and
 * `name` may be NULL. */
static void allow(json_t *rules, const char *namespace, const char *resource, const char *name,
                  const char *verbs)
{
    json_auto_t *rule = json_build("{s:[s],s:[s%]}", "apiGroups", resource_group(resource),
                                   "resources", resource, strcspn(resource, "."));
    for (struct span rest = span_of(verbs), verb; span_split(&rest, ',', &verb);)
        json_array_append_new(json_ensure_array(rule, "verbs"), json_stringn(verb.data, verb.size));
    if (name)
        json_object_set_new(rule, "resourceNames", json_build("[s]", name));
    json_t *list = json_ensure_array(rules, namespace), *other;
    size_t index;
    json_array_foreach (list, index, other) {
        json_t *names = json_object_get(other, "resourceNames");
        if (!json_equal(json_at(other, "apiGroups"), json_at(rule, "apiGroups")) ||
            !json_equal(json_at(other, "resources"), json_at(rule, "resources")) ||
            !json_equal(json_at(other, "verbs"), json_at(rule, "verbs")) || !names != !name)
            continue;
        if (name && !json_array_has(names, name))
            json_array_append_new(names, json_string(name));
        return;
    }
    json_array_append(list, rule);
}

static bool names_object(const json_t *rule, const char *resource, const char *name)
{
    AUTO_FREE char *plural_name = xstrndup(resource, strcspn(resource, "."));
    return json_array_has(json_object_get(rule, "resources"), plural_name) &&
           json_array_has(json_object_get(rule, "resourceNames"), name);
}

static bool is_injected(const json_t *object)
{
    return json_object_get(json_at(object, "metadata.labels"), INJECTED_FOR_LABEL) != NULL;
}

char *election_lease_located(const struct injection *injection, const char *lease)
{
    const char *slash = strchr(lease, '/'), *name = slash ? slash + 1 : lease;
    if (slash && strings_have(&injection->options->sidecar.rules.election_leases, lease))
        return xstrdup(lease);
    size_t index, rule_index;
    json_t *role, *rule;
    json_array_foreach (injection->manifest->objects, index, role)
        json_array_foreach (json_object_get(role, "rules"), rule_index, rule)
            if (object_is(role, RBAC_GROUP, "Role") && !is_injected(role) &&
                names_object(rule, LEASES, name))
                return format("%s/%s", object_namespace(role, injection->namespace), name);
    return xstrdup(lease);
}

/* Allows access to an election Lease in another namespace; the rules for the sidecar's own
 * namespace already cover Leases there. The sidecar uses a suffixed Lease for each version, and
 * reads the original to see whether an operator without a sidecar still leads. */
static void allow_election(json_t *rules, const struct injection *injection, const char *lease)
{
    AUTO_FREE char *located = election_lease_located(injection, lease);
    const char *slash = strchr(located, '/');
    AUTO_FREE char *namespace = xstrndup(located, strcspn(located, "/"));
    if (!slash || same(namespace, injection->namespace))
        return;
    AUTO_FREE char *id = name_part(injection->owner_id), *own = format("%s-%s", slash + 1, id);
    allow(rules, namespace, LEASES, slash + 1, "get");
    allow(rules, namespace, LEASES, injection->options->any_version ? NULL : own,
          "get,list,watch,update,patch");
    /* RBAC cannot limit a create to a name. */
    allow(rules, namespace, LEASES, NULL, "create");
}

static void allow_in(json_t *rules, const char *namespace, const char *resource,
                     const char *event_namespace, bool observe)
{
    allow(rules, namespace, resource, NULL, observe ? "get,list,watch" : "get,list,watch,patch");
    if (!observe)
        allow(rules, event_namespace, "events", NULL, "create");
}

static void allow_kind(json_t *rules, const struct injection *injection,
                       const struct profile_kind *kind)
{
    const struct vec *namespaces = &injection->profile->watch_namespaces;
    bool observe = injection->options->sidecar.observe;
    struct resolved_kind defined = { 0 };
    struct error ignored;
    /* Only a group with a dot can belong to a CRD. The sidecar reads the CRD to find the storage
     * version. */
    if (strchr(resource_group(kind->resource), '.')) {
        allow(rules, EVERYWHERE, CRDS, kind->resource, "get");
        manifest_resolve_kind(kind->resource, &defined, injection->manifest, &ignored);
    }
    /* The Events of a cluster-scoped object are kept in "default". */
    if (kind->cluster_scoped || defined.cluster_scoped)
        allow_in(rules, EVERYWHERE, kind->resource, "default", observe);
    else if (!namespaces->count)
        allow_in(rules, EVERYWHERE, kind->resource, EVERYWHERE, observe);
    else
        VEC_FOREACH (const char *, namespace, namespaces)
            allow_in(rules, namespace, kind->resource, namespace, observe);
}

/* Lets the operator read a configuration copy, and write it if a rule allows writing the original
 * by name. */
static void allow_copy(json_t *rules, const struct injection *injection, const json_t *copy)
{
    static const char *const writes[] = { "update", "patch" };
    const char *resource = json_text_at(copy, "resource");
    AUTO_STRINGS struct vec verbs = { 0 };
    strings_add(&verbs, "get,list,watch");
    size_t index, rule_index;
    json_t *role, *rule;
    json_array_foreach (injection->manifest->objects, index, role)
        json_array_foreach (json_object_get(role, "rules"), rule_index, rule)
            for (size_t i = 0; i < COUNT(writes) && !injection->options->sidecar.observe; i++)
                if (names_object(rule, resource, json_text_at(copy, "name")) &&
                    (json_array_has(json_object_get(rule, "verbs"), writes[i]) ||
                     json_array_has(json_object_get(rule, "verbs"), "*")))
                    strings_add(&verbs, writes[i]);
    AUTO_FREE char *joined = strings_join(&verbs, ",");
    allow(rules, injection->namespace, resource, json_text_at(copy, "copy"), joined);
}

static json_t *needed_rules(const struct injection *injection)
{
    const struct profile *profile = injection->profile;
    bool observe = injection->options->sidecar.observe;
    json_t *rules = json_object(), *copy;
    if (!observe) {
        allow(rules, injection->namespace, LEASES, NULL, "get,list,watch,create,update,patch");
        allow(rules, injection->namespace, "events", NULL, "create");
        VEC_FOREACH (const char *, lease, &profile->election_leases)
            allow_election(rules, injection, lease);
    }
    /* The sidecar looks for operator pods without a sidecar, and restarts the operator by deleting
     * its own pod, whose name is not known in advance. */
    allow(rules, injection->namespace, "pods", NULL, observe ? "get,list" : "get,list,delete");
    for (size_t i = 0; i < profile->kind_count; i++)
        allow_kind(rules, injection, &profile->kinds[i]);
    size_t index;
    json_array_foreach (injection->api_copies, index, copy)
        allow_copy(rules, injection, copy);
    return rules;
}

const char *pod_service_account(const json_t *pod)
{
    const char *name = json_string_at(pod, "serviceAccountName");
    if (is_empty(name))
        name = json_string_at(pod, "serviceAccount");
    return is_empty(name) ? "default" : name;
}

static void add_role(const struct injection *injection, const char *namespace, json_t *rules,
                     json_t *objects)
{
    const char *kind = *namespace ? "Role" : "ClusterRole";
    AUTO_FREE char *name = format("baton:%s:%s:%s", injection->namespace, injection->operator_name,
                                  injection->owner_id);
    json_auto_t *metadata =
        json_build("{s:s,s:s*,s:{s:O}}", "name", name, "namespace", *namespace ? namespace : NULL,
                   "labels", INJECTED_FOR_LABEL, json_at(injection->workload, "metadata.name"));
    json_array_append_new(objects, json_build("{s:s,s:s,s:O,s:O}", "apiVersion", RBAC_GROUP "/v1",
                                              "kind", kind, "metadata", metadata, "rules", rules));
    json_array_append_new(objects,
                          json_build("{s:s,s:s+,s:O,s:{s:s,s:s,s:s},s:[{s:s,s:s,s:s}]}",
                                     "apiVersion", RBAC_GROUP "/v1", "kind", kind, "Binding",
                                     "metadata", metadata, "roleRef", "apiGroup", RBAC_GROUP,
                                     "kind", kind, "name", name, "subjects", "kind",
                                     "ServiceAccount", "name", pod_service_account(injection->pod),
                                     "namespace", injection->namespace));
}

static bool same_at(const json_t *a, const json_t *b, const char *path)
{
    return same(json_string_at(a, path), json_string_at(b, path));
}

/* Overwrites an earlier run's object with its replacement from `wanted`, which is removed from that
 * list. Returns false if there is no replacement. */
static bool renew(json_t *object, json_t *wanted)
{
    size_t index;
    json_t *successor;
    json_array_foreach (wanted, index, successor)
        if (same_at(object, successor, "kind") &&
            same_at(object, successor, "metadata.namespace")) {
            json_object_update(object, successor);
            json_array_remove(wanted, index);
            return true;
        }
    return false;
}

void rbac_inject(const struct injection *injection)
{
    json_auto_t *rules = needed_rules(injection), *wanted = json_array();
    const char *namespace;
    json_t *list, *object;
    json_object_foreach (rules, namespace, list)
        add_role(injection, namespace, list, wanted);

    size_t index;
    json_array_foreach (injection->manifest->objects, index, object) {
        const json_t *mark =
            json_object_get(json_at(object, "metadata.labels"), INJECTED_FOR_LABEL);
        if (same(json_string_value(mark), injection->former_name) &&
            after_prefix(json_string_at(object, "apiVersion"), RBAC_GROUP "/") &&
            !renew(object, wanted))
            manifest_remove(injection->manifest, object);
    }
    json_array_extend(injection->manifest->added, wanted);
}
