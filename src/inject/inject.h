/* `baton inject`: adds the sidecar and its RBAC permissions to an operator's manifest. */
#ifndef BATON_INJECT_INJECT_H
#define BATON_INJECT_INJECT_H

#include "sidecar/sidecar.h"

/* The sidecar's default ports are below the ranges of NodePorts and of ephemeral ports. */
#define INJECT_LISTEN "127.0.0.1:28466"
#define INJECT_METRICS_PORT "28467"
/* The sidecar's emptyDir volumes. They hold nothing that a new pod needs. */
#define INJECT_STATE_VOLUME "baton-state"
#define INJECT_ACCESS_VOLUME "baton-access"

/* The flags of `baton inject`. Strings are borrowed, and NULL if the flag was not given. */
struct inject_options {
    struct sidecar_options sidecar;
    const char *image, *workload, *container, *suffix, *namespace;
    struct vec arguments; /* the sidecar's flags, except its identity, addresses and files */
    /* Set for a managed operator. Its RBAC permissions then serve every owner id, and the sidecar
     * is not told the workload's name, which the input does not have. */
    bool any_version;
};

/* Validates the flags as far as possible without the manifest. */
int inject_check(const struct inject_options *options, struct error *err);
/* Appends the manifest `text`, with the sidecar and its RBAC permissions added, to `out`. Pushes
 * warnings, which the caller frees, to `warnings`. `name` names the input in messages. */
int inject(const struct inject_options *options, struct span text, const char *name,
           struct buf *out, struct vec *warnings, struct error *err);

/* The rest finds the operator in a manifest, for `baton preview` too. Results are borrowed. */

/* `wanted` is the value of --workload or --container, or NULL. */
json_t *manifest_choose_workload(const json_t *objects, const char *wanted, struct error *err);
json_t *workload_choose_container(const json_t *workload, const char *wanted, struct error *err);
/* Returns the image's tag, which the caller frees, or NULL. */
char *image_tag(const char *image);
/* Adds to `names`, as "RESOURCE/NAME", each object that may be the container's configuration. They
 * need not exist. */
void config_candidates(json_t *pod, const json_t *container, const struct profile *profile,
                       struct vec *names);
/* Returns the name of the account that a pod spec runs as. */
const char *pod_service_account(const json_t *pod);
/* Checks that the pod spec's containers, volumes, variables and mounts are lists with names. */
int pod_check(const json_t *pod, struct error *err);
/* Returns true if anything within `root` refers to the ConfigMap or Secret `object`. If `new_name`
 * is given, those references are changed to that name. */
bool follow_references(json_t *root, const json_t *object, const char *new_name);
/* Returns true for a ConfigMap or Secret that holds no settings: certificates and logins, which
 * both versions must agree on, and empty objects, which a controller or the operator fills in. */
bool is_credential_or_placeholder(const json_t *object);
/* True for ConfigMaps, Secrets and kinds in the operator's own API groups. Other kinds are excluded
 * because a variable's value often equals the name of a Service or a ServiceAccount. */
bool can_hold_settings(const struct profile *profile, const char *resource);

#endif
