/* Works out which stage of a migration one resource is in. Pure. */
#ifndef BATON_MIGRATION_ASSESS_H
#define BATON_MIGRATION_ASSESS_H

#include "migration/view.h"

/* The stages are listed in the order in which they happen. */
enum stage {
    STAGE_CHECK, /* the resource's body must be read first, or its parent must finish moving */
    STAGE_HOLD,
    STAGE_COPY,
    STAGE_STATUS,
    STAGE_CHILDREN,
    STAGE_LIFT,
    STAGE_MARK,
    STAGE_WAIT, /* migrated, but the new operator has not reported it ready yet */
    STAGE_DONE,
    STAGE_STUCK, /* see `obstacle` */
};

struct assessment {
    const struct cached *original, *successor; /* `successor` may be NULL */
    const struct copy_check *copy_check; /* NULL unless the current versions have been checked */
    const struct vec *children;          /* of struct cached; never NULL */
    enum stage stage;
    bool needs_check; /* a copy check must be started or kept, whatever the stage */
    const struct cached *taken_back;
    /* A problem that a person has to resolve. Unless the stage is STAGE_STUCK, it only blocks
     * retiring the old resource. */
    const char *reason;
    char obstacle[512];
};

/* The children of each old resource. */
struct child_index {
    struct map by_uid;
    /* By an old resource's UID: an object whose template has an ownerReference to it. */
    struct map templates;
    /* Children that an adopt rule gives to "the only resource" of a namespace that has several. */
    struct vec unclaimed;
};

void child_index_build(struct child_index *child_index, const struct migration_view *view);
void child_index_free(struct child_index *child_index);

#define REASON_NOT_HELD "NewOperatorNotHeld"

/* What is known of the new operator. */
struct new_operator {
    bool is_held_back; /* the new operator will not act on an unfinished copy */
    /* A resource whose status the new operator has written although it should be stopped, or
     * NULL. */
    const struct cached *seen_at;
};

struct new_operator new_operator_by_spec(const struct migration_spec *spec);

void assess(const struct migration_view *view, const struct child_index *child_index,
            const struct new_operator *new_operator, const struct cached *original, int64_t now,
            struct assessment *ret);
/* Returns a name such as "deployments.apps shop/web". The caller frees it. */
char *child_name(const struct cached *child);
/* True if the child's kind is in spec.children, or the child is the successor itself. The
 * assessment must have a successor. */
bool child_moves(const struct assessment *assessment, const struct cached *child);
/* Returns whichever object sorts first by name, so that a status does not depend on a hash table's
 * order. Accepts NULL. */
const struct cached *first_by_name(const struct cached *a, const struct cached *b);

#endif
