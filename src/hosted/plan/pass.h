/* The state of one call of plan_hosted(), and the functions that its files share. Each file calls
 * only files that are listed after it. "Plane" is short for a hosted control plane.
 *
 *   plan.c           runs the steps of a pass in order
 *   status.c         writes the HostedCluster's phase, versions and conditions
 *   restore.c        restores etcd from a snapshot
 *   admit.c          decides whether the spec's release may begin
 *   snapshots.c      takes snapshots of etcd
 *   own_jobs.c       runs the Jobs of snapshots and restores
 *   plane.c          maintains the HostedControlPlane object
 *   levels.c         applies, repairs and prunes a release's components
 *   volumes.c        protects the plane's data, and expands its volumes
 *   prerequisites.c  maintains the namespace and the Secrets, and deletes a plane
 *   pass.c           helpers for all of these
 */
#ifndef BATON_HOSTED_PLAN_PASS_H
#define BATON_HOSTED_PLAN_PASS_H

#include "hosted/plan/plan.h"
#include "hosted/release/etcd.h"

struct hosted_pass {
    const struct pass *input;
    const struct hosted_view *view;
    struct hosted_jobs *jobs;
    struct plan *plan;
    json_t *status;
    const char *name, *uid, *image; /* the HostedCluster's name, UID and spec.release.image */
    char *namespace;                /* the plane's namespace */
    bool paused;

    /* The pass's findings, from which status.c makes the conditions. See note_first(). */
    struct refusal refused; /* why the spec's release cannot begin */
    struct refusal stopped; /* why Baton must not change the plane */
    struct refusal problem; /* what is wrong with the plane */
    struct refusal wait;    /* what the rollout is waiting for */
    struct refusal
        etcd_wait;      /* what a snapshot or a restore is waiting for, or why it has failed */
    char *own_job;      /* the name of the Job that it needs, or NULL */
    struct buf missing; /* why the cluster is not Available */
};

/* pass.c */

/* Stores a reason and a message in `slot`, unless the slot already holds an earlier finding. */
void note_first(struct refusal *slot, const char *reason, const char *template, ...) PRINTF(3, 4);
/* If `step` failed when it was last tried, notes that failure in pass->problem. */
void note_step_failure(struct hosted_pass *pass, const struct step *step);
/* Returns KIND/NAME, such as "Deployment/etcd". The caller frees it. */
char *component_title(enum component_kind kind, const char *name);
/* True while the pull of the running release has not ended. */
bool awaits_running_release(const struct hosted_pass *pass);
/* True if a restore has begun to replace etcd's data, and none has finished since. */
bool data_is_partly_restored(const struct hosted_pass *pass);
/* Returns the version of the last release that began in the plane's namespace, or NULL. */
const char *namespace_version(const struct hosted_pass *pass);

/* prerequisites.c */

/* Returns false and sets pass->stopped if spec.network is invalid, or is not the plane's. */
bool network_is_usable(struct hosted_pass *pass);
/* True if the plane's namespace was made for an earlier HostedCluster of the same name, and does
 * not have this HostedCluster's UID in its label yet. */
bool namespace_is_inherited(const struct hosted_pass *pass);
/* Returns true if the plane's namespace is as it should be, and otherwise plans the write. */
bool ensure_namespace(struct hosted_pass *pass);
/* Returns true if the plane's Secrets are as they should be, and otherwise plans the next write. */
bool ensure_secrets(struct hosted_pass *pass);
/* Keeps the admin kubeconfig in a Secret in the HostedCluster's own namespace. */
void publish_kubeconfig(struct hosted_pass *pass);
/* Plans the deletions for a deleted HostedCluster. Returns true once nothing is left to delete. */
bool delete_plane_objects(struct hosted_pass *pass);

/* volumes.c */

/* Returns false and sets pass->stopped if a claim in status.volumes has been deleted or replaced.
 * Otherwise updates status.volumes and returns true. */
bool volumes_are_intact(struct hosted_pass *pass);
/* True if the spec's release mounts every claim that holds the plane's data. A result of false sets
 * pass->refused, unless the answer is not known yet. */
bool volumes_stay_in_use(struct hosted_pass *pass);
/* True if dry runs show that every claim can be expanded to the size in the spec's release. A
 * result of false sets pass->refused, unless the answer is not known yet. */
bool volumes_may_grow(struct hosted_pass *pass);
/* Plans the expansion of claims. Returns true if none is smaller than the running release asks. */
bool volumes_grow(struct hosted_pass *pass);

/* levels.c */

/* Plans the writes for the running release's components. Returns true if every component matches
 * the release and is ready, and nothing is left to prune. */
bool levels_reconcile(struct hosted_pass *pass, bool rolled_out_before);
/* Builds the path and body of a server-side apply of `target` under `name`. The caller frees both.
 * `version` is the resourceVersion precondition, or 0 for none. */
void target_request(const struct hosted_pass *pass, const struct target_state *target,
                    const char *name, int64_t version, char **ret_path, char **ret_body);

/* plane.c */

/* Creates the HostedControlPlane or sets its spec.releaseImage, unless that is `pinned` already. */
void plane_assign(struct hosted_pass *pass, const char *pinned);
/* Assigns the image `pinned` to the HostedControlPlane, and rolls it out. Returns true if both the
 * HostedControlPlane's stored status and the components show that the rollout is complete. */
bool plane_reconcile(struct hosted_pass *pass, const char *pinned, bool prerequisites_ready);

/* own_jobs.c. A result of false sets pass->etcd_wait. */

/* Returns true if the claim exists, and otherwise creates it like one of etcd's. */
bool ensure_claim(struct hosted_pass *pass, const struct etcd *etcd, const char *name);
/* Creates the Job unless it exists, and returns true once it has succeeded. Takes over `spec`. */
bool own_job_is_complete(struct hosted_pass *pass, const char *suffix, json_t *spec);
void delete_unwanted_own_jobs(struct hosted_pass *pass);

/* snapshots.c */

/* Takes status.snapshots from the plane's namespace, if the status is new or is another's. */
void snapshots_adopt(struct hosted_pass *pass);
/* Returns the value of LOSS_ANNOTATION that lets the spec's release begin without a snapshot, or
 * NULL. The caller frees it. */
char *snapshot_loss(const struct hosted_pass *pass);
/* True if the spec's release needs no snapshot, or if its snapshot has just been verified. */
bool snapshot_allows_release(struct hosted_pass *pass);
/* Takes the snapshot that status.snapshotRequest asks for. */
void snapshots_reconcile(struct hosted_pass *pass);

/* admit.c */

/* True if --release-repository allows the image. Otherwise `refusal` gets the cause. */
bool image_is_allowed(const struct hosted_pass *pass, const char *image, struct refusal *refusal);
/* True if the spec names a new release that has passed every check and may start in this pass. */
bool release_may_begin(struct hosted_pass *pass);

/* restore.c */

/* True if a restore has deleted the workloads, or is deleting them. */
bool restore_has_stopped_plane(const struct hosted_pass *pass);
/* Takes the next step of status.restore. Returns true once the data has been replaced. */
bool restore_reconcile(struct hosted_pass *pass);

/* status.c */

/* Sets status.targetVersion and status.observedVersion. */
void report_versions(const struct hosted_pass *pass);
void report_available(struct hosted_pass *pass);
void report_degraded(const struct hosted_pass *pass);
/* Sets the phase, the Progressing condition and the deadline. */
void report_progress(struct hosted_pass *pass);
void report_watch_failure(struct hosted_pass *pass);
void report_deletion(struct hosted_pass *pass);

#endif
