/* Which kinds a rollout watches, and the health rules for each. They come from the spec, and from
 * the profile that the sidecars report. Pure. */
#ifndef BATON_ROLLOUT_RULES_H
#define BATON_ROLLOUT_RULES_H

#include "profile/profile.h"
#include "rollout/view.h"

/* A zero-initialised struct is empty. */
struct rules {
    json_t *source;         /* equal sources give equal rules */
    struct profile profile; /* includes each kind of spec.resources */
    struct error problem;   /* why the reported profile was ignored, or "" */

    /* These arrays have an entry for each of the profile's kinds. */
    const struct kind *served[PROFILE_MAX_KINDS]; /* NULL if the kind is not served */
    bool listed[PROFILE_MAX_KINDS];               /* true if the kind is in spec.resources */
    struct health_rules health[PROFILE_MAX_KINDS];
};

/* Returns the JSON that the rules are read from. `kinds` are the kinds of spec.resources. */
json_t *rules_source(const struct rollout_spec *spec, const struct operator_view *operator_view,
                     const struct vec *kinds);
/* Keeps a reference to the source. The caller fills in `served`. */
void rules_read(struct rules *rules, json_t *source);
void rules_free(struct rules *rules);

/* Returns the key of the parent resource that an object of that kind moves with, or NULL. The
 * caller frees it. */
char *rules_parent_key(const struct rules *rules, size_t kind, struct span object,
                       const struct meta *meta);

#endif
