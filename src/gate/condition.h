/* What to write to an OLM OperatorCondition, so that Upgradeable is False while anyone is busy.
 * Pure.
 *
 * Each process keeps its keys in an annotation of its own, gate.baton.dev/HOLDER:
 *     {"expires": TIME, "count": N, "keys": {KEY: SINCE, ...}}
 * Renewing that changes no generation, so OLM does not have to echo it. */
#ifndef BATON_GATE_CONDITION_H
#define BATON_GATE_CONDITION_H

#include "base/json.h"
#include "base/map.h"

struct busy_key {
    int64_t since; /* milliseconds since 1970 */
    char key[];
};

struct desired_condition {
    const char *holder;
    const struct map *keys; /* of struct busy_key */
    bool holding;           /* the process has busy keys, or had some within the quiet period */
    bool renew;             /* write the process's annotation even if it is already there */
    bool may_open;          /* no process has been busy for the quiet period */
    int64_t wall, expiry_ms;
};

/* Returns a merge patch with a resourceVersion precondition (the caller frees it), or NULL if
 * nothing has to change. */
char *upgradeable_patch(const json_t *object, const struct desired_condition *desired);

/* Returns the Upgradeable entry of a list such as "spec.conditions", or NULL. */
const json_t *upgradeable_in(const json_t *object, const char *list);
/* Returns the latest expiry time of any holder's keys, which may be in the past; 0 if there are no
 * keys. */
int64_t upgradeable_expiry(const json_t *object);
bool upgradeable_held_by(const json_t *object, const char *holder);
bool upgradeable_held_by_others(const json_t *object, const char *holder, int64_t wall);
/* The first is true if the spec has Upgradeable=False from any writer, the second only if Baton
 * wrote it. */
bool upgradeable_is_false(const json_t *object);
bool upgradeable_is_ours(const json_t *object);
/* True if OLM has copied Upgradeable=False to the status, at that generation or a later one. */
bool upgradeable_echoed(const json_t *object, int64_t generation);
/* True if an administrator's override allows the upgrade whatever the spec says. */
bool upgradeable_overridden(const json_t *object);

#endif
