/* Builds a resource's copy in the new API group, and finds the fields that a copy has lost.
 * Pure. */
#ifndef BATON_MIGRATION_COPY_H
#define BATON_MIGRATION_COPY_H

#include "base/vec.h"
#include "kube/object/meta.h"
#include "migration/spec.h"

/* True if a top-level key is one of the object's "fields", which here means any key but apiVersion,
 * kind, metadata and status. */
bool is_field(struct span key);
/* Returns a digest of the object's fields. */
uint64_t fields_digest(struct span object);
/* Returns a digest of everything in the object that goes into its copy. */
uint64_t source_digest(const struct migration_spec *spec, struct span object,
                       const struct meta *meta);
/* Returns the names of the status keys that are copied, each between two newlines. Each scalar or
 * list in the status also has a line "=DIGEST". With a NULL spec, all conditions count. The caller
 * frees the result. */
char *status_members(const struct migration_spec *spec, struct span object);
/* Returns a digest of the condition that spec.waitFor names, without its observedGeneration; 0 if
 * there is no such condition. */
uint64_t wait_for_digest(const struct migration_spec *spec, struct span object);

/* Returns the body that creates the copy, with its status, spec.hold's annotations and Baton's
 * marks. Fields keep their exact bytes. Returns NULL if two keys would be renamed to the same name;
 * *ret_clash then says which, and the caller frees it. */
char *copy_body(const struct migration_spec *spec, struct span old, char **ret_clash);
/* The next functions return merge patches with a precondition on `version`. The caller frees
 * them. */
char *status_patch(struct span copy_body, const char *members_there, int64_t version);
char *hold_patch(const struct migration_spec *spec, int64_t version);
/* Removes the hold from a copy, unless the old resource had that hold too. It also restores the old
 * resource's field managers. */
char *release_hold_patch(const struct migration_spec *spec, struct span old_metadata,
                         int64_t version);

/* Adds to `paths` the first few fields of `old` that are missing or different in `new`. Returns the
 * number of all such fields. */
size_t lost_fields(struct span old, struct span new, struct vec *paths);

/* Returns a child's ownerReferences with the new resource in place of the old one. If the old one
 * is not listed, the new one is added. */
json_t *owners_moved(struct span owners, const char *old_uid, const struct kind *kind,
                     const char *name, const char *uid);

#endif
