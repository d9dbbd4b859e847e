#include "sidecar/observe/infer_kinds.h"

#include <strings.h>

#include "base/text.h"

static bool is_owned_by(const struct evidence *evidence, const json_t *owners,
                        const struct seen_kind *kind)
{
    size_t index;
    json_t *owner;
    json_array_foreach (owners, index, owner)
        if (evidence_owner_kind(evidence, owner) == kind)
            return true;
    return false;
}

static bool owns_resources_of(const struct evidence *evidence, const struct seen_kind *kind,
                              const struct seen_kind *other)
{
    const char *key;
    json_t *sample;
    json_object_foreach (other->samples, key, sample)
        if (is_owned_by(evidence, json_at(sample, "owners"), kind))
            return true;
    return false;
}

static bool has_children(const struct evidence *evidence, const struct seen_kind *kind)
{
    VEC_FOREACH (const struct seen_object *, object, &evidence->objects)
        if (is_owned_by(evidence, object->owners, kind))
            return true;
    VEC_FOREACH (const struct seen_kind *, other, &evidence->kinds)
        if (owns_resources_of(evidence, kind, other))
            return true;
    return false;
}

static bool has_only_controlled_resources(const struct evidence *evidence,
                                          const struct findings *findings,
                                          const struct seen_kind *kind)
{
    const char *key;
    json_t *sample, *owner;
    json_object_foreach (kind->samples, key, sample) {
        size_t index;
        bool controlled = false;
        json_array_foreach (json_at(sample, "owners"), index, owner)
            controlled |= json_is_true(json_at(owner, "controller")) &&
                          findings_entry(findings, evidence_owner_kind(evidence, owner));
        if (!controlled)
            return false;
    }
    return json_object_size(kind->samples) > 0;
}

struct parent_reference {
    const char *path;
    const struct seen_kind *parent;
    int strength;
};

/* Returns the path of the namespace field beside a reference's name field, or NULL. The caller
 * frees it. */
static char *namespace_field(const struct seen_kind *kind, const char *path)
{
    const char *key;
    json_t *sample;
    if (!has_suffix(path, ".name"))
        return NULL;
    AUTO_FREE char *field = format("%sspace", path);
    json_object_foreach (kind->samples, key, sample)
        if (json_object_get(json_at(sample, "fields"), field))
            return take(&field);
    return NULL;
}

/* True if the path is like ".spec.target.name", with no sign that it names a built-in object. */
static bool looks_like_reference(const char *path)
{
    static const char *const others[] = { "secret", "config", "account", "metadata", "key" };
    for (size_t i = 0; i < COUNT(others); i++)
        if (strcasestr(path, others[i]))
            return false;
    return has_suffix(path, "Ref") || (has_suffix(path, ".name") && !same(path, ".spec.name"));
}

/* Scores the evidence that the field at `path` names a resource of `parent`; 0 means none. Equal
 * names prove little, because people give one name to several objects, so the path must suggest it
 * too. */
static int reference_strength(const struct seen_kind *kind, const char *path,
                              const struct seen_kind *parent)
{
    AUTO_FREE char *elsewhere = namespace_field(kind, path);
    size_t resolved = 0, namesakes = 0;
    const char *key;
    json_t *sample;
    json_object_foreach (kind->samples, key, sample) {
        const json_t *fields = json_at(sample, "fields");
        const char *name = json_string_value(json_object_get(fields, path));
        const char *namespace = json_string_value(json_object_get(fields, or_empty(elsewhere)));
        if (is_empty(name))
            return 0;
        if (!seen_kind_has(parent, namespace ? namespace : json_text_at(sample, "namespace"), name))
            continue;
        resolved++;
        namesakes += same(name, json_string_at(sample, "name"));
    }
    const char *slash = strrchr(path, '/');
    bool in_spec = after_prefix(path, ".spec") != NULL;
    if (resolved && mentions_kind(slash ? slash : path + strlen(".spec"), parent))
        return 2 + in_spec + looks_like_reference(path);
    return in_spec && looks_like_reference(path) && resolved > namesakes &&
           2 * resolved >= json_object_size(kind->samples);
}

static bool mentions_another_kind(const struct evidence *evidence, const char *path,
                                  const struct seen_kind *parent)
{
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds)
        if (mentions_kind(path, kind) && !mentions_kind(path, parent))
            return true;
    return false;
}

static struct parent_reference find_parent(const struct evidence *evidence,
                                           const struct findings *findings,
                                           const struct seen_kind *kind)
{
    struct parent_reference best = { 0 };
    json_t *first = json_object_iter_value(json_object_iter(kind->samples)), *value;
    /* A kind that has a controller, or children of its own, needs stronger evidence to become a
     * dependent. */
    if (has_children(evidence, kind) || has_only_controlled_resources(evidence, findings, kind))
        best.strength = 2;
    VEC_FOREACH (const struct seen_kind *, parent, &evidence->kinds) {
        const char *path;
        if (!findings_entry(findings, parent) || owns_resources_of(evidence, kind, parent))
            continue;
        json_object_foreach (json_at(first, "fields"), path, value) {
            int strength = reference_strength(kind, path, parent);
            if (strength > best.strength && !mentions_another_kind(evidence, path, parent))
                best = (struct parent_reference){ path, parent, strength };
        }
    }
    return best;
}

/* True if a field such as "issuerRef" or "ruleSelector" refers to the kind. */
static bool is_member_for(const char *path, const struct seen_kind *kind)
{
    static const char *const common[] = { "node", "pod", "label", "namespace", "secret" };
    const char *member = strrchr(path, '.') + 1, *name = or_empty(kind->name);
    const char *ending = has_suffix(member, "Ref") ? "Ref" : "Selector";
    size_t length = has_suffix(member, ending) ? strlen(member) - strlen(ending) : 0;
    for (size_t i = 0; i < COUNT(common); i++)
        if (span_is((struct span){ member, length }, common[i]))
            return false;
    return length && length <= strlen(name) &&
           strncasecmp(name + strlen(name) - length, member, length) == 0;
}

static bool refers_to(const struct seen_kind *user, const struct seen_kind *kind)
{
    const char *key, *path;
    json_t *sample, *value;
    json_object_foreach (user->samples, key, sample)
        json_object_foreach (json_at(sample, "fields"), path, value)
            if (after_prefix(path, ".spec") &&
                (is_member_for(path, kind) ||
                 (mentions_kind(path, kind) &&
                  seen_kind_has(kind, json_text_at(sample, "namespace"),
                                json_string_value(value)))))
                return true;
    return false;
}

/* Returns a handed-off kind whose resources refer to resources of `kind`, or NULL. */
static const struct seen_kind *find_user(const struct evidence *evidence,
                                         const struct findings *findings,
                                         const struct seen_kind *kind)
{
    VEC_FOREACH (const struct seen_kind *, user, &evidence->kinds)
        if (findings_entry(findings, user) && refers_to(user, kind))
            return user;
    return NULL;
}

static json_t *add_entry(struct findings *findings, const struct seen_kind *kind)
{
    json_t *entry = json_build("{s:s,s:s*}", "resource", kind->resource, "scope",
                               kind->cluster_scoped ? "Cluster" : NULL);
    json_array_append_new(json_ensure_array(findings->profile, "kinds"), entry);
    return entry;
}

static bool is_undecided(const struct evidence *evidence, const struct findings *findings,
                         const struct seen_kind *kind)
{
    return kind->listed && evidence_is_operators(evidence, kind) &&
           !findings_entry(findings, kind) &&
           json_array_size(json_at(findings->profile, "kinds")) < PROFILE_MAX_KINDS;
}

static bool add_dependent(const struct evidence *evidence, struct findings *findings,
                          const struct seen_kind *kind)
{
    struct parent_reference reference = find_parent(evidence, findings, kind);
    if (reference.path) {
        AUTO_FREE char *elsewhere = namespace_field(kind, reference.path);
        bool of_first = same(reference.parent->resource, evidence->given->kinds[0].resource);
        json_object_update_new(add_entry(findings, kind),
                               json_build("{s:s,s:s*,s:s*}", "follows", reference.path, "parent",
                                          of_first ? NULL : reference.parent->resource,
                                          "parentNamespace", elsewhere));
        return true;
    }
    if (!has_only_controlled_resources(evidence, findings, kind) ||
        !(kind->status_written || has_children(evidence, kind)))
        return false;
    json_object_set_new(add_entry(findings, kind), "follows", json_string("owner"));
    return true;
}

static bool add_with_children(const struct evidence *evidence, struct findings *findings,
                              const struct seen_kind *kind)
{
    return has_children(evidence, kind) && add_entry(findings, kind);
}

/* Adds a kind that the operator updates, unless other resources refer to it. Operators also write
 * the status of kinds that are only inputs to many resources. */
static bool add_without_children(const struct evidence *evidence, struct findings *findings,
                                 const struct seen_kind *kind)
{
    return (kind->status_written || (kind->changed && !kind->created)) &&
           !find_user(evidence, findings, kind) && add_entry(findings, kind);
}

static void explain_left_out(const struct evidence *evidence, struct findings *findings,
                             const struct seen_kind *kind)
{
    const struct seen_kind *user = find_user(evidence, findings, kind);
    if (user) {
        vec_push(&findings->inputs,
                 format("%s, which %s refer to", kind->resource, user->resource));
        if (kind->changed)
            append_unique(findings->profile, "shared",
                          json_sprintf("%s/*=default", kind->resource));
    } else if (!json_object_size(kind->keys)) {
        vec_push(&findings->problems,
                 format("%s: the operator reads this kind, but none exists. If you use it, create "
                        "one while observing, or name the kind with --resource or --follower. A "
                        "kind that is only an input to other resources needs neither",
                        kind->resource));
    } else if (kind->has_status) {
        vec_push(
            &findings->problems,
            format("%s: resources of this kind have a status, but the operator has not written it. "
                   "Change one while observing, or name the kind with --resource or --follower",
                   kind->resource));
    } else {
        vec_push(&findings->inputs, format("%s, which it does not reconcile", kind->resource));
    }
}

/* A rollout waits for the condition Ready unless the profile names another. */
static void add_health(json_t *entry, const struct seen_kind *kind)
{
    const char *chosen = strings_have(&kind->true_conditions, "Available") ? "Available" : NULL;
    if (strings_have(&kind->true_conditions, "Ready") || json_at(entry, "healthy") ||
        json_at(entry, "follows"))
        return;
    VEC_FOREACH (const char *, type, &kind->true_conditions)
        if (!chosen && has_suffix(type, "Ready") && !strstr(type, "Not"))
            chosen = type;
    if (chosen)
        append_unique(entry, "healthy", json_sprintf("%s=True", chosen));
}

/* Adds one kind, by the most reliable rule that matches. Kinds are added one at a time because each
 * may be the parent of another, or refer to another. */
static bool add_one(const struct evidence *evidence, struct findings *findings)
{
    static bool (*const rules[])(const struct evidence *, struct findings *,
                                 const struct seen_kind *) = { add_dependent, add_with_children,
                                                               add_without_children };
    for (size_t i = 0; i < COUNT(rules); i++)
        VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds)
            if (is_undecided(evidence, findings, kind) && rules[i](evidence, findings, kind))
                return true;
    return false;
}

void infer_kinds(const struct evidence *evidence, struct findings *findings)
{
    while (add_one(evidence, findings))
        continue;
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds) {
        if (is_undecided(evidence, findings, kind))
            explain_left_out(evidence, findings, kind);
        else if (findings_entry(findings, kind))
            add_health(findings_entry(findings, kind), kind);
    }
}
