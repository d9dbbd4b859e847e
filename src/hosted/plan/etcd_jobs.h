/* Builds the Jobs and claims for snapshots and restores of a plane's etcd. The Jobs run etcdctl and
 * etcdutl from etcd's own image, as etcd's user. That image has no shell, so each command is a
 * container, and Baton's image moves and removes files. This code is pure. */
#ifndef BATON_HOSTED_PLAN_ETCD_JOBS_H
#define BATON_HOSTED_PLAN_ETCD_JOBS_H

#include "hosted/release/etcd.h"

/* The four functions for Jobs return a Job's spec. `snapshot` is a snapshot's name. */

/* Removes every file but those of `kept`, which is status.snapshots. Then saves and verifies a
 * snapshot. */
json_t *etcd_job_save(const struct etcd *etcd, const char *snapshot, const json_t *kept,
                      const char *baton_image);
/* Restores the snapshot into a scratch folder, which checks its hash and that etcd can read it. The
 * pod also mounts the member's claim, which shows that one node can have both volumes. */
json_t *etcd_job_verify(const struct etcd *etcd, int64_t ordinal, const char *snapshot,
                        bool has_claim);
/* Restores the snapshot on one member's volume, beside the member's data, and checks that Baton may
 * move both. */
json_t *etcd_job_stage(const struct etcd *etcd, int64_t ordinal, const char *snapshot,
                       int64_t restores_since, const char *baton_image);
/* Puts what etcd_job_stage() has made in the place of the member's data. A member beyond
 * etcd's replicas only has its data moved aside. */
json_t *etcd_job_replace(const struct etcd *etcd, int64_t ordinal, const char *baton_image);

/* Returns a claim of that name, with the size and class of etcd's own. With `shared_class`, it is a
 * ReadWriteMany claim of that class. */
json_t *etcd_claim_like_data(const struct etcd *etcd, const char *name, const char *shared_class);

#endif
