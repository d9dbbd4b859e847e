/* The state of one call to plan_managed(), and the functions that its files share. Pure.
 *
 *   plan.c       the phases and the status
 *   pods.c       which pods are restarted, and which the Services lead to
 *   versions.c   keeping old versions running, and removing them
 *   upgrade.c    the rollout, its preview and its approval
 *   removal.c    what deleting a ManagedOperator does
 *   pass.c       helpers
 */
#ifndef BATON_MANAGED_PLAN_PASS_H
#define BATON_MANAGED_PLAN_PASS_H

#include "managed/model/version.h"
#include "managed/plan/plan.h"

struct managed_pass {
    const struct pass *input;
    const struct managed_spec *spec;
    const struct managed_view *view;
    struct plan *plan;
    struct managed_jobs *jobs;
    json_t *status;
    const char *current; /* the default owner, or NULL */
    const char *target;  /* the version of the workload's newest pod, or NULL */
    struct vec needed;   /* the ids that must keep running; strings */
    char *still_owning;  /* another version that is kept for its resources, or NULL */

    const char *phase, *reason;
    char *message;
    bool progressing;
    const char *degraded_reason; /* NULL unless the condition is True */
    char *degraded_message;
};

/* pass.c */

void managed_report(struct managed_pass *pass, const char *phase, const char *reason,
                    const char *template, ...) PRINTF(4, 5);
/* Keeps only the first report. */
void managed_degrade(struct managed_pass *pass, const char *reason, const char *template, ...)
    PRINTF(3, 4);
void report_kept(struct managed_pass *pass, const char *id);
/* Returns the first object of the array whose label has that value, or NULL. */
json_t *find_labelled(const json_t *objects, const char *key, const char *value);
/* These name the step after the verb and the object. They take over `patch` and `condition`. */
void plan_apply(struct managed_pass *pass, const struct kind *kind, const json_t *object);
void plan_merge(struct managed_pass *pass, const char *verb, const struct kind *kind,
                const json_t *object, json_t *patch);
void plan_pod_condition(struct managed_pass *pass, const json_t *pod, json_t *condition);
/* With `orphan`, the garbage collector leaves what the object owns. */
void plan_removal(struct managed_pass *pass, const struct kind *kind, const json_t *object,
                  bool orphan);

/* pods.c */

/* Returns the version of the newest pod of the workload's current template, or NULL. */
const char *find_target(const struct managed_pass *pass);
/* True if a pod of the workload has that version, and its containers run. */
bool workload_runs_version(const struct managed_pass *pass, const char *id);
/* Returns why a workload's pod does not start, or NULL. `pod` may be NULL. */
const char *start_problem(struct managed_pass *pass, const json_t *workload, const json_t *pod);
/* Deletes the workload's pods that have the sidecar, or those that lack it. Returns how many such
 * pods there are. A pod that lacks it is deleted only after TRIAL_STEP has succeeded. */
#define TRIAL_STEP "try a pod with the sidecar"
size_t replace_pods(struct managed_pass *pass, bool with_sidecar);
/* Deletes the pods that a revert of the workload has left in place, although they are not the
 * version that it reverts to. */
void plan_unreverted_pods(struct managed_pass *pass);
void plan_superseded_pods(struct managed_pass *pass);
void plan_readiness_gates(struct managed_pass *pass);

/* versions.c */

/* Starts the version from its record, unless its Deployment runs already. */
void keep_running(struct managed_pass *pass, const char *id);
/* Keeps each needed version running, and removes the others once they own nothing. Returns how many
 * versions are left besides the target. */
size_t plan_versions(struct managed_pass *pass);

/* upgrade.c */

/* Plans the way from the current version to the target, and fills in `needed`. Returns true if the
 * next step is start_rollout(). */
bool plan_upgrade(struct managed_pass *pass);
/* A rollout starts paused, and is resumed once its preview is approved. */
void start_rollout(struct managed_pass *pass);
/* Reports a failed rollout and lost permissions. Call it last, so that a version that is down or a
 * refused write is the reason for Degraded. */
void report_upgrade_problems(struct managed_pass *pass);
/* True if the ManagedOperator has a rollout with something left to do. */
bool has_open_rollout(const struct managed_pass *pass);

/* removal.c */

/* Removes the ownership keys, and then moves on to the phase in which pods get no sidecar. */
void plan_key_removal(struct managed_pass *pass);
/* Plans that last phase. Returns true once nothing of Baton's is left. */
bool plan_release(struct managed_pass *pass);

#endif
