/* Drafts the GroupMigrations that move a whole API group. */
#include "base/text.h"
#include "cli/cmd/migrate/migrations.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"

/* Returns the group, the kind and the stored version, or a served one if that is not served. */
static json_t *side_of(const json_t *crd)
{
    const json_t *chosen = NULL;
    size_t index;
    json_t *version;
    json_array_foreach (json_at(crd, "spec.versions"), index, version)
        if (json_is_true(json_at(version, "served")) &&
            (!chosen || json_is_true(json_at(version, "storage"))))
            chosen = version;
    return json_build("{s:s,s:s,s:s}", "group", json_text_at(crd, "spec.group"), "version",
                      json_text_at(chosen, "name"), "kind", json_text_at(crd, "spec.names.kind"));
}

static const json_t *find_crd(const json_t *crds, const char *group, const char *kind)
{
    size_t index;
    json_t *crd;
    json_array_foreach (crds, index, crd)
        if (same(json_string_at(crd, "spec.group"), group) &&
            same(json_string_at(crd, "spec.names.kind"), kind))
            return crd;
    return NULL;
}

/* Returns the other kinds of the group that own resources of this kind, as an array. */
static json_t *owning_kinds(const struct session *session, const json_t *crd, const json_t *side,
                            struct error *err)
{
    struct kind kind = { json_text_at(side, "group"), json_text_at(side, "version"),
                         json_text_at(crd, "spec.names.plural"), json_text_at(side, "kind"),
                         false };
    json_auto_t *resources =
        object_list(session->kube, &(struct watch_options){ &kind, .metadata_only = true }, err);
    if (!resources)
        return NULL;
    AUTO_FREE char *prefix = format("%s/", kind.group);
    json_t *kinds = json_array(), *resource, *owner;
    size_t i, j;
    json_array_foreach (resources, i, resource)
        json_array_foreach (json_at(resource, "metadata.ownerReferences"), j, owner) {
            const char *name = json_text_at(owner, "kind");
            if (after_prefix(json_string_at(owner, "apiVersion"), prefix) &&
                !same(name, kind.kind) && !json_array_has(kinds, name))
                json_array_append(kinds, json_at(owner, "kind"));
        }
    return kinds;
}

/* Returns the first kind that no other kind in `left` owns. If they own each other, any will do. */
static const char *next_kind(const json_t *left)
{
    const char *kind;
    json_t *entry, *owner;
    size_t index;
    json_object_foreach ((json_t *)left, kind, entry) {
        bool waits = false;
        json_array_foreach (json_at(entry, "owners"), index, owner)
            waits |= json_object_get(left, json_string_value(owner)) != NULL;
        if (!waits)
            return kind;
    }
    return json_object_iter_key(json_object_iter((json_t *)left));
}

json_t *migrations_for_group(const struct session *session, const char *from, const char *to,
                             struct error *err)
{
    json_auto_t *crds =
                    object_list(session->kube, &(struct watch_options){ .kind = &kind_crd }, err),
                *left = json_object();
    size_t index;
    json_t *crd;
    json_array_foreach (crds, index, crd) {
        const char *kind = json_text_at(crd, "spec.names.kind");
        const json_t *new_crd = find_crd(crds, to, kind);
        if (!same(json_string_at(crd, "spec.group"), from))
            continue;
        if (!new_crd) {
            tell("warning", "%s is left out, because %s has no kind of that name", kind, to);
            continue;
        }
        json_auto_t *draft = json_build("{s:s,s:s,s:{s:O},s:{s:o,s:o}}", "apiVersion",
                                        BATON_GROUP "/v1alpha1", "kind", kind_migration.kind,
                                        "metadata", "name", json_at(crd, "metadata.name"), "spec",
                                        "from", side_of(crd), "to", side_of(new_crd));
        json_t *owners = owning_kinds(session, crd, json_at(draft, "spec.from"), err);
        if (!owners)
            return NULL;
        json_object_set_new(left, kind, json_build("{s:O,s:o}", "draft", draft, "owners", owners));
    }
    if (crds && !json_object_size(left))
        error_set(err,
                  "no CRD of %s has a kind that %s has too; check the names, and install the new "
                  "CRDs first",
                  from, to);
    json_t *drafts = json_object_size(left) ? json_array() : NULL;
    while (json_object_size(left)) {
        const char *kind = next_kind(left);
        json_array_append(drafts, json_at(json_object_get(left, kind), "draft"));
        json_object_del(left, kind);
    }
    return drafts;
}
