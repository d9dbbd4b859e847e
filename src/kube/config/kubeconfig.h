/* Finds kubeconfig files, checks the types of their fields, and merges them as kubectl does. */
#ifndef BATON_KUBE_CONFIG_KUBECONFIG_H
#define BATON_KUBE_CONFIG_KUBECONFIG_H

#include "base/error.h"
#include "base/json.h"
#include "base/map.h"

#define KUBECONFIG_MAX_FILE (16 * MIB)

/* One named cluster, user or context. */
struct kubeconfig_entry {
    char *name;
    char *place;     /* This locates the entry in messages, as in: FILE:LINE: user "NAME". */
    char *directory; /* Relative paths in the entry start from this directory. */
    /* This is NULL if the entry has no fields. Each known field is null or has the right type. */
    json_t *fields;
};

struct kubeconfig {
    struct map clusters, users, contexts;
    char *current_context; /* This is NULL if no file sets current-context. */
    struct buf searched;   /* This lists the paths that were tried, for messages. */
    bool found;            /* True if at least one of the files exists. */
};

/* Reads `path` if it is given, else the files of $KUBECONFIG, else ~/.kube/config. */
int kubeconfig_load(const char *path, struct kubeconfig *ret, struct error *err);
void kubeconfig_free(struct kubeconfig *kubeconfig);

/* These two functions return NULL for a field that is absent or empty. */
const char *kubeconfig_text(const struct kubeconfig_entry *entry, const char *field);
/* This one resolves a relative path against the entry's directory. The caller frees the result. */
char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *field);

#endif
