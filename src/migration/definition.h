/* What a migration needs to know of a CRD. Pure. */
#ifndef BATON_MIGRATION_DEFINITION_H
#define BATON_MIGRATION_DEFINITION_H

#include "kube/object/meta.h"
#include "migration/spec.h"

/* The data of a cached CRD. */
struct definition {
    char storage[LABEL_VALUE_SIZE]; /* the version in which objects are stored */
    bool storage_served;
    bool is_old, is_new; /* if both are false, the fields below are not filled in */
    bool namespaced, established, terminating;
    bool served, has_status; /* for the version that the migration names */
    /* The version through which a read loses no stored field; "" if no version is known to be
     * safe. */
    char lossless[LABEL_VALUE_SIZE];
    int64_t generation;
    char plural[LABEL_VALUE_SIZE];
};

void definition_read(struct definition *ret, const struct migration_spec *migration,
                     struct span object, const struct meta *meta);

#endif
