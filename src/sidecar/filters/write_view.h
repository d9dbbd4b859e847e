/* Gathers the input of decide_write() from the sidecar's state, and keeps it with the decision. */
#ifndef BATON_SIDECAR_FILTERS_WRITE_VIEW_H
#define BATON_SIDECAR_FILTERS_WRITE_VIEW_H

#include "sidecar/filters/lookup.h"
#include "sidecar/owner/ownership.h"

struct write_evaluation {
    struct write_view view;
    struct write_decision decision;
    struct vec resources; /* one for each of the view's subjects; not referenced */
    struct subject_view *subjects;
    struct view_gaps gaps;
    const char *writer; /* the id that may change the shared object, or NULL */
};

/* Decides on a write. `action` is the request's action, or ACTION_CREATE if the write will create
 * its missing target. */
void write_evaluate(const struct write_lookups *lookups, enum action action,
                    struct write_evaluation *ret);
void write_evaluation_free(struct write_evaluation *evaluation);
/* Returns the resource that blocks the write, or NULL. */
struct resource *write_evaluation_blocker(const struct write_evaluation *evaluation);

#endif
