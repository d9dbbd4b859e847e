/* A kind of object, and the paths of its objects. */
#ifndef BATON_KUBE_KIND_H
#define BATON_KUBE_KIND_H

#include "base/buf.h"

struct kind {
    const char *group; /* "" for the core group */
    const char *version, *plural, *kind;
    bool namespaced;
};

extern const struct kind kind_lease, kind_crd, kind_event, kind_service;

/* Each returns a string to be freed. */
/* With no name, the collection; with no namespace, that of all namespaces. NULL is "". */
char *kind_path(const struct kind *kind, const char *namespace, const char *name);
char *kind_name(const struct kind *kind);        /* deployments.apps */
char *kind_api_version(const struct kind *kind); /* apps/v1 */

/* Whether they are one kind, in whatever versions. */
bool kind_same(const struct kind *a, const struct kind *b);
/* Whether an ownerReference, as JSON text, is to this kind in any version. */
bool kind_is_referred_to(const struct kind *kind, struct span reference);

/* Adds an escaped parameter to a path, after "?" or "&". An empty value adds nothing. */
void buf_add_query(struct buf *path, const char *name, const char *value);

#endif
