/* The Roles and bindings that the sidecar needs beyond the operator's own. */
#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "kube/kind.h"
#include "kube/names.h"
#include "sidecar/inject.h"

#define RBAC "rbac.authorization.k8s.io"
#define EVERYWHERE ""

struct named_kind {
    char plural[NAME_SIZE], group[NAME_SIZE];
    bool cluster_scoped;
};

static bool is_called(const json_t *crd, const char *name)
{
    static const char *const fields[] = { "plural", "singular", "kind" };
    json_t *names = json_at(crd, "spec.names"), *short_name;
    size_t index;
    for (size_t i = 0; i < COUNT(fields); i++)
        if (strcasecmp(json_text_at(names, fields[i]), name) == 0)
            return true;
    json_array_foreach (json_object_get(names, "shortNames"), index, short_name)
        if (same(json_string_value(short_name), name))
            return true;
    return false;
}

/* "v1beta1.example.com" gives "example.com". */
static const char *without_version(const char *group)
{
    const char *dot = strchr(group, '.');
    return dot && group[0] == 'v' && isdigit((unsigned char)group[1]) ? dot + 1 : group;
}

static int resolve(const json_t *objects, const char *argument, struct named_kind *ret,
                   struct error *err)
{
    AUTO_FREE char *spelling = xstrndup(argument, strcspn(argument, "="));
    AUTO_FREE char *name = xstrndup(spelling, strcspn(spelling, "."));
    const char *group = strchr(spelling, '.') ? without_version(strchr(spelling, '.') + 1) : NULL;
    json_t *object, *crd = NULL;
    size_t index;
    json_array_foreach (objects, index, object) {
        if (!object_is(object, "apiextensions.k8s.io", "CustomResourceDefinition") ||
            !is_called(object, name) ||
            (group && !same(json_string_at(object, "spec.group"), group)))
            continue;
        if (crd)
            return fail(err, "\"%s\" fits two CRDs of the manifest; spell it PLURAL.GROUP",
                        spelling);
        crd = object;
    }
    const char *plural_name = crd ? json_string_at(crd, "spec.names.plural") : name;
    if (crd)
        group = json_string_at(crd, "spec.group");
    if (!is_dns_label(plural_name) || !group || (*group && !is_dns_subdomain(group)))
        return fail(err,
                    "no CRD in the manifest defines \"%s\"; spell it PLURAL.GROUP, as `kubectl "
                    "api-resources -o name` does (a core kind: PLURAL.v1.)",
                    spelling);
    text_copy(ret->plural, sizeof ret->plural, plural_name);
    text_copy(ret->group, sizeof ret->group, group);
    ret->cluster_scoped = same(json_string_at(crd, "spec.scope"), "Cluster");
    return 0;
}

/* `rules` has a list for each namespace. */
static void allow(json_t *rules, const char *namespace, const char *group, const char *resource,
                  const char *verbs)
{
    json_auto_t *rule = json_build("{s:[s],s:[s]}", "apiGroups", group, "resources", resource);
    for (struct span rest = span_of(verbs), verb; span_split(&rest, ',', &verb);)
        json_array_append_new(json_ensure_array(rule, "verbs"), json_stringn(verb.data, verb.size));
    json_t *list = json_ensure_array(rules, namespace), *other;
    size_t index;
    json_array_foreach (list, index, other)
        if (json_equal(other, rule))
            return;
    json_array_append(list, rule);
}

static void allow_kind(json_t *rules, const char *namespace, const struct named_kind *kind,
                       bool observe)
{
    allow(rules, namespace, kind->group, kind->plural,
          observe ? "get,list,watch" : "get,list,watch,patch");
    /* The Events of a cluster-scoped object are kept in "default". */
    if (!observe)
        allow(rules, kind->cluster_scoped ? "default" : namespace, "", "events", "create");
}

static int allow_kinds(const struct injection *injection, const struct vec *spellings,
                       const char *flag, json_t *rules, struct error *err)
{
    const struct sidecar_options *options = &injection->options->sidecar;
    VEC_FOREACH (const char *, spelling, spellings) {
        struct named_kind kind;
        if (resolve(injection->manifest->objects, spelling, &kind, err) < 0)
            return fail_in(err, "%s", flag);
        if (kind.cluster_scoped || !options->watch_namespaces.count)
            allow_kind(rules, EVERYWHERE, &kind, options->observe);
        else
            VEC_FOREACH (const char *, namespace, &options->watch_namespaces)
                allow_kind(rules, namespace, &kind, options->observe);
    }
    return 0;
}

static const char *service_account(const json_t *pod)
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
    AUTO_FREE char *name =
        format("baton:%s:%s:%s", injection->namespace, injection->operator, injection->owner_id);
    json_auto_t *metadata =
        json_build("{s:s,s:s*,s:{s:O}}", "name", name, "namespace", *namespace ? namespace : NULL,
                   "labels", INJECTED_FOR_LABEL, json_at(injection->workload, "metadata.name"));
    json_array_append_new(objects, json_build("{s:s,s:s,s:O,s:O}", "apiVersion", RBAC "/v1", "kind",
                                              kind, "metadata", metadata, "rules", rules));
    json_array_append_new(
        objects,
        json_build("{s:s,s:s+,s:O,s:{s:s,s:s,s:s},s:[{s:s,s:s,s:s}]}", "apiVersion", RBAC "/v1",
                   "kind", kind, "Binding", "metadata", metadata, "roleRef", "apiGroup", RBAC,
                   "kind", kind, "name", name, "subjects", "kind", "ServiceAccount", "name",
                   service_account(injection->pod), "namespace", injection->namespace));
}

static bool same_at(const json_t *a, const json_t *b, const char *path)
{
    return same(json_string_at(a, path), json_string_at(b, path));
}

/* Overwrites the object with its successor and takes that off the list; false if it has none. */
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

int rights_inject(const struct injection *injection, const char *former_name, struct error *err)
{
    const struct sidecar_options *options = &injection->options->sidecar;
    json_auto_t *rules = json_object(), *wanted = json_array();
    if (!options->observe) {
        allow(rules, injection->namespace, kind_lease.group, kind_lease.plural,
              "get,list,watch,create,update,patch");
        allow(rules, injection->namespace, "", "events", "create");
    }
    if (allow_kinds(injection, &options->resources, "--resource", rules, err) < 0 ||
        allow_kinds(injection, &options->followers, "--follower", rules, err) < 0)
        return -1;
    const char *namespace;
    json_t *list, *object;
    json_object_foreach (rules, namespace, list)
        add_role(injection, namespace, list, wanted);

    size_t index;
    json_array_foreach (injection->manifest->objects, index, object) {
        const json_t *mark =
            json_object_get(json_at(object, "metadata.labels"), INJECTED_FOR_LABEL);
        if (same(json_string_value(mark), former_name) &&
            after_prefix(json_string_at(object, "apiVersion"), RBAC "/") && !renew(object, wanted))
            manifest_remove(injection->manifest, object);
    }
    return json_array_extend(injection->manifest->added, wanted);
}
