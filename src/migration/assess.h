/* Where one resource stands in a migration, and what comes next for it. Pure. */
#ifndef BATON_MIGRATION_ASSESS_H
#define BATON_MIGRATION_ASSESS_H

#include "migration/view.h"

/* In the order in which they happen. */
enum stage {
    STAGE_STUDY, /* its body has to be read first, or its parent to finish moving */
    STAGE_HOLD,
    STAGE_COPY,
    STAGE_STATUS,
    STAGE_CHILDREN,
    STAGE_LIFT,
    STAGE_MARK,
    STAGE_WAIT, /* migrated; the new operator has yet to approve */
    STAGE_DONE,
    STAGE_STUCK, /* see `obstacle` */
};

struct assessment {
    const struct cached *original, *successor; /* the second may be NULL */
    const struct study *study;                 /* NULL unless there is one of these versions */
    const struct vec *children;                /* of struct cached; never NULL */
    enum stage stage;
    bool needs_study; /* one is to be made or kept, whatever the stage */
    const struct cached *taken_back;
    /* Something that a person has to settle. Unless the stage is STUCK, it only blocks retiring. */
    const char *reason;
    char obstacle[512];
};

/* Each original's children. */
struct families {
    struct map by_uid;
    struct vec unclaimed; /* to be adopted by "the only resource", where there are several */
};

void families_gather(struct families *families, const struct migration_view *view);
void families_free(struct families *families);

void assess(const struct migration_view *view, const struct families *families,
            const struct cached *original, int64_t now, struct assessment *ret);
/* "deployments.apps shop/web", to be freed. */
char *child_name(const struct cached *child);
/* Its kind is among spec.children, or it is the successor itself, which there must be. */
bool child_moves(const struct assessment *assessment, const struct cached *child);
/* The first by name, so that a status does not depend on a hash table's order. Accepts NULL. */
const struct cached *lesser(const struct cached *a, const struct cached *b);

#endif
