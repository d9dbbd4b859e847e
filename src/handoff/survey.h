/* What the commands look up about an operator and its resources. Each call runs the loop until it
 * has its answer. A NULL namespace is all of them. */
#ifndef BATON_HANDOFF_SURVEY_H
#define BATON_HANDOFF_SURVEY_H

#include "handoff/diagnosis.h"
#include "kube/client.h"

/* The user's flags. NULL: not given. */
struct operator_choice {
    const char *name; /* NAME or NAMESPACE/NAME */
    const char *key_prefix;
};

/* Finds the operator that hands off a kind. To find none is no failure, unless one was named: the
 * view then has no name. Free the view even after a failure. */
int operator_find(struct kube *kube, const struct kind *kind, const char *namespace,
                  const struct operator_choice *choice, struct operator_view *view,
                  struct error *err);
/* Fills `views` with every struct operator_view, or those of `fallback` if no more may be listed;
 * `*ret_hidden` then says so, and is to be freed. Free the views even after a failure. */
int operators_list(struct kube *kube, const char *fallback, struct vec *views, char **ret_hidden,
                   struct error *err);
void operators_free(struct vec *views);
/* Fails at a Lease that has changed since it was seen. */
int operator_delete_leases(struct kube *kube, const struct operator_view *view, struct error *err);

/* One resource's metadata, as the JSON text of an object. */
int resource_read(struct kube *kube, const struct kind *kind, const char *namespace,
                  const char *name, struct buf *ret, struct error *err);

struct holding {
    char id[LABEL_VALUE_SIZE];
    size_t owned, incoming, outgoing; /* the outgoing are still among the owned */
};

#define CENSUS_WAITS 5

/* Zero-initialised is empty. */
struct census {
    struct vec holdings; /* for each id with a Lease or in a label, by id */
    size_t total, unlabelled, moving;
    struct blocker waits[CENSUS_WAITS]; /* the first of the moving */
};

/* Free the census even after a failure. */
int census_take(struct kube *kube, const struct kind *kind, const char *namespace,
                const char *selector, const struct operator_view *view, struct census *census,
                struct error *err);
void census_free(struct census *census);

#endif
