#include "kube/object/kind.h"

#include "base/encode.h"
#include "base/scan.h"
#include "base/text.h"

const struct kind kind_lease = { "coordination.k8s.io", "v1", "leases", "Lease", true };

const struct kind kind_event = { "", "v1", "events", "Event", true };
const struct kind kind_secret = { "", "v1", "secrets", "Secret", true };
const struct kind kind_config_map = { "", "v1", "configmaps", "ConfigMap", true };
const struct kind kind_replica_set = { "apps", "v1", "replicasets", "ReplicaSet", true };
const struct kind kind_revision = { "apps", "v1", "controllerrevisions", "ControllerRevision",
                                    true };
const struct kind kind_service = { "", "v1", "services", "Service", true };

const struct kind kind_crd = { "apiextensions.k8s.io", "v1", "customresourcedefinitions",
                               "CustomResourceDefinition", false };

const struct kind kind_operator_condition = { "operators.coreos.com", "v2", "operatorconditions",
                                              "OperatorCondition", true };

static void add_segment(struct buf *path, const char *segment)
{
    if (is_empty(segment))
        return;
    buf_add_char(path, '/');
    buf_add_escaped(path, segment);
}

char *kind_path(const struct kind *kind, const char *namespace, const char *name)
{
    struct buf path = { 0 };
    add_segment(&path, is_empty(kind->group) ? "api" : "apis");
    add_segment(&path, kind->group);
    add_segment(&path, kind->version);
    if (kind->namespaced && !is_empty(namespace)) {
        add_segment(&path, "namespaces");
        add_segment(&path, namespace);
    }
    add_segment(&path, kind->plural);
    add_segment(&path, name);
    return buf_take(&path);
}

char *kind_name(const struct kind *kind)
{
    return is_empty(kind->group) ? xstrdup(kind->plural)
                                 : join_with(kind->plural, ".", kind->group);
}

char *kind_api_version(const struct kind *kind)
{
    return is_empty(kind->group) ? xstrdup(kind->version)
                                 : format("%s/%s", kind->group, kind->version);
}

bool group_is_built_in(const char *group)
{
    static const char *const prefixes[] = {
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    };
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (same(after_prefix(group, prefixes[i]), ".k8s.io"))
            return true;
    return !strchr(group, '.');
}

bool kind_same(const struct kind *a, const struct kind *b)
{
    return same(a->group, b->group) && same(a->plural, b->plural);
}

bool kind_is_referred_to(const struct kind *kind, struct span reference)
{
    char api_version[320];
    scan_copy(scan_get(reference, "apiVersion"), api_version, sizeof api_version);
    struct span group = { api_version, strchr(api_version, '/') ? strcspn(api_version, "/") : 0 };
    return span_is(group, kind->group) && scan_equals(scan_get(reference, "kind"), kind->kind);
}

void buf_add_query(struct buf *path, const char *name, const char *value)
{
    if (is_empty(value))
        return;
    buf_printf(path, "%c%s=", strchr(buf_text(path), '?') ? '&' : '?', name);
    buf_add_escaped(path, value);
}
