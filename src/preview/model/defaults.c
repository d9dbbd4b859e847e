#include "preview/model/defaults.h"

#include "base/text.h"

json_t *crd_schema(const json_t *crd, const char *version)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_at(crd, "spec.versions"), index, entry)
        if (same(json_string_at(entry, "name"), version))
            return json_at(entry, "schema.openAPIV3Schema");
    return NULL;
}

json_t *schema_defaults(const json_t *schema)
{
    if (!json_is_object(schema))
        return NULL;
    json_auto_t *kept =
        json_build("{s:O*,s:o*,s:o*}", "default", json_object_get(schema, "default"), "items",
                   schema_defaults(json_object_get(schema, "items")), "additionalProperties",
                   schema_defaults(json_object_get(schema, "additionalProperties")));
    const char *name;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), name, property) {
        json_t *inner = schema_defaults(property);
        if (inner)
            json_object_set_new(json_ensure_object(kept, "properties"), name, inner);
    }
    return json_object_size(kept) ? json_incref(kept) : NULL;
}

void apply_defaults(const json_t *schema, json_t *value)
{
    const char *name;
    size_t index;
    json_t *inner, *properties = json_object_get(schema, "properties");
    if (!schema)
        return;
    json_object_foreach (properties, name, inner)
        if (json_is_object(value) && !json_object_get(value, name) &&
            json_object_get(inner, "default"))
            json_object_set_new(value, name, json_deep_copy(json_object_get(inner, "default")));
    json_object_foreach (value, name, inner)
        apply_defaults(properties ? json_object_get(properties, name)
                                  : json_object_get(schema, "additionalProperties"),
                       inner);
    json_array_foreach (value, index, inner)
        apply_defaults(json_object_get(schema, "items"), inner);
}
