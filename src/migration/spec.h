/* A GroupMigration's spec, and the annotations that a migration sets on resources. Pure. */
#ifndef BATON_MIGRATION_SPEC_H
#define BATON_MIGRATION_SPEC_H

#include "base/json.h"
#include "kube/object/kind.h"

/* On a copy: the old resource's UID, and a digest of its fields as they were copied. */
#define COPIED_FROM "baton.dev/migrated-from"
#define COPIED_DIGEST "baton.dev/migrated-digest"
/* On a copy, until its status is written, its children have moved and its hold is removed. */
#define COPY_UNFINISHED "baton.dev/migrating"
/* On an old resource, as the last step: the new resource's UID. From then on the old resource may
 * be deleted, and it is not copied again if the new one is deleted. */
#define MIGRATED_TO "baton.dev/migrated-to"

enum retirement { RETIRE_KEEP, RETIRE_RESOURCES, RETIRE_DEFINITION };

/* The struct borrows from the GroupMigration object. */
struct migration_spec {
    struct kind from, to; /* without plural and scope, which their CRDs give */
    const char *target_version, *wait_for;
    int64_t wait_timeout;
    json_t *children, *adopt, *rename_keys, *hold, *fields; /* each may be NULL */
    enum retirement retire;
    bool paused, new_operator_stopped;
};

void migration_spec_read(struct migration_spec *spec, const json_t *object);
/* Applies spec.renameKeys to a label, annotation or finalizer, by the longest matching prefix. The
 * caller frees the result. */
char *renamed_key(const struct migration_spec *spec, const char *key);

#endif
