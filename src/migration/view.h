/* The input of a migration's plan. It holds no resource's body, except in a few copy checks. */
#ifndef BATON_MIGRATION_VIEW_H
#define BATON_MIGRATION_VIEW_H

#include "kube/informer/cache.h"
#include "migration/spec.h"

/* The data of a cached old resource. */
struct original {
    /* `fields` is a digest of every top-level key except apiVersion, kind, metadata and status.
     * `source` is a digest of all that goes into the copy. */
    uint64_t fields, source;
    char *status_members, *owners; /* `owners` is JSON text, or NULL */
    uint64_t observed_version;     /* a digest of status.observedVersion */
    bool held, migrated, terminating, has_finalizers, has_versions;
    bool fields_clash; /* spec.fields cannot be applied, so `fields` may lack a value */
    bool unfinished;   /* the resource is itself a copy that another migration is still making */
    uint64_t wait_for_condition; /* see wait_for_digest() */
};

/* The data of a cached resource of the new kind: Baton's copy, or a resource of that name that
 * already existed. */
struct successor {
    uint64_t fields, copied_fields;
    char *copied_from, *status_members;
    char *owners;    /* its ownerReferences as JSON text while it is unfinished, or NULL */
    char *not_ready; /* why spec.waitFor or the observed version is not met; NULL if it is ready */
    uint64_t other_version; /* a digest of its observedVersion, unless that is spec.targetVersion */
    bool unfinished, terminating, has_versions, status_written;
    char *migrated_to; /* the UID that another migration has marked it with, or NULL */
    /* When a manager other than Baton last wrote its status; see managers.h. */
    int64_t others_wrote_at;
    uint64_t wait_for_condition;
};

/* The data of a cached object that points at the old kind, is to be adopted, or has a template that
 * points at the old kind. */
struct child {
    const struct kind *kind;
    char *owners; /* its ownerReferences as JSON text */
    /* The name of the resource that adopts the object: "" for the only one in its namespace, NULL
     * if no adopt rule matches. */
    char *adopted_by;
    bool movable;          /* its kind is among spec.children */
    bool came_back;        /* its ownerReference was moved, and someone changed it back */
    bool is_new_copy;      /* a migration is making it, and has given it its original's owners */
    char *template_owners; /* JSON text of the ownerReferences in its templates, or NULL */
    bool template_only;    /* only its templates point at the old kind */
};

/* The reason of a copy check that failed with a temporary error, and will be tried again. */
#define REASON_UNREADABLE "StudyFailed"

/* The result of dry-running the creation of a resource's copy, or of comparing the resource with a
 * copy that already exists. */
struct copy_check {
    /* Digests of what was checked. `successor_fields` is 0 if there was no successor. */
    uint64_t source, successor_fields;
    bool pending;
    char *body;         /* the body of the copy, if it may be needed */
    const char *reason; /* the obstacle's reason */
    char *obstacle;     /* the obstacle's message, or NULL */
    int64_t retry_at;   /* when to check again, for an obstacle that may go away by itself */
    char *metadata;     /* the old resource's metadata, while `body` is set */
    char key[];
};

struct migration_view {
    /* If this is false, the fields below may be incomplete, and `problem` may say why. */
    bool known;
    const char *problem_reason, *problem;

    const struct kind *old_kind, *new_kind; /* `old_kind` is NULL if its CRD does not exist */
    const struct cached *old_crd;
    bool old_crd_terminating, new_has_status; /* `new_has_status` means as a subresource */
    const struct map *originals, *successors; /* of struct cached, by object_key() */
    struct vec children;                      /* of struct cached */
    struct vec templates;          /* of struct cached: the objects that have template_owners */
    const struct map *copy_checks; /* by object_key() */

    struct vec unchecked; /* a sentence for each kind that could not be read */
    /* True if a kind in spec.children could not be read, or the children are still being listed. */
    bool children_unknown;
    int64_t read_at; /* everything was read live at or after this time, by pass.now; or 0 */
};

/* What a plan asks for besides writes. The results appear in a later view. */
struct migration_jobs {
    /* The old resources (struct cached) to check, and whose checks to keep. */
    struct vec copy_checks, kept;
    bool read_live;
};

#endif
