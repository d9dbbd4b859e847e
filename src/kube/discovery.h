/* Which kinds the API server serves, and where. */
#ifndef BATON_KUBE_DISCOVERY_H
#define BATON_KUBE_DISCOVERY_H

#include "kube/client.h"
#include "kube/kind.h"

struct discovery;
struct discovery_wait;

/* Empty until it is loaded. */
struct discovery *discovery_new(struct kube *kube);
void discovery_free(struct discovery *discovery); /* accepts NULL */

/* Reads discovery afresh: `done` runs after a load that began after this call, with NULL or the
 * reason why it failed. Callers share loads, which start at least a second apart. One group that
 * cannot be read does not fail the rest. */
struct discovery_wait *discovery_refresh(struct discovery *discovery,
                                         void (*done)(const struct error *failure, void *arg),
                                         void *arg);
void discovery_cancel(struct discovery_wait *wait); /* accepts NULL; not after `done` */
/* The same, running the loop until it is done. */
int discovery_load(struct discovery *discovery, struct error *err);

/* The kinds that these return stay valid until discovery_free(), across refreshes, and the same
 * group, version and plural always give the same pointer. */

/* Any of kubectl's spellings: deploy, Deployment, deployments.apps, deployments.v1.apps. */
const struct kind *discovery_resolve(const struct discovery *discovery, const char *spelling,
                                     struct error *err);
/* Adds one version of each kind that the garbage collector looks after, and so can be a child. */
void discovery_collectable(const struct discovery *discovery, struct vec *kinds);
/* The apiVersions that the last load could not read. */
const struct vec *discovery_unreadable(const struct discovery *discovery);
/* For an ownerReference. Falls back to the group's other versions; NULL if there is none. */
const struct kind *discovery_by_kind(const struct discovery *discovery, const char *api_version,
                                     const char *kind);

#endif
