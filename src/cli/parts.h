/* The parts of `baton controller`. To add one, write its struct part, deploy/crds/NAME.yaml and
 * deploy/rbac/NAME.yaml, and list it in parts.c. */
#ifndef BATON_CLI_PARTS_H
#define BATON_CLI_PARTS_H

#include "runtime/part.h"

extern const struct part *const all_parts[]; /* ends with NULL */

/* Checks the names given to --parts. Returns 0 or MISUSE. */
int parts_check(const struct vec *names, struct error *err);
int repositories_check(const struct vec *repositories, struct error *err);

#endif
