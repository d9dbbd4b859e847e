/* Which objects belong to the versions that are being removed, and in which order they go. Pure. */
#ifndef BATON_HANDOFF_REMOVAL_PLAN_H
#define BATON_HANDOFF_REMOVAL_PLAN_H

#include "handoff/operator.h"

/* On the RBAC objects and configuration copies of a workload; the value is the workload's name. */
#define WORKLOAD_LABEL "baton.dev/injected-for"

enum object_role {
    ROLE_WORKLOAD,
    ROLE_DEPENDENT, /* a ReplicaSet, ControllerRevision or pod */
    ROLE_COPY,
    ROLE_RBAC,
    ROLE_ELECTION,
    ROLE_LEASE, /* a Lease with the operator's label */
};

/* Each stage begins once the objects of the previous stage are gone. An object that identifies
 * others is deleted after them, so that a second run finds all that an interrupted run has left. */
enum removal_stage {
    STAGE_KEEP,
    STAGE_LABEL,   /* an election Lease that only the workload's arguments name gets a label */
    STAGE_HISTORY, /* earlier revisions, which only their ownerReference ties to the workload */
    STAGE_WORKLOAD,
    STAGE_PODS, /* with their ReplicaSet or ControllerRevision */
    STAGE_COPIES,
    STAGE_RBAC,
    STAGE_LEASES,
};

/* An object that the removal may have to delete. A string is NULL if the object has no such
 * value. */
struct candidate {
    enum object_role role;
    const struct kind *kind;
    char *namespace, *name, *uid, *controller_uid, *workload_label;
    int64_t version;
    bool terminating, has_sidecar, has_pods, managed;
    char *operator_name, *owner_id; /* from its sidecar's arguments, or a Lease's label */
    struct vec election_leases;     /* "NAMESPACE/NAME", from those arguments */
    struct vec copied_kinds;
    enum removal_stage stage;
};

struct candidate *candidate_new(enum object_role role, const struct kind *kind, struct span object);
void candidates_free(struct vec *candidates);

/* What is being removed. The caller sets the first two fields and zeroes the rest. The other fields
 * accumulate from one plan to the next, because they cannot be read from the cluster once the
 * workload is gone. */
struct removal_scope {
    const struct operator_view *view;
    const char *owner_id; /* NULL means every version */
    struct vec workload_names, uids, copied_kinds;
};

void removal_scope_free(struct removal_scope *scope);
bool removal_covers(const struct removal_scope *scope, const char *id);
/* Sets the stage of each candidate. Fails if a workload also runs a version that must stay. */
int removal_plan(struct removal_scope *scope, const struct vec *candidates, int64_t now,
                 struct error *err);
/* True if the election Leases in the candidate's arguments are deleted with it. Call it after
 * removal_plan(). */
bool removal_takes_elections(const struct removal_scope *scope, const struct candidate *candidate);
/* Returns the earliest stage that has a candidate, or STAGE_KEEP. */
enum removal_stage removal_next_stage(const struct vec *candidates);

#endif
