/* Identifies a kind of object, and builds the API paths of its objects. */
#ifndef BATON_KUBE_OBJECT_KIND_H
#define BATON_KUBE_OBJECT_KIND_H

#include "base/buf.h"

#define RBAC_GROUP "rbac.authorization.k8s.io"

struct kind {
    const char *group; /* The core group is "". */
    const char *version, *plural, *kind;
    bool namespaced;
};

extern const struct kind kind_lease, kind_crd, kind_event, kind_service, kind_operator_condition;
extern const struct kind kind_secret, kind_config_map, kind_replica_set, kind_revision;

/* The caller frees the strings that the next three functions return. */
/* An empty or NULL name gives the collection's path. An empty or NULL namespace gives the path for
 * all namespaces. */
char *kind_path(const struct kind *kind, const char *namespace, const char *name);
char *kind_name(const struct kind *kind);        /* For example: deployments.apps */
char *kind_api_version(const struct kind *kind); /* For example: apps/v1 */

/* True if the API server itself defines the group, and no CRD or aggregated API does. */
bool group_is_built_in(const char *group);
/* True if both are the same kind, at any versions. */
bool kind_same(const struct kind *a, const struct kind *b);
/* True if an ownerReference, given as JSON text, refers to this kind at any version. */
bool kind_is_referred_to(const struct kind *kind, struct span reference);

/* Adds an escaped parameter to a path, after "?" or "&". An empty value adds nothing. */
void buf_add_query(struct buf *path, const char *name, const char *value);

#endif
