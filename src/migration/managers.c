#include "migration/managers.h"

#include "base/duration.h"
#include "base/text.h"
#include "migration/fields.h"

static struct scan entries(struct span metadata)
{
    return scan_array(scan_get(metadata, "managedFields"));
}

static bool is_batons(struct span entry)
{
    return scan_equals(scan_get(entry, "manager"), "baton");
}

static bool has_status(struct span entry)
{
    return scan_path(entry, "fieldsV1.f:status").data != NULL;
}

bool baton_wrote_status(struct span metadata)
{
    for (struct scan it = entries(metadata); scan_next(&it);)
        if (is_batons(it.value) && has_status(it.value))
            return true;
    return false;
}

int64_t others_wrote_status_at(struct span metadata)
{
    int64_t latest = 0, time;
    for (struct scan it = entries(metadata); scan_next(&it);) {
        char text[40];
        if (!is_batons(it.value) && has_status(it.value) &&
            scan_copy(scan_get(it.value, "time"), text, sizeof text) && parse_time(text, &time))
            latest = MAX(latest, time);
    }
    return latest;
}

bool others_set_annotation(struct span metadata, const char *key)
{
    AUTO_FREE char *field = format("f:%s", key);
    for (struct scan it = entries(metadata); scan_next(&it);)
        if (!is_batons(it.value) &&
            scan_get(scan_path(it.value, "fieldsV1.f:metadata.f:annotations"), field).data)
            return true;
    return false;
}

/* Applies spec.renameKeys to a managedFields entry. `start` is the text before each key: f:KEY in a
 * map, and v:"KEY" in a set. */
static void rename_members(const struct migration_spec *spec, json_t *owned, const char *field,
                           const char *start)
{
    json_t *before = json_object_get(owned, field), *value;
    const char *name;
    if (!before)
        return;
    json_t *after = json_object();
    json_object_foreach (before, name, value) {
        const char *key = after_prefix(name, start);
        AUTO_FREE char *renamed = key ? renamed_key(spec, key) : NULL;
        AUTO_FREE char *member = key ? format("%s%s", start, renamed) : xstrdup(name);
        json_object_set(after, member, value);
    }
    json_object_set_new(owned, field, after);
}

json_t *managers_carried(const struct migration_spec *spec, struct span metadata)
{
    AUTO_FREE char *api_version = kind_api_version(&spec->to);
    json_t *carried = json_array();
    for (struct scan it = entries(metadata); scan_next(&it);) {
        json_auto_t *entry = json_parse(it.value);
        if (json_at(entry, "fieldsV1"))
            json_object_set_new(entry, "fieldsV1",
                                fields_convert_set(spec, json_at(entry, "fieldsV1")));
        json_t *fields = json_object_get(entry, "fieldsV1");
        json_object_del(fields, "f:status");
        if (is_batons(it.value) || !json_object_size(fields) ||
            same(json_string_at(entry, "subresource"), "status"))
            continue;
        json_t *owned = json_object_get(fields, "f:metadata");
        rename_members(spec, owned, "f:labels", "f:");
        rename_members(spec, owned, "f:annotations", "f:");
        rename_members(spec, owned, "f:finalizers", "v:\"");
        json_object_set_new(entry, "apiVersion", json_string(api_version));
        json_array_append(carried, entry);
    }
    /* The API server stops tracking the managers of an object whose managedFields is empty, so add
     * one entry. */
    json_array_append_new(carried,
                          json_build("{s:s,s:s,s:s,s:s,s:{s:{s:{s:{},s:{}}}}}", "manager", "baton",
                                     "operation", "Update", "apiVersion", api_version, "fieldsType",
                                     "FieldsV1", "fieldsV1", "f:metadata", "f:annotations",
                                     "f:" COPIED_FROM, "f:" COPIED_DIGEST));
    return carried;
}
