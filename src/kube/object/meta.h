/* Reads the fields that every object has from the object's JSON text. */
#ifndef BATON_KUBE_OBJECT_META_H
#define BATON_KUBE_OBJECT_META_H

#include "base/scan.h"
#include "kube/object/names.h"

struct meta {
    /* A missing namespace, name or uid is "". */
    char namespace[NAME_SIZE], name[NAME_SIZE], uid[UID_SIZE];
    /* This is the resourceVersion, or 0. Within one kind, a later change has a greater
     * resourceVersion. That has always held for built-in and custom resources, and the API promises
     * it from Kubernetes 1.35. */
    int64_t version;
    int64_t generation;
    bool terminating;
    /* These JSON values point into the object's text. */
    struct span whole, labels, annotations, owners, created;
};

/* Returns false, and leaves *ret empty, if the object has no metadata. */
bool meta_read(struct span object, struct meta *ret);
/* Returns a resourceVersion as a number, or 0 if the text is not a positive number. */
int64_t version_number(const char *text);
/* Returns "namespace/name", or just the name if the namespace is empty. The caller frees the
 * result. */
char *object_key(const char *namespace, const char *name);

/* Returns the entry of that type in status.conditions. If there are several, the one with the
 * newest timestamp wins, and among those the last. */
struct span object_condition(struct span object, const char *type);

#endif
