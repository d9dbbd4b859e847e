/* Makes a resource's copy, and finds what one object lacks of another. Pure. */
#ifndef BATON_MIGRATION_COPY_H
#define BATON_MIGRATION_COPY_H

#include "base/vec.h"
#include "kube/meta.h"
#include "migration/spec.h"

/* Of its fields: all but apiVersion, kind, metadata and status. */
uint64_t fields_digest(struct span object);
/* Of all that goes into its copy. */
uint64_t source_digest(const struct migration_spec *spec, struct span object,
                       const struct meta *meta);
/* The names of the status members that are copied, each between two newlines; a scalar also has a
 * line "=DIGEST". To be freed. */
char *status_members(struct span object);

/* The body that creates the copy, held and marked, with its status. Fields keep their bytes. NULL
 * if two keys would get one name; *ret_clash then says which, to be freed. */
char *copy_body(const struct migration_spec *spec, struct span old, char **ret_clash);
/* Merge patches on the condition of `version`, to be freed. */
char *status_patch(struct span copy_body, const char *members_there, int64_t version);
char *hold_patch(const struct migration_spec *spec, int64_t version);
char *lift_patch(const struct migration_spec *spec, int64_t version);

/* Adds, as paths, the first few fields of `old` that `new` lacks or contradicts. Returns how many
 * there are. */
size_t lost_fields(struct span old, struct span new, struct vec *paths);

/* A child's ownerReferences with the new resource in the old one's place, or added if that is not
 * among them. */
json_t *owners_moved(struct span owners, const char *old_uid, const struct kind *kind,
                     const char *name, const char *uid);

#endif
