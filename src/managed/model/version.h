/* A version of a managed operator: its container together with its configuration. Pure.
 *
 * A version's record is the JSON object {"id", "template", "objects", "rules"}: the pod template,
 * the configuration objects, and the service account's RBAC rules when a pod last started. It is
 * kept in a Secret, since the configuration may have Secrets. */
#ifndef BATON_MANAGED_MODEL_VERSION_H
#define BATON_MANAGED_MODEL_VERSION_H

#include "managed/model/spec.h"

/* On a pod: the container_digest() of the template that it was made from. */
#define CONTAINER_ANNOTATION "baton.dev/container"
/* On a pod and on a record: when the webhook last admitted a pod of that version. */
#define ADMITTED_ANNOTATION "baton.dev/admitted-at"
/* On a Deployment's pod: the REVISION_ANNOTATION that its ReplicaSet had at admission. A ReplicaSet
 * gets a new revision when its Deployment goes back to it. */
#define ADMITTED_REVISION_ANNOTATION "baton.dev/admitted-revision"
#define REVISION_ANNOTATION "deployment.kubernetes.io/revision"
/* On the Deployment that keeps an old version running, and on its pods. Its value is the owner id.
 */
#define KEPT_LABEL "baton.dev/kept"

/* A kept pod's readiness gate. It is False while the Services should lead to a newer version. */
#define NEWEST_CONDITION "baton.dev/newest-ready-version"

/* Returns the operator's container in a pod template (borrowed). */
json_t *template_container(const struct managed_spec *spec, json_t *template, struct error *err);
/* Returns a digest of what the container runs. The caller frees it. */
char *container_digest(const json_t *container);

/* Builds a record without "rules". `candidates` has the objects that config_candidates() named. */
json_t *version_record(const struct managed_spec *spec, json_t *template, const json_t *candidates,
                       struct error *err);
/* Returns the name of a version's Secret. The caller frees it. */
char *record_name(const struct managed_spec *spec, const char *id);
json_t *record_to_secret(const struct managed_spec *spec, const json_t *record, int64_t wall);
/* Returns NULL if the Secret holds no record. */
json_t *record_from_secret(const json_t *secret);
/* Fails if the record has an object that cannot be the operator's configuration. The controller
 * creates a record's objects with its own permissions, and others may write the Secret. */
int record_check(const struct managed_spec *spec, const struct discovery *discovery,
                 const json_t *record, struct error *err);

/* Returns the pod with the sidecar and the version's labels added. */
json_t *version_admit_pod(const struct managed_spec *spec, const json_t *record, const json_t *pod,
                          const char *image, int64_t wall, struct error *err);
/* Returns the manifest of a version as its user installed it, as an array. */
json_t *version_manifest(const struct managed_spec *spec, const json_t *record);
/* Returns the objects that keep a version running, as an array that ends with their Deployment. The
 * record's Secret owns the others. */
json_t *version_kept_objects(const struct managed_spec *spec, const struct discovery *discovery,
                             const json_t *secret, const char *image, struct error *err);
/* Runs `baton inject` on an array of objects, and returns the resulting array. */
json_t *managed_inject(const struct managed_spec *spec, const json_t *objects, const char *image,
                       const char *id, const char *suffix, struct error *err);

#endif
