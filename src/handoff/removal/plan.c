#include "handoff/removal/plan.h"

#include "base/text.h"
#include "handoff/pods.h"
#include "kube/object/health.h"

static void read_sidecar(struct candidate *candidate, struct span sidecar)
{
    AUTO_STRINGS struct vec copies = { 0 };
    candidate->has_sidecar = sidecar.data != NULL;
    candidate->operator_name = container_flag(sidecar, "--operator");
    candidate->owner_id = container_flag(sidecar, "--owner-id");
    sidecar_election_leases(sidecar, candidate->namespace, &candidate->election_leases);
    container_flag_values(sidecar, "--config-copy", &copies);
    VEC_FOREACH (const char *, copy, &copies)
        vec_push(&candidate->copied_kinds, xstrndup(copy, strcspn(copy, "/")));
}

static struct span pod_spec_of(const struct kind *kind, struct span object)
{
    if (kind_same(kind, &kind_pod))
        return scan_get(object, "spec");
    bool revision = same(kind->plural, "controllerrevisions");
    return scan_path(revision ? scan_get(object, "data") : object, "spec.template.spec");
}

struct candidate *candidate_new(enum object_role role, const struct kind *kind, struct span object)
{
    struct meta meta;
    meta_read(object, &meta);
    struct candidate *candidate = NEW(struct candidate);
    *candidate = (struct candidate){
        .role = role,
        .kind = kind,
        .namespace = xstrdup(meta.namespace),
        .name = xstrdup(meta.name),
        .uid = xstrdup(meta.uid),
        .workload_label = scan_dup(scan_get(meta.labels, WORKLOAD_LABEL)),
        .managed = scan_get(meta.labels, MANAGED_LABEL).data != NULL,
        .version = meta.version,
        .terminating = meta.terminating,
        .has_pods = kind_same(kind, &kind_pod)
                        ? pod_is_live(object)
                        : scan_integer(scan_path(object, "spec.replicas"), 0) > 0,
    };
    for (struct scan it = scan_array(meta.owners); !candidate->controller_uid && scan_next(&it);)
        if (span_is(scan_get(it.value, "controller"), "true"))
            candidate->controller_uid = scan_dup(scan_get(it.value, "uid"));
    if (role == ROLE_WORKLOAD || role == ROLE_DEPENDENT)
        read_sidecar(candidate, sidecar_container(pod_spec_of(kind, object)));
    else
        candidate->owner_id = scan_dup(scan_get(meta.labels, OWNER_ID_LABEL));
    return candidate;
}

void candidates_free(struct vec *candidates)
{
    VEC_FOREACH (struct candidate *, candidate, candidates) {
        free(candidate->namespace);
        free(candidate->name);
        free(candidate->uid);
        free(candidate->controller_uid);
        free(candidate->workload_label);
        free(candidate->operator_name);
        free(candidate->owner_id);
        vec_free_all(&candidate->election_leases);
        vec_free_all(&candidate->copied_kinds);
    }
    vec_free_all(candidates);
}

void removal_scope_free(struct removal_scope *scope)
{
    vec_free_all(&scope->workload_names);
    vec_free_all(&scope->uids);
    vec_free_all(&scope->copied_kinds);
}

bool removal_covers(const struct removal_scope *scope, const char *id)
{
    return !scope->owner_id || same(scope->owner_id, id);
}

static bool runs_covered_version(const struct removal_scope *scope,
                                 const struct candidate *candidate)
{
    return same(candidate->operator_name, scope->view->name) &&
           removal_covers(scope, candidate->owner_id);
}

/* Returns the NAME of the KIND/NAME that the owner reports as its workload, or NULL. The caller
 * frees it. */
static char *reported_workload(const struct owner *owner)
{
    AUTO_FREE char *workload = scan_dup(report_get(owner->report, "workload"));
    const char *slash = strchr(or_empty(workload), '/');
    return slash ? xstrdup(slash + 1) : NULL;
}

/* True if the workload belongs to a version that is being removed. Its pod template counts for more
 * than a report, because another version may have been applied over the workload. */
static bool is_covered_workload(const struct removal_scope *scope, const struct candidate *workload)
{
    if (runs_covered_version(scope, workload))
        return true;
    if (!workload->has_sidecar || workload->owner_id)
        return false;
    VEC_FOREACH (const struct owner *, owner, &scope->view->owner_leases.owners) {
        AUTO_FREE char *name = reported_workload(owner);
        if (removal_covers(scope, owner->id) && same(name, workload->name))
            return true;
    }
    return false;
}

static void plan_workload(struct removal_scope *scope, struct candidate *workload)
{
    if (!is_covered_workload(scope, workload))
        return;
    workload->stage = STAGE_WORKLOAD;
    strings_add(&scope->workload_names, workload->name);
    strings_add(&scope->uids, workload->uid);
    VEC_FOREACH (const char *, kind, &workload->copied_kinds)
        strings_add(&scope->copied_kinds, kind);
}

static int plan_dependent(struct removal_scope *scope, const struct vec *candidates,
                          struct candidate *dependent, int64_t now, struct error *err)
{
    if (!runs_covered_version(scope, dependent) && !strings_have(&scope->uids, dependent->uid) &&
        !strings_have(&scope->uids, or_empty(dependent->controller_uid)))
        return 0;
    const struct owner *owner = owner_leases_find(&scope->view->owner_leases, dependent->owner_id);
    if (owner && !removal_covers(scope, owner->id) && dependent->has_pods &&
        owner_alive(owner, now))
        return fail(err,
                    "the workload of %s still runs %s, in the %s %s; finish or undo that update "
                    "first",
                    scope->owner_id, owner->id, dependent->kind->kind, dependent->name);
    strings_add(&scope->uids, dependent->uid);
    dependent->stage = STAGE_PODS;
    VEC_FOREACH (const struct candidate *, workload, candidates)
        if (workload->stage == STAGE_WORKLOAD && same(workload->uid, dependent->controller_uid) &&
            !same(workload->owner_id, dependent->owner_id) &&
            !kind_same(dependent->kind, &kind_pod))
            dependent->stage = STAGE_HISTORY;
    return 0;
}

/* Returns the ID in an RBAC object's name baton:NAMESPACE:OPERATOR:ID, or NULL. The caller frees
 * it. */
static char *rbac_owner_id(const struct removal_scope *scope, const struct candidate *candidate)
{
    AUTO_FREE char *prefix = format("baton:%s:%s:", scope->view->namespace, scope->view->name);
    const char *id = candidate->role == ROLE_RBAC ? after_prefix(candidate->name, prefix) : NULL;
    return id ? xstrndup(id, strcspn(id, ":")) : NULL;
}

static void find_workload_names(struct removal_scope *scope, const struct vec *candidates)
{
    VEC_FOREACH (const struct owner *, owner, &scope->view->owner_leases.owners) {
        AUTO_FREE char *name = reported_workload(owner);
        if (name && removal_covers(scope, owner->id))
            strings_add(&scope->workload_names, name);
    }
    VEC_FOREACH (const struct candidate *, candidate, candidates) {
        AUTO_FREE char *id = rbac_owner_id(scope, candidate);
        if (id && candidate->workload_label && removal_covers(scope, id))
            strings_add(&scope->workload_names, candidate->workload_label);
    }
}

static bool is_kept_workload(const struct candidate *candidate)
{
    return candidate->role == ROLE_WORKLOAD && candidate->stage == STAGE_KEEP &&
           candidate->has_sidecar;
}

static bool is_labelled_for_removed_workload(const struct removal_scope *scope,
                                             const struct vec *candidates,
                                             const struct candidate *labelled)
{
    VEC_FOREACH (const struct candidate *, workload, candidates)
        if (is_kept_workload(workload) && same(workload->name, labelled->workload_label))
            return false;
    return strings_have(&scope->workload_names, or_empty(labelled->workload_label));
}

/* True if the RBAC object is to be deleted. That includes the RBAC objects of the ids that a
 * removed workload had before. */
static bool is_covered_rbac(const struct removal_scope *scope, const struct vec *candidates,
                            const struct candidate *rbac)
{
    AUTO_FREE char *id = rbac_owner_id(scope, rbac);
    if (!id || removal_covers(scope, id))
        return id != NULL;
    VEC_FOREACH (const struct candidate *, workload, candidates)
        if (is_kept_workload(workload) && same(workload->owner_id, id))
            return false;
    return is_labelled_for_removed_workload(scope, candidates, rbac);
}

bool removal_takes_elections(const struct removal_scope *scope, const struct candidate *candidate)
{
    return (candidate->stage == STAGE_WORKLOAD || candidate->stage == STAGE_HISTORY) &&
           runs_covered_version(scope, candidate);
}

static enum removal_stage election_stage(const struct removal_scope *scope,
                                         const struct vec *candidates,
                                         const struct candidate *lease)
{
    AUTO_STRINGS struct vec reported = { 0 };
    AUTO_FREE char *key = object_key(lease->namespace, lease->name);
    VEC_FOREACH (const struct owner *, owner, &scope->view->owner_leases.owners)
        if (removal_covers(scope, owner->id))
            owner_election_leases(owner, &reported);
    if (strings_have(&reported, key))
        return STAGE_COPIES;
    VEC_FOREACH (const struct candidate *, workload, candidates)
        if (removal_takes_elections(scope, workload) &&
            strings_have(&workload->election_leases, key))
            return lease->workload_label ? STAGE_COPIES : STAGE_LABEL;
    return STAGE_KEEP;
}

static enum removal_stage stage_of(const struct removal_scope *scope, const struct vec *candidates,
                                   const struct candidate *candidate)
{
    switch (candidate->role) {
    case ROLE_COPY:
        return is_labelled_for_removed_workload(scope, candidates, candidate) ? STAGE_COPIES
                                                                              : STAGE_KEEP;
    case ROLE_RBAC:
        return is_covered_rbac(scope, candidates, candidate) ? STAGE_RBAC : STAGE_KEEP;
    case ROLE_ELECTION:
        return election_stage(scope, candidates, candidate);
    case ROLE_LEASE:
        return removal_covers(scope, candidate->owner_id) ? STAGE_LEASES : STAGE_KEEP;
    default:
        return candidate->stage;
    }
}

int removal_plan(struct removal_scope *scope, const struct vec *candidates, int64_t now,
                 struct error *err)
{
    VEC_FOREACH (struct candidate *, candidate, candidates)
        if (candidate->role == ROLE_WORKLOAD)
            plan_workload(scope, candidate);
    VEC_FOREACH (struct candidate *, candidate, candidates)
        if (candidate->role == ROLE_DEPENDENT &&
            plan_dependent(scope, candidates, candidate, now, err) < 0)
            return -1;
    find_workload_names(scope, candidates);
    VEC_FOREACH (struct candidate *, candidate, candidates)
        candidate->stage = stage_of(scope, candidates, candidate);
    return 0;
}

enum removal_stage removal_next_stage(const struct vec *candidates)
{
    enum removal_stage next = STAGE_KEEP;
    VEC_FOREACH (const struct candidate *, candidate, candidates)
        if (candidate->stage != STAGE_KEEP && (next == STAGE_KEEP || candidate->stage < next))
            next = candidate->stage;
    return next;
}
