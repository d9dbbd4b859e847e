/* Chooses the namespace of a HostedCluster's plane. A HostedCluster that is recreated or restored
 * from a backup has a new UID, and must still find the namespace that has its data. This code is
 * pure. */
#ifndef BATON_HOSTED_PLAN_PLACEMENT_H
#define BATON_HOSTED_PLAN_PLACEMENT_H

#include "base/map.h"
#include "hosted/release/release.h"
#include "kube/object/meta.h"

struct placement {
    char namespace[NAME_SIZE];
    struct refusal obstacle; /* why no namespace can be used yet */
    /* Set if the HostedCluster has a plane, and a second namespace also names it as the owner. */
    struct refusal ambiguity;
};

/* `namespaces` has the planes' namespaces, and `clusters` has all HostedClusters. Both are maps of
 * struct cached, with JSON text as the data. */
void placement_choose(const json_t *cluster, const struct map *namespaces,
                      const struct map *clusters, struct placement *ret);

#endif
