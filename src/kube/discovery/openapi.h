/* Reads one kind's schema from the API server, to find out which fields the kind has. */
#ifndef BATON_KUBE_DISCOVERY_OPENAPI_H
#define BATON_KUBE_DISCOVERY_OPENAPI_H

#include "kube/client/client.h"
#include "kube/object/kind.h"

struct kind_schema;

/* Starts to read the schema from the kind's CRD, or from the server's OpenAPI document for a
 * built-in kind. A failed read is retried, and a CRD is read again periodically. `changed` runs
 * after each attempt. */
struct kind_schema *kind_schema_new(struct kube *kube, const struct kind *kind,
                                    void (*changed)(void *arg), void *arg);
void kind_schema_free(struct kind_schema *schema); /* accepts NULL */

/* True once the schema has been read. Call kind_schema_has_status() and kind_schema_check() only
 * then. */
bool kind_schema_known(const struct kind_schema *schema);
/* Returns why the schema could not be read. Returns NULL during the first attempt, and once the
 * schema is known. */
const char *kind_schema_problem(const struct kind_schema *schema);
/* True if the kind has a status subresource. */
bool kind_schema_has_status(const struct kind_schema *schema);
/* Returns the kind at the version at which to patch it: see storage_version.h. The result lives as
 * long as the schema, and follows the CRD. */
const struct kind *kind_schema_storage_kind(const struct kind_schema *schema);
/* Fails if one of the texts is not a valid expression, or names a field that the kind cannot
 * have. */
int kind_schema_check(const struct kind_schema *schema, const struct vec *expressions,
                      struct error *err);

#endif
