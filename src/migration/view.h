/* What a migration's plan is made from. It holds no resource's body, except in a few studies. */
#ifndef BATON_MIGRATION_VIEW_H
#define BATON_MIGRATION_VIEW_H

#include "kube/cache.h"
#include "migration/spec.h"

/* The data of a cached old resource. */
struct original {
    uint64_t fields, source;       /* digests; see copy.h */
    char *status_members, *owners; /* the second is JSON text, or NULL */
    uint64_t observed_version;     /* a digest */
    bool held, migrated, terminating, has_finalizers, has_versions;
};

/* The data of a cached resource of the new kind: Baton's copy, or a twin that was there. */
struct successor {
    uint64_t fields, copied_fields;
    char *copied_from, *status_members;
    char *owners;           /* JSON text while it is unfinished, or NULL */
    char *not_ready;        /* by spec.waitFor and its versions; NULL if it is ready */
    uint64_t other_version; /* a digest of its observedVersion, unless that is spec.targetVersion */
    bool unfinished, terminating, has_versions, status_written;
};

/* The data of a cached object that points at the old kind, or is to be adopted. */
struct child {
    const struct kind *kind;
    char *owners; /* JSON text */
    /* A resource's name; "" for the only one in its namespace; NULL if it is not adopted. */
    char *adopted_by;
    bool movable;     /* its kind is among spec.children */
    bool came_back;   /* it pointed elsewhere for a while */
    bool is_new_copy; /* a migration is making it, and has given it its original's owners */
};

/* A study that failed for a reason that should pass, and so blocks nothing for good. */
#define REASON_UNREADABLE "StudyFailed"

/* What reading the bodies has shown of one resource. */
struct study {
    uint64_t source, successor_fields; /* of which versions; the second is 0 if there was none */
    bool pending;
    char *body;         /* the copy's, if it may be needed */
    const char *reason; /* of the obstacle */
    char *obstacle;     /* or NULL */
    int64_t retry_at;   /* for an obstacle that may go by itself */
    char key[];
};

struct migration_view {
    /* Unless this is true the rest may be incomplete, and `problem` may say why. */
    bool known;
    const char *problem_reason, *problem;

    const struct kind *old_kind, *new_kind; /* the first is NULL if its CRD does not exist */
    const struct cached *old_crd;
    bool old_crd_terminating, new_has_status; /* the second: as a subresource */
    const struct map *originals, *successors; /* of struct cached, by object_key() */
    struct vec children;                      /* of struct cached */
    const struct map *studies;                /* by object_key() */

    struct vec unchecked;  /* for each kind that could not be read, a sentence */
    bool children_unknown; /* one of those is among spec.children, or they are still being listed */
    int64_t read_at;       /* all was read live no earlier than this, by pass.now; or 0 */
};

/* What a plan asks for besides writes. The results are in a later view. */
struct migration_jobs {
    struct vec studies, kept; /* to make, and to keep; of the originals' struct cached */
    bool read_live;
};

#endif
