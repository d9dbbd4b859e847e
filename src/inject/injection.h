/* What the files of `baton inject` share. */
#ifndef BATON_INJECT_INJECTION_H
#define BATON_INJECT_INJECTION_H

#include "inject/inject.h"
#include "yaml/yaml.h"

/* This label is on the Roles, bindings and configuration copies that inject adds. Its value is the
 * workload's name. */
#define INJECTED_FOR_LABEL "baton.dev/injected-for"
/* This folder holds the sidecar's credentials and delivery records, which survive a restart of its
 * container. */
#define STATE_PATH "/var/run/baton/state"
/* The sidecar writes this folder, and the operator's container mounts it as its service account. */
#define ACCESS_PATH "/var/run/baton/access"

/* A stream of YAML documents that is being edited. A zeroed struct is empty. */
struct manifest {
    struct yaml_stream stream;
    json_t *edited;  /* a copy of each document; null if it is removed */
    json_t *objects; /* the objects in `edited`, with Lists flattened */
    json_t *added;
};

/* manifest.c */

/* Parses a manifest. Free it even after a failure. */
int manifest_read(struct manifest *manifest, struct span text, const char *name, struct error *err);
void manifest_free(struct manifest *manifest);
/* Returns the line at which the document that contains `object` starts. */
size_t manifest_line(const struct manifest *manifest, const json_t *object);
void manifest_remove(struct manifest *manifest, const json_t *object);
/* Appends the edited manifest to `out`. Documents that have not changed keep their text. */
void manifest_write(const struct manifest *manifest, struct buf *out);
/* Returns the object of a core kind with this name, in this namespace or with none set. Returns
 * NULL if there is no such object. */
json_t *manifest_find(const struct manifest *manifest, const char *kind, const char *namespace,
                      const char *name);
/* True if the object has this API group and kind. The core group is "". */
bool object_is(const json_t *object, const char *group, const char *kind);
const char *object_name(const json_t *object);
/* Returns the object's namespace, or `fallback` if it has none. */
const char *object_namespace(const json_t *object, const char *fallback);
/* True if a ConfigMap or Secret has this key. */
bool object_has_key(const json_t *object, const char *key);
/* Returns the entry of a list whose "name" is `name`, or NULL. */
json_t *entry_named(const json_t *list, const char *name);
/* Sets a key in the parent's labels or annotations. A NULL value removes the key, and also the map
 * if that leaves it empty. */
void set_in_map(json_t *parent, const char *map, const char *key, const char *value);

/* kinds.c */

/* Resolves a kind from the manifest's CRDs. This is the callback of a struct kind_resolver whose
 * `arg` is the manifest. */
int manifest_resolve_kind(const char *spelling, struct resolved_kind *ret, void *manifest,
                          struct error *err);
/* Returns the kind_name() of the object's kind, which the caller frees. The plural is a guess
 * unless the manifest has the CRD. */
char *manifest_resource_of(const struct manifest *manifest, const json_t *object);
/* Returns the API group in a kind_name(). */
const char *resource_group(const char *resource);

/* The state of one injection, with every default filled in. All pointers are borrowed. */
struct injection {
    const struct inject_options *options;
    struct manifest *manifest;
    json_t *workload, *pod, *container; /* `pod` is the template's spec */
    const char *namespace, *operator_name, *owner_id;
    const char *former_name; /* the workload's name in the input */
    const struct profile *profile;
    /* The configuration copies that the operator reads through the API, as objects with "resource",
     * "name" and "copy". */
    json_t *api_copies;
    struct vec *warnings;
};

/* arguments.c */

/* Returns the sidecar container's args. */
json_t *sidecar_arguments(const struct injection *injection, const char *listen,
                          const char *metrics);

/* config.c */

/* Undoes the copies of an earlier run. With a suffix, it then renames the configuration objects
 * and the pod's references to them, and fills `api_copies`. */
int config_inject(const struct injection *injection, const char *suffix, struct error *err);

/* network.c */

/* True if the manifest shows that the operator's container gets this variable, and not empty. */
bool operator_has_variable(const struct injection *injection, const char *name);
/* Copies the operator's proxy settings and `envFrom` to the sidecar, and keeps the operator's API
 * requests from bypassing the sidecar. Call this before the sidecar is added to the pod. */
void network_inject(const struct injection *injection, json_t *sidecar, int probe_port);
/* Undoes the pod-wide changes of network_inject(). `sidecar` is the container from the earlier
 * run. */
void network_undo(const struct injection *injection, const json_t *sidecar);

/* pod.c */

/* Returns the container that an earlier run put behind the sidecar, or NULL. */
json_t *pod_injected_container(const json_t *pod);
int pod_inject(const struct injection *injection, struct error *err);
/* Returns the port at the end of an address, or -1 if it is missing, invalid or 0. */
int address_port(const char *address);

/* rbac.c */

/* Returns one of the profile's election Leases as [NAMESPACE/]NAME, which the caller frees. Unless
 * a flag gives the namespace, it comes from a Role in the manifest that names the Lease. */
char *election_lease_located(const struct injection *injection, const char *lease);
/* Adds the sidecar's Roles and bindings, in place of those of an earlier run. */
void rbac_inject(const struct injection *injection);

#endif
