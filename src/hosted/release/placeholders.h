/* The placeholders, such as ${baton.podCIDR}, through which a release gets the settings of the
 * cluster that it runs as. This code is pure. */
#ifndef BATON_HOSTED_RELEASE_PLACEHOLDERS_H
#define BATON_HOSTED_RELEASE_PLACEHOLDERS_H

#include "hosted/release/release.h"

#define PLACEHOLDER_OPENING "${baton."

/* Fails if the manifest has a placeholder that Baton does not know. */
int placeholders_check(const char *manifest, struct error *err);
/* Returns the manifest, which is JSON text, with each placeholder that the object `values` names
 * replaced. No value may need escaping in JSON. The caller frees the result. */
char *placeholders_expand(const char *manifest, const json_t *values);
bool release_has_placeholder(const struct release *release, const char *name);

#endif
