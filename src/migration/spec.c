#include "migration/spec.h"

#include "base/duration.h"
#include "base/text.h"

static struct kind kind_at(const json_t *side)
{
    return (struct kind){ .group = json_text_at(side, "group"),
                          .version = json_text_at(side, "version"),
                          .kind = json_text_at(side, "kind") };
}

void migration_spec_read(struct migration_spec *spec, const json_t *object)
{
    const json_t *from = json_object_get(object, "spec");
    const char *retire = json_string_at(from, "retire"),
               *target = json_string_at(from, "targetVersion");
    *spec = (struct migration_spec){
        .from = kind_at(json_object_get(from, "from")),
        .to = kind_at(json_object_get(from, "to")),
        .target_version = target ? target : json_string_at(from, "to.version"),
        .wait_for = json_string_at(from, "waitFor.condition"),
        .wait_timeout = 30 * MINUTE,
        .children = json_object_get(from, "children"),
        .adopt = json_object_get(from, "adopt"),
        .rename_keys = json_object_get(from, "renameKeys"),
        .hold = json_object_get(from, "holdAnnotations"),
        .fields = json_object_get(from, "fields"),
        .retire = same(retire, "Definition")  ? RETIRE_DEFINITION
                  : same(retire, "Resources") ? RETIRE_RESOURCES
                                              : RETIRE_KEEP,
        .paused = json_is_true(json_object_get(from, "paused")),
        .new_operator_stopped = json_is_true(json_object_get(from, "newOperatorStopped")),
    };
    parse_duration(json_string_at(from, "waitFor.timeout"), &spec->wait_timeout);
}

char *renamed_key(const struct migration_spec *spec, const char *key)
{
    const char *prefix, *rest = key, *replacement = "";
    json_t *value;
    json_object_foreach (spec->rename_keys, prefix, value) {
        const char *after = after_prefix(key, prefix);
        if (after && after > rest) {
            rest = after;
            replacement = or_empty(json_string_value(value));
        }
    }
    return format("%s%s", replacement, rest);
}
