#include "kube/kind.h"

#include "base/encode.h"
#include "base/scan.h"
#include "base/text.h"

const struct kind kind_lease = { "coordination.k8s.io", "v1", "leases", "Lease", true };

const struct kind kind_event = { "", "v1", "events", "Event", true };
const struct kind kind_service = { "", "v1", "services", "Service", true };

const struct kind kind_crd = { "apiextensions.k8s.io", "v1", "customresourcedefinitions",
                               "CustomResourceDefinition", false };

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
