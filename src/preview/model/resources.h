/* The resources that the previewed operator has been shown, and which objects belong to each. Pure.
 */
#ifndef BATON_PREVIEW_MODEL_RESOURCES_H
#define BATON_PREVIEW_MODEL_RESOURCES_H

#include "base/map.h"
#include "kube/object/kind.h"
#include "kube/object/meta.h"
#include "profile/profile.h"

struct previewed_resource {
    char *key; /* as object_key() */
    char *namespace, *name, *uid;
    size_t kind; /* an index into the profile's kinds */
    int64_t generation;
    char *parent_key; /* for a resource of a dependent kind: its parent's key, if it names one */
    bool written;     /* the operator has sent a write for it */
    bool ended;       /* its preview is over, and further writes for it are refused */
    unsigned change_count;
    char *problem;    /* what kept its preview from being conclusive, or NULL */
    char *last_event; /* the message of the operator's last Normal Event about it, or NULL */
};

struct previewed_kind {
    struct map resources; /* by key */
    char *sample;         /* the JSON text of one resource, to make a test resource from */
    bool sample_is_healthy, listed;
    char *problem; /* as in a resource, for all of this kind */
};

struct previewed_resources {
    const struct profile *profile;
    /* Both have one item for each of the profile's kinds. A kind that is not served is NULL. */
    const struct kind **served;
    struct previewed_kind *kinds;
};

void previewed_resources_init(struct previewed_resources *all, const struct profile *profile);
void previewed_resources_free(struct previewed_resources *all);

/* Notes that the operator is shown this object of the profile's kind. */
void previewed_resources_note(struct previewed_resources *all, const struct profile_kind *kind,
                              struct span object);
/* Returns the one resource that an object is or belongs to, by its name, its ownerReferences and
 * the profile's ties. A dependent resource counts as a part of its parent. Returns NULL if there is
 * none, and then sets *ret_shared if the object is declared shared or belongs to several. */
struct previewed_resource *previewed_resources_owner(const struct previewed_resources *all,
                                                     const char *resource, const struct meta *meta,
                                                     bool *ret_shared);

/* Keeps only the first problem. Takes over the text. */
void note_problem(char **slot, char *problem);
/* Returns why the object is unhealthy, to be freed, or NULL. A kind that has neither health rules
 * in the profile nor a Ready condition is never unhealthy. */
char *previewed_unhealthy(const struct profile_kind *kind, struct span object);
/* Returns true if the profile has this object paused during a preview. */
bool preview_pauses(const struct profile *profile, const struct profile_kind *kind,
                    struct span object);

#endif
