/* The input of a ManagedOperator's plan. Pure. */
#ifndef BATON_MANAGED_PLAN_VIEW_H
#define BATON_MANAGED_PLAN_VIEW_H

#include "managed/model/spec.h"
#include "managed/webhook/registration.h"

/* A resource that has an ownership key. */
struct keyed_resource {
    const struct kind *kind; /* at the version at which it is patched */
    struct ownership_keys keys;
};

/* Objects are whole, as JSON. An array is never NULL, and a single object is NULL if it is missing.
 */
struct managed_view {
    /* If this is false, the fields below may be incomplete, and `problem` may say why. */
    bool known;
    const char *problem;
    bool forbidden; /* the controller has no permissions in the namespace */

    const char *image;
    struct webhook_endpoint endpoint; /* its `ca_bundle` is NULL until the authority is stored */
    json_t *authority, *webhook_configuration;
    json_t *all_managed; /* every ManagedOperator */
    bool webhook_known;

    json_t *workload, *rollout;
    json_t *pods;         /* those of the workload and of the kept versions */
    json_t *replica_sets; /* the workload's, with only their metadata */
    json_t *records;      /* Secrets; see version.h */
    json_t *kept_deployments, *kept_replica_sets, *leases;
    const struct operator_view *operator_view;
    const struct discovery *discovery;

    /* These are watched only while the plan asks for them. */
    bool resources_known;
    bool awaits_schema;            /* a kind's storage version is not known yet */
    const char *resources_problem; /* why a kind or its CRD cannot be read, or "" */
    struct vec watched_kinds;      /* strings, as kind_name() makes them */
    struct vec resources;          /* of struct cached, whose data is a struct keyed_resource */

    /* The version of the last preview, and its result, which is NULL while it runs. */
    const char *previewed;
    const json_t *preview;
    /* The current RBAC rules of the old version's service account, or NULL. */
    const json_t *rules;
};

/* What a plan asks for besides writes. The results appear in a later view. */
struct managed_jobs {
    bool watch_resources, forget_preview;
    json_t *preview_record; /* the version to preview, or NULL */
    json_t *rules_template; /* a pod template whose service account's rules to read, or NULL */
};

#endif
