/* Assembles the profile, and classifies the objects that belong to no resource. */
#include "sidecar/observe/infer.h"

#include "base/text.h"
#include "sidecar/observe/infer_kinds.h"
#include "sidecar/observe/infer_ties.h"

static json_t *begin_profile(const struct profile *given)
{
    const char *resource = given->kinds[0].resource, *dot = strchr(resource, '.');
    const char *group = dot ? dot + 1 : resource;
    AUTO_FREE char *name = xstrndup(group, strcspn(group, "."));
    json_t *profile = json_build("{s:s,s:s}", "name", is_dns_label(name) ? name : "observed",
                                 "evidence", "observed");
    json_auto_t *copy = json_deep_copy(given->document);
    json_object_del(copy, "evidence");
    json_object_update(profile, copy);
    return profile;
}

static bool has_handed_off_owner(const struct evidence *evidence, const struct findings *findings,
                                 const struct seen_object *object)
{
    size_t index;
    json_t *owner;
    json_array_foreach (object->owners, index, owner)
        if (findings_entry(findings, evidence_owner_kind(evidence, owner)))
            return true;
    return false;
}

/* True if a Secret's name has a word that suggests a webhook's certificate. */
static bool is_certificate(const char *resource, const char *name)
{
    static const char *const words[] = { "ca", "cert", "certs", "tls", "ssl", "webhook" };
    for (struct span rest = span_of(name), word; span_split(&rest, '-', &word);)
        for (size_t i = 0; i < COUNT(words); i++)
            if (same(resource, "secrets") && span_is(word, words[i]))
                return true;
    return false;
}

/* True if the object looks like one to which every resource of a namespace adds itself as an
 * owner. */
static bool is_co_owned(const struct seen_object *object)
{
    size_t index;
    json_t *owner;
    json_array_foreach (object->owners, index, owner)
        if (json_is_true(json_at(owner, "controller")))
            return false;
    return json_array_size(object->owners) > 1 ||
           !strstr(object->name, json_text_at(json_array_get(object->owners, 0), "name"));
}

static void declare_shared(struct findings *findings, const char *resource, const char *name,
                           const char *writer, const char *title)
{
    AUTO_FREE char *declared = format("%s/%s=%s", resource, name, writer);
    append_unique(findings->profile, "shared", json_printable(declared));
    strings_add(&findings->shared, title);
}

/* Finds a tie for an object that the operator wrote, declares it shared, or reports a problem.
 * Declaring an object shared turns one version's writes into dry runs, which is known to be safe
 * only if the object cannot depend on the resources. */
static void classify_object(const struct evidence *evidence, const struct seen_object *object,
                            struct findings *findings)
{
    const char *resource = object->kind->resource;
    AUTO_FREE char *whole_kind = format("%s/*=default", resource);
    bool owned = has_handed_off_owner(evidence, findings, object);
    bool nameable = *object->name && !strchr(object->name, '=');
    if (findings_entry(findings, object->kind) ||
        json_array_has(json_at(findings->profile, "shared"), whole_kind) ||
        profile_shared_rule(evidence->given, resource, object->name) != SHARED_UNDECLARED)
        return;
    if (owned && nameable && object->changed && is_co_owned(object))
        declare_shared(findings, resource, object->name, "newest", object->title);
    if (owned || object->tied || (object->after_start && infer_tie(evidence, object, findings)))
        return;
    bool own_certificate =
        same(object->namespace, evidence->namespace) && is_certificate(resource, object->name);
    bool has_controller = json_is_true(json_at(json_array_get(object->owners, 0), "controller"));
    if (!object->changed || !nameable)
        return;
    if (!object->deleted && (!object->after_start || own_certificate))
        declare_shared(findings, resource, object->name, "default", object->title);
    else if (!has_controller)
        vec_push(&findings->problems,
                 format("%s is tied to no resource, so it cannot be %s while two versions run. If "
                        "it is one resource's, add a tie. If it is made from many, give --view "
                        "visible. If it is the operator's own, give --shared %s/%s=default",
                        object->title, object->deleted ? "deleted" : "changed", resource,
                        object->name));
}

static void classify_start_read(const struct evidence *evidence, const char *read,
                                struct findings *findings)
{
    AUTO_FREE char *resource = xstrndup(read, strcspn(read, "/"));
    const char *name = strchr(read, '/') + 1;
    AUTO_FREE char *title = format("%s %s/%s", resource, evidence->namespace, name);
    const struct seen_kind *kind = evidence_kind(evidence, resource);
    if (map_get(&evidence->objects_by_title, title) || findings_entry(findings, kind))
        return;
    /* A certificate that was only read is still declared shared, because the operator will renew
     * it. */
    if (is_certificate(resource, name))
        declare_shared(findings, resource, name, "default", title);
    else if (same(resource, "configmaps") || same(resource, "secrets") ||
             evidence_is_operators(evidence, kind))
        append_unique(findings->profile, "configuration", json_string(read));
}

static void add_namespaces(const struct evidence *evidence, struct findings *findings)
{
    AUTO_STRINGS struct vec namespaces = { 0 };
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds) {
        if (!findings_entry(findings, kind) || kind->cluster_scoped)
            continue;
        if (kind->read_everywhere)
            return;
        VEC_FOREACH (const char *, namespace, &kind->namespaces)
            strings_add(&namespaces, namespace);
    }
    VEC_FOREACH (const char *, namespace, &namespaces)
        append_unique(findings->profile, "watchNamespaces", json_string(namespace));
}

void infer(const struct evidence *evidence, struct findings *ret)
{
    *ret = (struct findings){ .profile = begin_profile(evidence->given) };
    VEC_FOREACH (const char *, problem, &evidence->problems)
        strings_add(&ret->problems, problem);
    if (!evidence->started)
        strings_add(&ret->problems, "the operator has not asked for its resources. If that lasts, "
                                    "it is not the leader, or it bypasses the sidecar");
    infer_kinds(evidence, ret);
    VEC_FOREACH (const char *, lease, &evidence->leases) {
        const char *own = after_prefix(after_prefix(lease, evidence->namespace), "/");
        if (!strings_have(&evidence->given->election_leases, lease))
            append_unique(ret->profile, "electionLeases", json_string(own ? own : lease));
    }
    VEC_FOREACH (const struct seen_object *, object, &evidence->objects)
        classify_object(evidence, object, ret);
    VEC_FOREACH (const char *, read, &evidence->start_reads)
        classify_start_read(evidence, read, ret);
    add_namespaces(evidence, ret);
}
