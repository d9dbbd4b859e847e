/* One pass over one HostedCluster, as the planning files share it:
 *
 *   plan.c        the order of things, and the status
 *   admit.c       whether the spec's release may begin
 *   ground.c      the namespace and the Secrets, and taking everything down
 *   plane.c       the HostedControlPlane
 *   levels.c      applying, repairing and pruning a release's components */
#ifndef BATON_HOSTED_SURVEY_H
#define BATON_HOSTED_SURVEY_H

#include "hosted/plan.h"

struct survey {
    const struct pass *pass;
    const struct hosted_view *view;
    struct hosted_jobs *jobs;
    struct plan *plan;
    json_t *status;
    const char *name, *uid, *image;
    char *namespace;
    bool paused;

    /* What was found. Each keeps the first that it is told. */
    struct refusal refused; /* why the spec's release cannot begin */
    struct refusal trouble; /* what is wrong with the plane */
    struct refusal wait;    /* what the rollout waits for */
    struct buf missing;     /* what keeps the cluster from being available */
};

void survey_note(struct refusal *slot, const char *reason, const char *template, ...) PRINTF(3, 4);
/* Notes the failure of a step that has just been planned, if it had one. */
void survey_step(struct survey *survey, const struct step *step);
/* "Deployment/etcd", to be freed. */
char *component_title(enum component_kind kind, const char *name);

/* False, with the cause in *refusal, unless the controller may use this image. */
bool image_is_allowed(const struct survey *survey, const char *image, struct refusal *refusal);
/* Whether the spec names a new release, which has been checked and whose turn has come. */
bool release_may_begin(struct survey *survey);

/* Each plans what is lacking, and says whether it is all in place. */
bool ground_namespace(struct survey *survey);
bool ground_secrets(struct survey *survey);
void ground_publish(struct survey *survey);
/* True once nothing is left to take down. */
bool ground_clear(struct survey *survey);

/* Gives the HostedControlPlane this image, unless it has that. */
void plane_assign(struct survey *survey, const char *pinned);
/* The same, and rolls it out. True if the stored status says that this is done, and it still is. */
bool plane_follow(struct survey *survey, const char *pinned, bool ground_ready);

/* True if every component is as the release says and ready, and nothing is left to prune. */
bool levels_follow(struct survey *survey, bool rolled_out_before);
/* An apply of the target under this name. Without `version` it is unconditional. */
void target_request(const struct survey *survey, const struct target_state *target,
                    const char *name, int64_t version, char **ret_path, char **ret_body);

#endif
