/* The view from which a HostedCluster's plan is made, and the background jobs that the plan can
 * request. All of it is plain data. */
#ifndef BATON_HOSTED_PLAN_VIEW_H
#define BATON_HOSTED_PLAN_VIEW_H

#include "base/map.h"
#include "hosted/kinds.h"
#include "hosted/network.h"
#include "hosted/plan/placement.h"
#include "hosted/release/release.h"
#include "kube/object/health.h"
#include "kube/object/meta.h"

/* A 64-bit hash as hexadecimal text. */
struct stamp {
    char text[17];
};

struct stamp stamp_of(uint64_t hash);

/* A component of a release, as it exists in the cluster. */
struct plane_member {
    char name[NAME_SIZE], uid[UID_SIZE];
    enum component_kind kind;
    int64_t version;
    struct stamp applied; /* the value of STAMP_ANNOTATION */
    struct stamp content; /* the object's content_stamp() */
    bool terminating, serving, failed;
    struct health_report health;
    /* These three fields are only for a PersistentVolumeClaim. The sizes are in bytes. */
    bool bound;
    double requested, capacity;
    int64_t completed_at;  /* a Job's completionTime, or 0 */
    char *claim_templates; /* a StatefulSet's volumeClaimTemplates as JSON text, or NULL */
};

void plane_member_read(enum component_kind kind, struct span object, struct plane_member *ret);
void plane_member_free(void *member);
/* Returns a hash of every field of the object that a manifest can set. */
struct stamp content_stamp(struct span object);

/* A component of a release, as it should be applied. `body` is the manifest as JSON text. */
struct target_state {
    const struct component *component;
    struct stamp stamp;
    char *body;
};

/* The result of the latest pull of a release. While no pull has ended, all fields are NULL. */
struct release_view {
    const struct release *release;
    const struct refusal *refusal;
    /* a struct target_state for each component, in the release's order */
    const struct vec *targets;
};

/* The wanted data of a plane's three Secrets. Stored entries that are still valid are unchanged. */
struct secrets {
    json_t *pki, *kubeconfigs, *published; /* NULL if `problem` kept the data from being made */
    json_t *placeholders; /* the values for a release, some of which come from the Secrets */
    struct stamp stamp;
    int64_t due; /* the wall-clock time at which a certificate next needs attention */
    struct refusal problem;
    /* The name of a CA or key that the stored Secret lacks and that was newly generated, or
     * NULL. */
    const char *new_key;
};

/* A request for a server-side dry run. Requests with the same key share a result. */
struct dry_run_request {
    char *key, *path, *body;
    const char *method, *type;
};

struct dry_run_result {
    /* DRY_RUN_UNSAFE means that the object was accepted with a Pod Security warning.
     * DRY_RUN_UNANSWERED means a temporary failure that says nothing about the object. */
    enum { DRY_RUN_PASSED, DRY_RUN_REFUSED, DRY_RUN_UNSAFE, DRY_RUN_UNANSWERED } outcome;
    struct stamp content;
    char *message;
};

struct hosted_view {
    bool listed;
    const char *problem;            /* why the caches are out of date, or NULL */
    const struct vec *repositories; /* the repositories that releases may come from */
    const char *baton_image;        /* the value of --image, or NULL */
    struct placement placement;     /* An empty namespace here stands for plane_namespace(). */
    /* Each of these objects is NULL if it does not exist. */
    json_t *namespace, *plane, *pki, *kubeconfigs, *published;
    struct vec members; /* a struct plane_member for each component in the namespace */
    const struct secrets *secrets;
    /* `running` is the release of the newest history entry. `wanted` is the spec's release, if the
     * spec names a different image, or during a restore the snapshot's. */
    struct release_view running, wanted;
    const struct map *dry_run_results; /* struct dry_run_result by request key; may be NULL */
};

/* The background work that a pass requests. The results appear in a later pass's view. */
struct hosted_jobs {
    char *running, *wanted; /* the images to pull */
    /* The wanted release was refused. Its tag may be pushed again with a fix, so pull it
     * periodically. */
    bool wanted_refused;
    struct vec dry_runs;
    bool awaited; /* The pass needed a result that has not arrived yet. */
};

const struct plane_member *view_member(const struct hosted_view *view, enum component_kind kind,
                                       const char *name);
/* Adds a copy of `request` to `jobs`. Returns the dry run's result, or NULL if there is none
 * yet. */
const struct dry_run_result *view_dry_run(const struct hosted_view *view,
                                          const struct dry_run_request *request,
                                          struct hosted_jobs *jobs);
void hosted_jobs_free(struct hosted_jobs *jobs);

#endif
