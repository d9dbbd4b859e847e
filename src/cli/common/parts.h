/* The parts of `baton controller`. To add one, write its struct part, deploy/crds/NAME.yaml and
 * deploy/rbac/NAME.yaml, and list it in parts.c. */
#ifndef BATON_CLI_COMMON_PARTS_H
#define BATON_CLI_COMMON_PARTS_H

#include "runtime/part.h"

extern const struct part *const all_parts[]; /* ends with NULL */

/* Validates the values of --parts. Returns 0 or MISUSE. */
int parts_check(const struct vec *names, struct error *err);
/* Validates the values of --release-repository. Returns 0 or MISUSE. */
int repositories_check(const struct vec *repositories, struct error *err);

#endif
