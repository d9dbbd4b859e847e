/* What the commands look up about an operator and its resources. Each call runs the loop until it
 * has its answer. A NULL namespace means all namespaces. */
#ifndef BATON_HANDOFF_LOOKUP_H
#define BATON_HANDOFF_LOOKUP_H

#include "handoff/diagnosis.h"
#include "kube/client/client.h"

/* The flags that choose an operator. A field is NULL if the flag was not given. */
struct operator_choice {
    const char *name; /* NAME or NAMESPACE/NAME */
    const char *key_prefix;
};

/* Finds the operator that hands off a kind. If there is none and the user named none, the call
 * succeeds and the view has no name. Free the view even after a failure. */
int operator_find(struct kube *kube, const struct kind *kind, const char *namespace,
                  const struct operator_choice *choice, struct operator_view *view,
                  struct error *err);
/* Fills `views` with a struct operator_view for each operator. If the user may not list Leases in
 * all namespaces, it lists only the namespace `fallback`, and sets `*ret_hidden` to a message that
 * the caller frees. Free the views even after a failure. */
int operators_list(struct kube *kube, const char *fallback, struct vec *views, char **ret_hidden,
                   struct error *err);
void operators_free(struct vec *views);
/* Deletes the operator's Leases, election Leases included. Fails if an owner's Lease has changed
 * since the view was read. */
int operator_delete_leases(struct kube *kube, const struct operator_view *view, struct error *err);

/* Reads one resource's metadata, as the JSON text of an object. */
int resource_read(struct kube *kube, const struct kind *kind, const char *namespace,
                  const char *name, struct buf *ret, struct error *err);

struct owner_count {
    char id[LABEL_VALUE_SIZE];
    size_t owned, incoming, outgoing; /* outgoing resources are also counted as owned */
};

#define MAX_COUNTED_BLOCKERS 5

/* A zero-initialised struct is empty. */
struct owner_counts {
    struct vec by_owner; /* an entry for each id that has a Lease or is in a label, sorted by id */
    size_t total, unlabelled, moving;
    struct blocker waits[MAX_COUNTED_BLOCKERS]; /* the first few resources that are moving */
};

/* Free the counts even after a failure. */
int owner_counts_read(struct kube *kube, const struct kind *kind, const char *namespace,
                      const char *selector, const struct operator_view *view,
                      struct owner_counts *owner_counts, struct error *err);
void owner_counts_free(struct owner_counts *owner_counts);

#endif
