/* The rules for one object of a release. Pure. */
#ifndef BATON_HOSTED_COMPONENT_H
#define BATON_HOSTED_COMPONENT_H

#include "hosted/release.h"

/* Checks the object, and takes out of it what only the API server may set. The caller fills in the
 * level and the file. */
struct component *component_read(json_t *object, struct refusal *refusal);
void component_free(struct component *component);

#endif
