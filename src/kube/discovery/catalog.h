/* Stores the resources that discovery has found, and looks them up. This file does no I/O. */
#ifndef BATON_KUBE_DISCOVERY_CATALOG_H
#define BATON_KUBE_DISCOVERY_CATALOG_H

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "kube/object/kind.h"

/* One version of one API group, as discovery returned it. */
struct served_version {
    char *group, *version;
    /* This is a JSON array in the aggregated or the legacy discovery format. */
    struct buf resources;
    bool unreadable;
};

/* A zeroed catalog is empty. */
struct catalog {
    /* Every resource ever seen stays here, so that pointers to kinds stay valid. */
    struct map known;
    struct map strings;    /* The strings of those kinds stay here, so that they stay valid too. */
    struct vec served;     /* These resources are served now, in kubectl's order of priority. */
    struct vec unreadable; /* The last load could not read these apiVersions. */
};

/* Replaces the served resources. `versions` holds struct served_version, in order of priority. An
 * unreadable version keeps the resources that it had before. */
void catalog_update(struct catalog *catalog, const struct vec *versions);
void catalog_free(struct catalog *catalog);

/* discovery.h documents each of these functions, under the prefix discovery_. */
void catalog_collectable(const struct catalog *catalog, struct vec *kinds);
const struct kind *catalog_resolve(const struct catalog *catalog, const char *typed_name,
                                   struct error *err);
const struct kind *catalog_next_version(const struct catalog *catalog, const struct kind *kind);
const struct kind *catalog_at_version(const struct catalog *catalog, const struct kind *kind,
                                      const char *version);
const struct kind *catalog_by_kind(const struct catalog *catalog, const char *api_version,
                                   const char *kind);

#endif
