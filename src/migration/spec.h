/* A GroupMigration's spec, and the marks that it leaves on resources. Pure. */
#ifndef BATON_MIGRATION_SPEC_H
#define BATON_MIGRATION_SPEC_H

#include "base/json.h"
#include "kube/kind.h"

/* On a copy: the old resource's UID, and a digest of its fields as they were copied. */
#define COPIED_FROM "baton.dev/migrated-from"
#define COPIED_DIGEST "baton.dev/migrated-digest"
/* On a copy, until its status and children are in place and its hold is lifted. */
#define COPY_UNFINISHED "baton.dev/migrating"
/* On an old resource, last of all: the new one's UID. From then on it may be deleted, and it is not
 * copied again if the new one is. */
#define MIGRATED_TO "baton.dev/migrated-to"

enum retirement { RETIRE_KEEP, RETIRE_RESOURCES, RETIRE_DEFINITION };

/* It borrows from the object. */
struct migration_spec {
    struct kind from, to; /* without plural and scope, which their CRDs give */
    const char *target_version, *wait_for;
    int64_t wait_timeout;
    json_t *children, *adopt, *rename_keys, *hold; /* each may be NULL */
    enum retirement retire;
    bool paused;
};

void migration_spec_read(struct migration_spec *spec, const json_t *object);
/* A label, annotation or finalizer as the copy has it, by the longest prefix. To be freed. */
char *renamed_key(const struct migration_spec *spec, const char *key);

#endif
