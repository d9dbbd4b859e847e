/* Validates one object of a release. This code is pure. */
#ifndef BATON_HOSTED_RELEASE_COMPONENT_H
#define BATON_HOSTED_RELEASE_COMPONENT_H

#include "hosted/release/release.h"

/* Validates the object, removes the fields that only the API server may set, and returns it as a
 * component. The caller fills in the component's level and file. Returns NULL if the object is
 * refused. */
struct component *component_read(json_t *object, struct refusal *refusal);
void component_free(struct component *component);

#endif
