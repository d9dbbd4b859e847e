/* A ManagedOperator's spec, and the names and labels that derive from it. Pure. */
#ifndef BATON_MANAGED_MODEL_SPEC_H
#define BATON_MANAGED_MODEL_SPEC_H

#include "handoff/handoff.h"
#include "inject/inject.h"
#include "kube/object/health.h"

/* On the objects of `baton manage`, some of which are cluster-scoped. */
#define MANAGED_NAMESPACE_LABEL "baton.dev/managed-namespace"
#define VERSION_LABEL "baton.dev/version" /* its value is an owner id */
/* On a rollout: the NAMESPACE/NAME of its ManagedOperator, and what the preview has found. */
#define MANAGED_BY_ANNOTATION "baton.dev/managed-by"
#define PREVIEW_ANNOTATION "baton.dev/preview-result"
#define MANAGED_FINALIZER "baton.dev/managed-operator"
/* The last phase of a deleted ManagedOperator, in which new pods get no sidecar. */
#define PHASE_RELEASED "Released"

extern const struct kind kind_managed_operator;

/* The struct borrows from the object. */
struct managed_spec {
    const json_t *object;
    const char *namespace, *name;
    const char *workload_name, *container; /* `container` may be NULL */
    const struct kind *workload_kind;
    struct profile profile;
    struct keys keys;
    struct inject_options inject; /* without an image, an owner id or a suffix */
    char *profile_text, *rollout_name;
    struct vec *warnings; /* if set, gets the warnings of each injection */
};

/* Free the spec even after a failure. The names are set in any case. */
int managed_spec_read(struct managed_spec *spec, const json_t *object, struct error *err);
void managed_spec_free(struct managed_spec *spec);
/* Returns the name of the ManagedOperator's rollout. The caller frees it. */
char *managed_rollout_name(const char *namespace, const char *name);
/* Returns the name of one of the objects of `baton manage`. The caller frees it. */
char *managed_access_name(const struct managed_spec *spec, const char *purpose);
/* Returns the paused OperatorRollout that an upgrade starts. */
json_t *managed_rollout(const struct managed_spec *spec, const struct discovery *discovery,
                        const char *from, const char *to);
#define CONTROLLER_ACCESS "controller"
bool managed_is_released(const json_t *object);
/* True if one of the ownerReferences, a JSON array, names the user's workload. */
bool managed_workload_owns(const struct managed_spec *spec, struct span owners);
/* True if the pod belongs to the user's workload. The webhook's match condition says the same. */
bool managed_is_workload_pod(const struct managed_spec *spec, const struct meta *pod);

#endif
