/* What the plan for a HostedCluster is made from, and the jobs that it can ask for. Plain data. */
#ifndef BATON_HOSTED_VIEW_H
#define BATON_HOSTED_VIEW_H

#include "base/map.h"
#include "hosted/kinds.h"
#include "hosted/release.h"
#include "kube/health.h"
#include "kube/meta.h"

struct stamp {
    char text[17];
};

struct stamp stamp_of(uint64_t hash);

/* A component as it is in the cluster. */
struct plane_member {
    char name[NAME_SIZE], uid[UID_SIZE];
    enum component_kind kind;
    int64_t version;
    struct stamp applied, content;
    bool terminating, serving, failed;
    struct health_report health;
};

void plane_member_read(enum component_kind kind, struct span object, struct plane_member *ret);
/* Changes with everything in an object that a manifest can set. */
struct stamp content_stamp(struct span object);

/* A component as it should be. */
struct target_state {
    const struct component *component;
    struct stamp stamp;
    char *body;
};

/* The latest answer from the registry. With neither member set, there is none yet. */
struct pulled {
    const struct release *release;
    const struct refusal *refusal;
    const struct vec *targets; /* of struct target_state, in the release's order */
};

/* The data of the three Secrets as it should be. It is as it was wherever that is still good. */
struct secrets {
    json_t *pki, *kubeconfigs, *published; /* NULL if they cannot be made */
    struct stamp stamp;
    int64_t due; /* by the wall clock: when to make them again */
    struct refusal trouble;
};

/* A server dry run. */
struct trial {
    char *key, *path, *body;
    const char *method, *type;
};

struct verdict {
    enum { TRIAL_PASSED, TRIAL_REFUSED, TRIAL_UNSAFE, TRIAL_UNANSWERED } outcome;
    struct stamp content;
    char *message;
};

struct hosted_view {
    bool listed;
    const char *problem;            /* why it is not up to date, or NULL */
    const struct vec *repositories; /* those that are allowed */
    /* NULL where there is none. */
    json_t *namespace, *plane, *pki, *kubeconfigs, *published;
    struct vec members;
    const struct secrets *secrets;
    /* Of the newest history entry, and of a spec that differs from it. */
    struct pulled running, wanted;
    const struct map *verdicts; /* by the trial's key; may be NULL */
};

struct hosted_jobs {
    char *running, *wanted; /* the images to pull */
    bool wanted_refused;    /* so its tag may be mended: pull it again now and then */
    struct vec trials;
    bool awaited; /* one of these has no result yet */
};

const struct plane_member *view_member(const struct hosted_view *view, enum component_kind kind,
                                       const char *name);
/* Asks for a dry run, and returns its verdict if that is there. Borrows the trial's strings. */
const struct verdict *view_trial(const struct hosted_view *view, const struct trial *trial,
                                 struct hosted_jobs *jobs);
void hosted_jobs_free(struct hosted_jobs *jobs);

#endif
