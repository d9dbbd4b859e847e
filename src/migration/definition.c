#include "migration/definition.h"

#include "base/text.h"

static bool defines(struct span spec, const struct kind *kind)
{
    return scan_equals(scan_get(spec, "group"), kind->group) &&
           scan_equals(scan_path(spec, "names.kind"), kind->kind);
}

static bool has_same_schema(struct span a, struct span b)
{
    struct span first = scan_get(a, "schema"), second = scan_get(b, "schema");
    return first.size && first.size == second.size &&
           memcmp(first.data, second.data, first.size) == 0;
}

void definition_read(struct definition *ret, const struct migration_spec *migration,
                     struct span object, const struct meta *meta)
{
    struct span spec = scan_get(object, "spec"), stored = { 0 }, named = { 0 };
    *ret = (struct definition){ .is_old = defines(spec, &migration->from),
                                .is_new = defines(spec, &migration->to) };
    const char *version = (ret->is_old ? migration->from : migration->to).version;
    for (struct scan it = scan_array(scan_get(spec, "versions")); scan_next(&it);) {
        if (span_is(scan_get(it.value, "storage"), "true"))
            stored = it.value;
        if (scan_equals(scan_get(it.value, "name"), version))
            named = it.value;
    }
    scan_copy(scan_get(stored, "name"), ret->storage, sizeof ret->storage);
    ret->storage_served = span_is(scan_get(stored, "served"), "true");
    if (!ret->is_old && !ret->is_new)
        return;

    ret->namespaced = scan_equals(scan_get(spec, "scope"), "Namespaced");
    ret->established =
        scan_equals(scan_get(object_condition(object, "Established"), "status"), "True");
    ret->terminating = meta->terminating;
    ret->generation = meta->generation;
    scan_copy(scan_path(spec, "names.plural"), ret->plural, sizeof ret->plural);
    ret->served = span_is(scan_get(named, "served"), "true");
    ret->has_status = scan_path(named, "subresources.status").data != NULL;
    /* Without a conversion webhook, versions differ only in the fields that they prune, so the
     * storage version can be read instead. */
    if (same(version, ret->storage) || has_same_schema(named, stored))
        text_copy(ret->lossless, sizeof ret->lossless, version);
    else if (ret->storage_served && !scan_equals(scan_path(spec, "conversion.strategy"), "Webhook"))
        text_copy(ret->lossless, sizeof ret->lossless, ret->storage);
}
