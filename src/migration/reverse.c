/* What undoing a migration writes. Pure. */
#include "base/text.h"
#include "migration/copy.h"
#include "migration/fields.h"
#include "migration/managers.h"
#include "migration/migration.h"

/* Returns the map with its keys and values swapped, or NULL if two keys have one value. */
static json_t *inverse(const json_t *map, const char *field, struct error *err)
{
    json_auto_t *swapped = json_object();
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)map, key, value) {
        const char *text = or_empty(json_string_value(value));
        if (!*text || json_object_get(swapped, text)) {
            error_set(err, "spec.%s cannot be reversed at \"%s\"; remove that entry first", field,
                      key);
            return NULL;
        }
        json_object_set_new(swapped, text, json_string(key));
    }
    return take(&swapped);
}

/* Returns where the path's field is after spec.fields.rename. */
static json_t *renamed_path(const struct migration_spec *spec, const char *path)
{
    const char *from;
    json_t *to;
    json_object_foreach (json_at(spec->fields, "rename"), from, to)
        if (path_is_within(path, from))
            return json_sprintf("%s%s", json_string_value(to), path + strlen(from));
    return json_string(path);
}

json_t *migration_reversed(const json_t *object, const char *name, struct error *err)
{
    struct migration_spec spec;
    migration_spec_read(&spec, object);
    json_auto_t *keys = inverse(spec.rename_keys, "renameKeys", err);
    json_auto_t *renames =
        keys ? inverse(json_at(spec.fields, "rename"), "fields.rename", err) : NULL;
    json_auto_t *old_groups =
        renames ? inverse(json_at(spec.fields, "groups"), "fields.groups", err) : NULL;
    if (!old_groups)
        return NULL;
    json_t *groups = json_array(), *holds = json_object(), *value;
    const char *key;
    size_t index;
    json_array_foreach (json_at(spec.fields, "rewriteGroup"), index, value)
        json_array_append_new(groups, renamed_path(&spec, json_string_value(value)));
    /* The new operator may know a hold by either name. */
    json_object_foreach (spec.hold, key, value) {
        AUTO_FREE char *renamed = renamed_key(&spec, key);
        json_object_set(holds, key, value);
        json_object_set(holds, renamed, value);
    }
    return json_build("{s:O,s:O,s:{s:s},s:{s:O,s:O,s:O*,s:O,s:{s:O,s:O,s:o},s:o,s:b,s:b}}",
                      "apiVersion", json_at(object, "apiVersion"), "kind", json_at(object, "kind"),
                      "metadata", "name", name, "spec", "from", json_at(object, "spec.to"), "to",
                      json_at(object, "spec.from"), "children", spec.children, "renameKeys", keys,
                      "fields", "rename", renames, "groups", old_groups, "rewriteGroup", groups,
                      "holdAnnotations", holds, "newOperatorStopped", spec.new_operator_stopped,
                      "paused", true);
}

char *migration_change_since_copy(const json_t *object, const json_t *old, const json_t *copy)
{
    struct migration_spec spec;
    migration_spec_read(&spec, object);
    if (!copy)
        return annotation_of(old, MIGRATED_TO) ? xstrdup("its copy has been deleted") : NULL;
    AUTO_FREE char *old_text = json_text(old), *copy_text = json_text(copy);
    AUTO_FREE char *converted = fields_convert(&spec, span_of(old_text), NULL);
    /* A copy that nobody has edited may still have the new schema's defaults. */
    bool untouched = json_integer_at(copy, "metadata.generation") == 1 &&
                     same(annotation_of(copy, COPIED_FROM), json_string_at(old, "metadata.uid"));
    AUTO_STRINGS struct vec paths = { 0 };
    if (!untouched && (lost_fields(span_of(copy_text), span_of(converted), &paths) ||
                       lost_fields(span_of(converted), span_of(copy_text), &paths)))
        return format("its copy differs in %s", (const char *)paths.items[0]);
    return others_wrote_status_at(scan_get(span_of(copy_text), "metadata"))
               ? xstrdup("the new operator has written its copy's status, so the old one may redo "
                         "finished work")
               : NULL;
}

bool migration_is_unfinished_copy(const json_t *resource)
{
    return annotation_of(resource, COPY_UNFINISHED);
}

json_t *migration_unmark_patch(const json_t *reverse, const json_t *resource, bool holds)
{
    json_auto_t *removed = json_object();
    AUTO_FREE char *metadata = json_text(json_at(resource, "metadata"));
    const char *key;
    json_t *value;
    if (annotation_of(resource, MIGRATED_TO))
        json_object_set_new(removed, MIGRATED_TO, json_null());
    json_object_foreach (holds ? json_at(reverse, "spec.holdAnnotations") : NULL, key, value)
        if (annotation_of(resource, key) && !others_set_annotation(span_of(metadata), key))
            json_object_set_new(removed, key, json_null());
    return json_object_size(removed)
               ? json_build("{s:{s:O,s:O}}", "metadata", "annotations", removed, "resourceVersion",
                            json_at(resource, "metadata.resourceVersion"))
               : NULL;
}
