/* What to write to an OLM OperatorCondition, so that Upgradeable is False while anyone is busy.
 * Pure.
 *
 * Each process keeps its keys in an annotation of its own, gate.baton.dev/HOLDER:
 *     {"expires": TIME, "count": N, "keys": {KEY: SINCE, ...}}
 * Renewing that changes no generation, so OLM does not have to echo it. */
#ifndef BATON_RUNTIME_UPGRADEABLE_H
#define BATON_RUNTIME_UPGRADEABLE_H

#include "base/json.h"
#include "base/map.h"
#include "kube/kind.h"

extern const struct kind kind_operator_condition;

struct busy_key {
    int64_t since; /* milliseconds since 1970 */
    char key[];
};

struct stance {
    const char *holder;
    const struct map *keys; /* of struct busy_key */
    bool holding;           /* it has keys, or had a moment ago */
    bool renew;             /* write its annotation even if that is there */
    bool may_open;          /* nobody has been busy for the quiet time */
    int64_t wall, expiry_ms;
};

/* A merge patch on the condition that the object is unchanged, to be freed; or NULL for none. */
char *upgradeable_patch(const json_t *object, const struct stance *stance);

bool upgradeable_held_by(const json_t *object, const char *holder);
bool upgradeable_held_by_others(const json_t *object, const char *holder, int64_t wall);
/* Whether the spec says False, by anyone; and whether by Baton. */
bool upgradeable_is_false(const json_t *object);
bool upgradeable_is_ours(const json_t *object);
/* Whether OLM has copied False to the status, at that generation or a later one. */
bool upgradeable_echoed(const json_t *object, int64_t generation);
/* Whether an administrator's override lets the upgrade through regardless. */
bool upgradeable_overridden(const json_t *object);

#endif
