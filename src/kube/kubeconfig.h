/* Kubeconfig files: found, checked for their shape, and merged as kubectl does. */
#ifndef BATON_KUBE_KUBECONFIG_H
#define BATON_KUBE_KUBECONFIG_H

#include "base/error.h"
#include "base/json.h"
#include "base/map.h"

#define KUBECONFIG_MAX_FILE (16 * MIB)

/* One named cluster, user or context. */
struct kubeconfig_entry {
    char *name;
    char *place;     /* for messages: FILE:LINE: user "NAME" */
    char *directory; /* what its relative paths start from */
    json_t *fields;  /* NULL if it has none; each has the right type, or is null */
};

struct kubeconfig {
    struct map clusters, users, contexts;
    char *current_context; /* NULL if no file sets one */
    struct buf searched;   /* the paths tried, for messages */
    bool found;            /* whether any of them exists */
};

/* Reads `path` if it is given, else the files of $KUBECONFIG, else ~/.kube/config. */
int kubeconfig_load(const char *path, struct kubeconfig *ret, struct error *err);
void kubeconfig_free(struct kubeconfig *kubeconfig);

/* Both give NULL for a field that is absent or empty. */
const char *kubeconfig_text(const struct kubeconfig_entry *entry, const char *field);
char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *field); /* to be freed */

#endif
