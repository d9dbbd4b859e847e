/* What a part decides in one pass over one object, and what it is given to decide from. Plain data:
 * the executor carries a plan out, and a test or a dry run can simply read it. */
#ifndef BATON_RUNTIME_PLAN_H
#define BATON_RUNTIME_PLAN_H

#include "base/json.h"
#include "base/map.h"
#include "base/vec.h"
#include "kube/kind.h"

/* One request. */
struct step {
    char *name; /* the same in each pass that plans it: failures are remembered under it */
    const char *method, *type;
    char *path, *body;
    bool undoing;       /* see plan.undoing; also for mere bookkeeping */
    bool harmless_late; /* should its outcome be unknown, later plans need not wait for it */
};

/* Zero-initialised does nothing. */
struct plan {
    /* The whole status; NULL leaves it. It is written first, if it differs, on the condition that
     * the object is as it was seen. So a status can reserve what the steps then do. */
    json_t *status;
    struct vec steps;
    /* The steps do not rest on one another: they run at once, and one that fails stops no other.
     * Otherwise they run in order, up to the first that fails. */
    bool independent;
    /* While its Progressing condition is True, an object holds the upgrade gate, and its steps wait
     * until that is shut: unless they only undo earlier ones. */
    bool undoing;
    bool yield;      /* give the lead to another controller, which is ready to take it */
    int64_t wake_at; /* by pass.now; 0: when something changes */
};

/* A step that failed when it was last tried. It is not tried again before `retry_at`, whatever a
 * plan says. A conflict is no failure: the change that caused it brings the next pass. */
struct failure {
    char *name, *message;
    int64_t retry_at, back_off;
};

struct pass {
    const json_t *object;
    const struct map *failures; /* by step name; may be NULL */
    int64_t now, wall;          /* the monotonic clock, and milliseconds since 1970 */
};

/* Takes over `body`, which may be NULL. A step that rests on a read must carry a precondition. */
struct step *plan_step(struct plan *plan, const char *name, const char *method, const char *path,
                       const char *type, char *body);
/* A merge patch of one object. Takes over `patch`. */
struct step *plan_patch(struct plan *plan, const char *name, const struct kind *kind,
                        const char *namespace, const char *object, char *patch);
/* Deletes that very object, in the background; at any version if `version` is 0. */
struct step *plan_delete(struct plan *plan, const struct kind *kind, const char *namespace,
                         const char *object, const char *uid, int64_t version);
/* Asks for another pass at a time by pass.wall, unless that has come. */
void plan_wake_at(struct plan *plan, const struct pass *pass, int64_t wall);
void plan_drop_step(struct plan *plan, struct step *step);
void plan_drop_steps(struct plan *plan);
void plan_free(struct plan *plan);

const struct failure *pass_failure(const struct pass *pass, const char *step_name);

/* By creation, and then by name. */
bool object_is_older(const json_t *object, const json_t *other);

/* Every kind's status has these. */

/* A copy of the object's status to edit, with observedGeneration and operatorVersion set. */
json_t *status_begin(const struct pass *pass);
/* A JSON patch that sets the whole status if the object is unchanged. To be freed. */
char *status_replacement(const json_t *object, json_t *status);
/* lastTransitionTime moves only when the truth does. Baton sets Available, Progressing and
 * Degraded; a change of reason in the last two is also reported as an Event. */
void status_condition(json_t *status, const struct pass *pass, const char *type, bool truth,
                      const char *reason, const char *message);
json_t *status_find_condition(const json_t *status, const char *type);
/* An empty text, or a time of 0, removes the member. Times keep their milliseconds. */
void status_set_text(json_t *holder, const char *name, const char *text);
void status_set_time(json_t *holder, const char *name, int64_t wall);
int64_t status_time(const json_t *holder, const char *name);

#endif
