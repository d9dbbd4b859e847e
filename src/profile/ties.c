/* Finds the resource that an object belongs to, and the rule for a shared object. Does no I/O. */
#include <fnmatch.h>

#include "base/text.h"
#include "kube/object/field.h"
#include "kube/object/selector.h"
#include "profile/profile.h"

#define PLACEHOLDER "{name}"

/* Returns what follows "RESOURCE/" in the text, or NULL if the text names another kind. */
static const char *name_for(const char *text, const char *resource)
{
    return after_prefix(after_prefix(text, resource), "/");
}

enum shared_rule profile_shared_rule(const struct profile *profile, const char *resource,
                                     const char *name)
{
    /* The list is searched from the end, so that a flag overrides the profile's file. */
    for (size_t i = profile->shared.count; i-- > 0;) {
        const char *declared = name_for(profile->shared.items[i], resource);
        AUTO_FREE char *pattern = declared ? xstrndup(declared, strcspn(declared, "=")) : NULL;
        if (pattern && fnmatch(pattern, or_empty(name), 0) == 0)
            return has_suffix(declared, "=newest") ? SHARED_NEWEST : SHARED_DEFAULT;
    }
    /* An older version's CRD would prune the fields that a newer one has stored. */
    if (same(resource, "customresourcedefinitions.apiextensions.k8s.io"))
        return SHARED_NEWEST;
    return has_suffix(resource, "webhookconfigurations.admissionregistration.k8s.io")
               ? SHARED_DEFAULT
               : SHARED_UNDECLARED;
}

bool profile_named_parent(const struct profile_kind *kind, struct span object,
                          const char *own_namespace, char namespace[NAME_SIZE],
                          char name[NAME_SIZE])
{
    if (!kind->follows || !scan_copy(field_get(object, kind->follows), name, NAME_SIZE))
        return false;
    if (!kind->parent_namespace ||
        !scan_copy(field_get(object, kind->parent_namespace), namespace, NAME_SIZE) || !*namespace)
        text_copy(namespace, NAME_SIZE, or_empty(own_namespace));
    return true;
}

bool profile_owning_parent(const struct kind *const *served, size_t count, const struct meta *meta,
                           bool controller_only, size_t *ret_kind, char name[NAME_SIZE])
{
    for (struct scan it = scan_array(meta->owners); scan_next(&it);) {
        if ((controller_only && !span_is(scan_get(it.value, "controller"), "true")) ||
            !scan_copy(scan_get(it.value, "name"), name, NAME_SIZE))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (served[i] && kind_is_referred_to(served[i], it.value)) {
                *ret_kind = i;
                return true;
            }
        }
    }
    return false;
}

static bool find_by_owners(const struct tie_search *search, const struct meta *meta,
                           bool controller)
{
    bool found = false;
    for (struct scan it = scan_array(meta->owners); scan_next(&it);) {
        char name[NAME_SIZE];
        if (span_is(scan_get(it.value, "controller"), "true") != controller ||
            !scan_copy(scan_get(it.value, "name"), name, sizeof name))
            continue;
        /* Owners are matched by name, not by UID: if a resource is recreated, the objects that are
         * left belong to the new one. */
        for (size_t i = 0; i < search->profile->kind_count; i++)
            if (search->served[i] && kind_is_referred_to(search->served[i], it.value))
                found |= search->found(&(struct tie){ controller ? TIE_CONTROLLER : TIE_OWNER, i,
                                                      meta->namespace, name, false },
                                       search->arg);
    }
    return found;
}

/* Tries each resource name that fits the pattern, longest first. With "data-{name}-*", the object
 * "data-db-2-0" could belong to db-2 or to db. */
static bool find_by_pattern(const struct tie_search *search, struct tie tie, const char *pattern,
                            const char *object)
{
    const char *hole = strstr(pattern, PLACEHOLDER), *after = hole + strlen(PLACEHOLDER);
    AUTO_FREE char *before = xstrndup(pattern, (size_t)(hole - pattern));
    size_t length = strlen(object);
    for (size_t start = 0; start < length; start++) {
        AUTO_FREE char *head = xstrndup(object, start);
        if (fnmatch(before, head, 0) != 0)
            continue;
        for (size_t end = length; end > start; end--) {
            if (fnmatch(after, object + end, 0) != 0)
                continue;
            AUTO_FREE char *name = xstrndup(object + start, end - start);
            tie.name = name;
            if (search->found(&tie, search->arg))
                return true;
        }
    }
    return false;
}

static bool find_by_rule(const struct tie_search *search, size_t kind, const json_t *rule,
                         const char *resource, const struct meta *meta)
{
    char name[NAME_SIZE], namespace[NAME_SIZE];
    const char *label = json_string_at(rule, "label");
    const char *key = label ? label : json_string_at(rule, "annotation");
    const char *namespace_key = json_string_at(rule, "namespaceLabel");
    if (!labels_match(json_string_at(rule, "selector"), meta->labels))
        return false;
    bool has_namespace = namespace_key && scan_copy(scan_get(meta->labels, namespace_key),
                                                    namespace, sizeof namespace);
    struct tie tie = { key ? TIE_KEY : TIE_NAME_PATTERN, kind,
                       has_namespace ? namespace : meta->namespace, name, !has_namespace };
    if (key)
        return scan_copy(scan_get(label ? meta->labels : meta->annotations, key), name,
                         sizeof name) &&
               is_dns_subdomain(name) && search->found(&tie, search->arg);
    const char *pattern = name_for(json_string_at(rule, "name"), resource);
    return pattern && find_by_pattern(search, tie, pattern, meta->name);
}

bool ties_find(const struct tie_search *search, const char *resource, const struct meta *meta)
{
    if (find_by_owners(search, meta, true) || find_by_owners(search, meta, false))
        return true;
    /* Every kind's ties are tried. If two kinds have a resource with the name, the object belongs
     * to both. */
    bool found = false;
    for (size_t i = 0; i < search->profile->kind_count; i++) {
        const json_t *rules = search->profile->kinds[i].ties;
        bool tied = false;
        for (size_t n = 0; search->served[i] && !tied && n < json_array_size(rules); n++)
            tied = find_by_rule(search, i, json_array_get(rules, n), resource, meta);
        found |= tied;
    }
    return found;
}
