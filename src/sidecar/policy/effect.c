#include "sidecar/policy/effect.h"

#include "base/scan.h"
#include "base/text.h"

json_t *effect_content(struct span object)
{
    json_t *tree = json_parse(object), *metadata = json_object_get(tree, "metadata");
    json_object_del(metadata, "resourceVersion");
    json_object_del(metadata, "generation");
    json_object_del(metadata, "managedFields");
    return tree;
}

static bool has_zero_replicas(const json_t *object)
{
    const json_t *replicas = json_at(object, "spec.replicas");
    /* A Scale object omits spec.replicas when it is zero. */
    return replicas ? json_is_number(replicas) && json_number_value(replicas) <= 0
                    : same(json_string_at(object, "kind"), "Scale");
}

static json_t *take_owners(json_t *object)
{
    json_t *metadata = json_object_get(object, "metadata");
    json_t *owners = json_incref(json_object_get(metadata, "ownerReferences"));
    json_object_del(metadata, "ownerReferences");
    return owners;
}

/* Appends the items of `list` that `other` lacks, and returns whether there are any. */
static bool add_missing(json_t *out, const json_t *list, const json_t *other)
{
    size_t before = json_array_size(out), index;
    json_t *item;
    json_array_foreach (list, index, item) {
        size_t at = 0;
        while (at < json_array_size(other) && !json_equal(json_array_get(other, at), item))
            at++;
        if (at == json_array_size(other))
            json_array_append(out, item);
    }
    return json_array_size(out) > before;
}

enum effect effect_of(struct span stored, struct span dry_run, json_t *references)
{
    json_auto_t *before = effect_content(stored), *after = effect_content(dry_run);
    if (has_zero_replicas(after) && !has_zero_replicas(before))
        return EFFECT_SCALE_TO_ZERO;
    json_auto_t *old_owners = take_owners(before), *new_owners = take_owners(after);
    if (!json_equal(before, after))
        return EFFECT_CHANGE;
    bool added = add_missing(references, new_owners, old_owners);
    if (add_missing(references, old_owners, new_owners))
        return EFFECT_OWNERS_REMOVED;
    return added ? EFFECT_OWNERS_ADDED : EFFECT_NONE;
}

bool effect_removes_owner(struct span stored, struct span dry_run)
{
    struct span after = scan_path(dry_run, "metadata.ownerReferences");
    for (struct scan it = scan_array(scan_path(stored, "metadata.ownerReferences"));
         scan_next(&it);) {
        AUTO_FREE char *uid = scan_dup(scan_get(it.value, "uid"));
        bool kept = false;
        for (struct scan other = scan_array(after); scan_next(&other);)
            kept |= scan_equals(scan_get(other.value, "uid"), or_empty(uid));
        if (!kept)
            return true;
    }
    return false;
}
