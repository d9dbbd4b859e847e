#include "sidecar/observe/findings.h"

#include "base/text.h"

void findings_free(struct findings *findings)
{
    json_decref(findings->profile);
    vec_free_all(&findings->inputs);
    vec_free_all(&findings->shared);
    vec_free_all(&findings->problems);
}

void append_unique(json_t *parent, const char *list, json_t *item)
{
    json_auto_t *owned = item;
    size_t index;
    json_t *other;
    json_array_foreach (json_object_get(parent, list), index, other)
        if (json_equal(other, owned))
            return;
    json_array_append(json_ensure_array(parent, list), owned);
}

json_t *findings_entry(const struct findings *findings, const struct seen_kind *kind)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(findings->profile, "kinds"), index, entry)
        if (kind && same(json_string_at(entry, "resource"), kind->resource))
            return entry;
    return NULL;
}
