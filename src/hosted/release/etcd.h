/* Finds a release's etcd, and reads from its manifest what a snapshot and a restore need. This code
 * is pure. */
#ifndef BATON_HOSTED_RELEASE_ETCD_H
#define BATON_HOSTED_RELEASE_ETCD_H

#include "hosted/release/release.h"

#define ETCD_MAX_MEMBERS 9

struct etcd {
    json_t *stateful_set; /* NULL if the release runs no etcd; the other fields borrow from it */
    const char *name;
    json_t *pod, *container;
    json_t *mount, *claim_template; /* of the volume that has the data */
    const char *data_dir;
    int64_t first, replicas; /* the members' ordinals */
};

/* Fails if the release runs etcd in a way that Baton cannot restore. Call etcd_free() in both
 * cases. */
int etcd_find(const struct release *release, struct etcd *ret, struct error *err);
void etcd_free(struct etcd *etcd);
/* Returns the value of one of etcd's flags, such as "--name", or NULL. */
const char *etcd_flag(const struct etcd *etcd, const char *flag);
/* Returns the name of a member's volume claim, which the caller frees. */
char *etcd_claim(const struct etcd *etcd, int64_t ordinal);

#endif
