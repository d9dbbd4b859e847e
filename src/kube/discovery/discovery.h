/* Finds out which kinds the API server serves, and at which versions. */
#ifndef BATON_KUBE_DISCOVERY_DISCOVERY_H
#define BATON_KUBE_DISCOVERY_DISCOVERY_H

#include "kube/client/client.h"
#include "kube/object/kind.h"

struct discovery;
struct discovery_wait;

/* A new discovery knows no kinds until discovery_refresh() or discovery_load() has finished. */
struct discovery *discovery_new(struct kube *kube);
void discovery_free(struct discovery *discovery); /* accepts NULL */

/* Loads discovery again. `done` runs after a load that began after this call, and receives NULL or
 * the reason why the load failed. Callers share loads, which start at least a second apart. One
 * unreadable group does not fail the load. */
struct discovery_wait *discovery_refresh(struct discovery *discovery,
                                         void (*done)(const struct error *failure, void *arg),
                                         void *arg);
/* Cancels a wait whose `done` has not run yet. Accepts NULL. */
void discovery_cancel(struct discovery_wait *wait);
/* Like discovery_refresh(), but runs the loop until the load has ended. */
int discovery_load(struct discovery *discovery, struct error *err);

/* The kinds that the functions below return stay valid across refreshes, until discovery_free().
 * The same group, version and plural always give the same pointer. */

/* Finds a kind by any name that kubectl accepts: deploy, Deployment, deployments.apps or
 * deployments.v1.apps. */
const struct kind *discovery_resolve(const struct discovery *discovery, const char *typed_name,
                                     struct error *err);
/* Adds one version of each kind that the garbage collector manages. Only objects of those kinds can
 * be children. */
void discovery_collectable(const struct discovery *discovery, struct vec *kinds);
/* Returns the apiVersions that the last load could not read. */
const struct vec *discovery_unreadable(const struct discovery *discovery);
/* Returns the same kind at the next served version, wrapping around after the last. Returns NULL if
 * the kind is not served. */
const struct kind *discovery_next_version(const struct discovery *discovery,
                                          const struct kind *kind);
/* Returns the same kind at `version`, or NULL if that is NULL or is not served. */
const struct kind *discovery_at_version(const struct discovery *discovery, const struct kind *kind,
                                        const char *version);
/* Finds the kind that an ownerReference names, and falls back to the group's other versions.
 * Returns NULL if no version has the kind. */
const struct kind *discovery_by_kind(const struct discovery *discovery, const char *api_version,
                                     const char *kind);

#endif
