/* The objects that run a preview in the cluster. Pure.
 *
 * The proxy runs as a Job, with the operator's service account. The operator runs in a pod of its
 * own, with no token, and a NetworkPolicy lets that pod reach only the proxy. The Job owns all but
 * the policy, and deletes itself when it ends, so nothing runs on if the command is killed. */
#ifndef BATON_PREVIEW_RUN_POD_OBJECTS_H
#define BATON_PREVIEW_RUN_POD_OBJECTS_H

#include "handoff/handoff.h"
#include "preview/run/run.h"

#define PREVIEW_PROXY_PORT 8443
/* Firewalls usually let the API server reach pods at the kubelet's port. */
#define PREVIEW_CONTROL_PORT 10250
#define PREVIEW_TOKEN_HEADER "Baton-Token"
#define PREVIEW_GUARD "baton-guard"
#define PREVIEW_CHECK "baton-isolation-check"

struct pod_plan {
    const struct preview *preview;
    const char *name;     /* of the Job; the other objects' names start with it */
    const json_t *job;    /* once it is created */
    const char *proxy_ip; /* once the proxy runs */
};

/* Fails if the operator's pod could get past the NetworkPolicy. */
int pod_plan_check(const struct pod_plan *plan, struct error *err);
/* Returns the labels of the operator's pod as JSON text, which the caller frees. */
char *operator_pod_labels(const struct pod_plan *plan);

json_t *proxy_job(const struct pod_plan *plan);
json_t *settings_secret(const struct pod_plan *plan, const json_t *settings);
/* `access` has the files of a service account folder, by name. */
json_t *access_secret(const struct pod_plan *plan, const json_t *access);
/* Appends to the array `copies` the ConfigMaps and Secrets that the pod needs created, and to
 * `notes` each way in which the pod differs from the manifest's. */
json_t *operator_pod(const struct pod_plan *plan, json_t *copies, struct vec *notes);
/* The policy has no owner, because the garbage collector could remove it before the pod has
 * stopped. */
json_t *network_policy(const struct pod_plan *plan);

#endif
