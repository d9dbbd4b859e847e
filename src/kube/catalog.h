/* What discovery has found, and look-ups in it. It does no I/O. */
#ifndef BATON_KUBE_CATALOG_H
#define BATON_KUBE_CATALOG_H

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "kube/kind.h"

/* One version of one group, as a load found it. */
struct served_version {
    char *group, *version;
    struct buf resources; /* a JSON array, in the aggregated or the legacy form */
    bool unreadable;
};

/* Zero-initialised is empty. */
struct catalog {
    struct map known;      /* every resource ever seen, so that pointers to kinds stay valid */
    struct map strings;    /* the kinds' strings, for the same reason */
    struct vec served;     /* the current resources, in kubectl's order of priority */
    struct vec unreadable; /* the apiVersions that the last load could not read */
};

/* Takes served_versions in order of priority. An unreadable one keeps what it had. */
void catalog_update(struct catalog *catalog, const struct vec *versions);
void catalog_free(struct catalog *catalog);

/* See their namesakes in discovery.h. */
void catalog_collectable(const struct catalog *catalog, struct vec *kinds);
const struct kind *catalog_resolve(const struct catalog *catalog, const char *spelling,
                                   struct error *err);
const struct kind *catalog_by_kind(const struct catalog *catalog, const char *api_version,
                                   const char *kind);

#endif
