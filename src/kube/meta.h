/* The fields that every object has, found in its JSON text. */
#ifndef BATON_KUBE_META_H
#define BATON_KUBE_META_H

#include "base/scan.h"
#include "kube/names.h"

struct meta {
    char namespace[NAME_SIZE], name[NAME_SIZE], uid[UID_SIZE]; /* "" if absent */
    /* The resourceVersion, or 0. Within one kind a later change has a greater one: that has always
     * held for built-in and custom resources, and is an API promise from Kubernetes 1.35. */
    int64_t version;
    int64_t generation;
    bool terminating;
    struct span whole, labels, annotations, owners, created; /* borrowed JSON values */
};

/* False if the object has no metadata; *ret is then empty. */
bool meta_read(struct span object, struct meta *ret);
/* A resourceVersion as a number, or 0. */
int64_t version_number(const char *text);
/* "namespace/name", or the name alone. To be freed. */
char *object_key(const char *namespace, const char *name);

/* The first entry of that type in status.conditions. */
struct span object_condition(struct span object, const char *type);

#endif
