/* The input of a rollout's plan. Pure. */
#ifndef BATON_ROLLOUT_VIEW_H
#define BATON_ROLLOUT_VIEW_H

#include "handoff/handoff.h"
#include "kube/object/health.h"
#include "runtime/checks.h"
#include "runtime/plan.h"

#define WINDOW_ANNOTATION "baton.dev/window"
#define MAX_WAVES 20
#define FIRST_NAMES 5

struct wave {
    int64_t count, percent; /* if both are 0, the wave moves all that it selects */
    char *selector;
    int64_t soak;
    bool pause;
};

/* The spec of a rollout. Its const strings are borrowed from the object. */
struct rollout_spec {
    const char *operator_name, *namespace, *from, *to, *key_prefix;
    const json_t *resources;
    struct wave waves[MAX_WAVES];
    size_t wave_count, max_in_flight, max_unhealthy;
    const json_t *health, *checks, *window, *unchanged;
    int64_t timeout, settle, tolerance;
    bool halt, paused;
};

/* The API server has validated the object and filled in its defaults. */
void rollout_spec_read(struct rollout_spec *spec, const json_t *object);
void rollout_spec_free(struct rollout_spec *spec);

/* A resource of one of the operator's kinds. Times are by the wall clock. */
struct member {
    const struct kind *kind; /* at the version at which it is patched */
    char *key;               /* in the form of report_name() */
    const char *namespace, *name;
    size_t kind_index; /* below PROFILE_MAX_KINDS */
    int64_t version, created_at;
    struct ownership_keys ownership;
    char *labels;
    char *revision;   /* "UID:GENERATION", as in spec.unchanged */
    char *window;     /* its WINDOW_ANNOTATION, or NULL */
    char *parent_key; /* the key of the parent that it moves with, if that exists; or NULL */
    /* True if its kind moves with a parent resource, and is not counted in waves. A view has such a
     * resource only if its parent is missing. */
    bool follower;
    bool pinned, terminating;
    enum health own_health;
    bool own_failed;
    char *own_why;

    /* What this controller process has seen of the resource. A restart loses these fields, and the
     * status holds what must survive. */
    uint32_t spec_hash;
    int64_t changed_at;  /* when its spec, or the size of a workload, last changed; or 0 */
    int64_t owned_since; /* the resourceVersion at which it was first seen with its present owner */
    bool had_workloads;  /* it had workloads under the old version, with its present spec */
    bool evaluated;      /* this process has evaluated it before */
    bool shown;          /* the sidecar of its present owner has delivered it to the operator */
    bool was_healthy;    /* it has been healthy under its present owner */
    bool returned;       /* it has gone from the new version to another */

    struct idle_group *counted_in; /* set while the working set leaves it out of the view */

    /* These fields are computed again for each view that has the member. */
    enum health health; /* includes its workloads, its dependents and the sidecar's faults */
    const char *why;
    bool failed;
    bool has_workloads;
    bool updating;             /* a workload is in a rolling update, or is being scaled */
    bool awaits_restart;       /* its owner's operator will act on it only after a restart */
    const char *window_closed; /* why no move may start now, or NULL */
};

/* The healthy members that a view leaves out. working_set.h says which those are. */
struct idle_counts {
    size_t old, new;
    struct {
        size_t selected, moved;
    } waves[MAX_WAVES];
};

struct rollout_view {
    /* The members by key: only resources in the operator's namespaces that do not move with a
     * parent, and that are not counted in `idle`. */
    struct map members;
    struct idle_counts idle;
    const struct operator_view *operator_view;
    bool share_unowned;
    const char *window_closed; /* why spec.window allows no move now, or NULL */
    bool has_windows;          /* the spec or one of the members has a window */
    struct check_results checks;
    /* A map whose keys are the kinds that cannot be listed and that own an unhealthy workload in a
     * namespace where the new version has a resource. */
    struct vec unreadable_kinds;
    /* Why the rollout cannot evaluate health, or NULL. A rollback continues anyway. */
    const char *invalid_reason, *invalid;

    /* If this is false, the fields above may be incomplete, and `problem` may say why. */
    bool known;
    int64_t known_since; /* since when `known` has been true, by the wall clock */
    const char *problem_reason, *problem;
};

/* Sets the member's health to the worse of its own and `health`. Between equal ones, the choice
 * does not depend on the order of the calls. */
void member_worsen(struct member *member, enum health health, const char *why);

/* Returns the topmost ancestor in `resources` that the member moves with, or the member itself. */
struct member *member_root(const struct map *resources, struct member *member);

enum side {
    SIDE_NONE, /* pinned, being deleted, or neither version's */
    SIDE_OLD,
    SIDE_LEAVING, /* the old version's, and desired by the new */
    SIDE_NEW,
};

enum side member_side(const struct member *member, const struct rollout_spec *spec,
                      const struct rollout_view *view);
bool wave_selects(const struct wave *wave, const struct member *member);
/* Returns how many of the `selected` resources the new version is to have after the wave. That is
 * at least one for each of `kinds`, a set of kind_bit(). */
size_t wave_size(const struct wave *wave, size_t selected, uint64_t kinds);

static inline uint64_t kind_bit(const struct member *member)
{
    return (uint64_t)1 << member->kind_index;
}

/* Keeps `first` as the `limit` members with the lowest keys among those offered, in order. Returns
 * the member that this leaves out, or NULL. */
struct member *keep_first_members(struct vec *first, size_t limit, struct member *member);

#endif
