/* The input and the result of one reconcile pass over one object. Both are plain data: the executor
 * carries out a plan, and a test or a dry run can simply read it. */
#ifndef BATON_RUNTIME_PLAN_H
#define BATON_RUNTIME_PLAN_H

#include "base/json.h"
#include "base/map.h"
#include "base/vec.h"
#include "kube/object/kind.h"

/* One API request of a plan. */
struct step {
    /* Failures are remembered under this name, so it must be the same in each pass that plans the
     * step. */
    char *name;
    const char *method, *type;
    char *path, *body;
    /* Like plan.undoing, for this step alone. It is also set for steps that only do bookkeeping. */
    bool undoing;
    /* If this is set and the step's outcome is unknown, later plans do not wait for the write to
     * land. */
    bool harmless_late;
};

/* A zero-initialised plan does nothing. */
struct plan {
    /* The whole new status, or NULL to leave the status as it is. A changed status is written
     * before the steps, with a precondition that the object is unchanged. So a status can reserve
     * what the steps then do. */
    json_t *status;
    struct vec steps;
    /* If true, the steps run in parallel, and a failed step stops no other. If false, they run in
     * order and stop at the first failure. */
    bool independent;
    /* True if no other object's plan depends on this status. Other objects then do not wait for the
     * status write. */
    bool reserves_nothing;
    /* An object whose Progressing condition is True holds the upgrade gate, and its steps wait
     * until the gate is closed. Set this if the steps only undo earlier ones, so that they do not
     * wait. */
    bool undoing;
    bool yield;      /* hand the leadership to another controller, which is ready to take it */
    int64_t wake_at; /* when to plan again, by pass.now; 0 means at the next change */
};

/* A step that failed when it was last tried. The executor does not try it again before `retry_at`,
 * whatever a plan says. A 409 does not count as a failure, because the change that caused it
 * triggers the next pass. */
struct failure {
    char *name, *message;
    int64_t retry_at, back_off;
};

struct pass {
    const json_t *object;
    const struct map *failures; /* by step name; may be NULL */
    int64_t now, wall;          /* the monotonic clock, and milliseconds since 1970 */
    /* By `wall`, when the first change since the last pass arrived, or 0. A slow write can delay a
     * pass long after that. */
    int64_t changed_at;
};

/* Adds a step, which takes over `body` (may be NULL). A step that depends on a read must carry a
 * precondition. */
struct step *plan_step(struct plan *plan, const char *name, const char *method, const char *path,
                       const char *type, char *body);
/* A merge patch of one object. Takes over `patch`. */
struct step *plan_patch(struct plan *plan, const char *name, const struct kind *kind,
                        const char *namespace, const char *object, char *patch);
/* Adds a background delete with a precondition on the UID, and on the resourceVersion unless
 * `version` is 0. */
struct step *plan_delete(struct plan *plan, const struct kind *kind, const char *namespace,
                         const char *object, const char *uid, int64_t version);
/* Adds a delete after which the object stays until the objects that it owns have gone. */
struct step *plan_delete_in_foreground(struct plan *plan, const struct kind *kind,
                                       const char *namespace, const char *object, const char *uid);
/* Asks for another pass at a time by pass.wall, unless that time has passed. */
void plan_wake_at(struct plan *plan, const struct pass *pass, int64_t wall);
void plan_drop_step(struct plan *plan, struct step *step);
void plan_drop_steps(struct plan *plan);
void plan_free(struct plan *plan);

const struct failure *pass_failure(const struct pass *pass, const char *step_name);

/* Orders objects by creation time, and then by name. */
bool object_is_older(const json_t *object, const json_t *other);

/* Helpers for the status fields that all of Baton's kinds have. */

/* Returns an editable copy of the object's status, with observedGeneration and operatorVersion
 * set. */
json_t *status_begin(const struct pass *pass);
/* Returns a JSON patch that replaces the status if the object is unchanged. The caller frees it. */
char *status_replacement(const json_t *object, json_t *status);
/* Sets a condition. lastTransitionTime changes only when the condition's status does. The executor
 * reports a new reason of Progressing or Degraded as an Event. */
void status_condition(json_t *status, const struct pass *pass, const char *type, bool truth,
                      const char *reason, const char *message);
json_t *status_find_condition(const json_t *status, const char *type);
/* An empty text, or a time of 0, removes the field. Times keep their milliseconds. */
void status_set_text(json_t *holder, const char *name, const char *text);
void status_set_time(json_t *holder, const char *name, int64_t wall);
int64_t status_time(const json_t *holder, const char *name);

#endif
