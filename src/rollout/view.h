/* What a rollout's plan is made from. Pure. */
#ifndef BATON_ROLLOUT_VIEW_H
#define BATON_ROLLOUT_VIEW_H

#include "handoff/handoff.h"
#include "kube/health.h"
#include "runtime/plan.h"

#define PINNED_LABEL "baton.dev/pinned"
#define MAX_WAVES 20
#define FIRST_NAMES 5

struct wave {
    int64_t count, percent; /* both 0: all that it selects */
    char *selector;
    int64_t soak;
    bool pause;
};

/* Strings that it does not own are the object's. */
struct rollout_spec {
    const char *operator, * namespace, *from, *to, *key_prefix;
    const json_t *resources;
    struct wave waves[MAX_WAVES];
    size_t wave_count, max_in_flight, max_unhealthy;
    char *probe;
    int64_t timeout;
    bool halt, paused;
};

/* The API server has validated the object and filled in its defaults. */
void rollout_spec_read(struct rollout_spec *spec, const json_t *object);
void rollout_spec_free(struct rollout_spec *spec);

/* A resource of one of the rollout's kinds. */
struct member {
    const struct kind *kind;
    char *key; /* as report_name() */
    const char *namespace, *name;
    int64_t version, generation;
    int64_t owned_since; /* the version at which it was first seen with its present owner */
    struct marks marks;
    char *labels;
    bool pinned, terminating;
    bool has_workloads;
    bool had_workloads; /* under the old version, with the spec that it has now */
    bool shown;         /* its present owner's operator is known to have been shown it */
    enum health own_health, health; /* the second counts its workloads too */
    char *own_why;
    const char *why;
};

struct rollout_view {
    struct map members; /* by key; only those in the operator's namespaces */
    const struct operator_view *operator;
    bool share_unowned;
    /* Unless this is true, the rest may be incomplete, and `problem` may say why. */
    bool known;
    const char *problem_reason, *problem;
};

enum side {
    SIDE_NONE, /* pinned, being deleted, or neither version's */
    SIDE_OLD,
    SIDE_LEAVING, /* the old version's, and desired by the new */
    SIDE_NEW,
};

enum side member_side(const struct member *member, const struct rollout_spec *spec,
                      const struct rollout_view *view);
bool wave_selects(const struct wave *wave, const struct member *member);
/* How many of the `selected` resources the new version is to have after the wave. */
size_t wave_size(const struct wave *wave, size_t selected);

/* Keeps `first` as the `limit` members with the lowest keys among those offered, in order. */
void offer_member(struct vec *first, size_t limit, struct member *member);

#endif
