/* A cache of every resource of the handed-off kinds, whoever owns it. It does no I/O and reads no
 * clock.
 *
 * The store is fed from the sidecar's own watches and from the replies that pass through the proxy.
 * It keeps the highest resourceVersion, so a lagging watch never undoes what a write's reply
 * showed. */
#ifndef BATON_SIDECAR_STORE_RESOURCES_H
#define BATON_SIDECAR_STORE_RESOURCES_H

#include "base/map.h"
#include "kube/object/route.h"
#include "sidecar/store/resource.h"

struct store {
    /* The caller sets the fields in this group, zeroes the rest, and calls store_init(). */
    const char *me;
    const struct keys *keys;
    const struct profile *profile;
    bool share_unowned;
    void (*changed)(struct resource *resource, void *arg);
    void *arg;

    struct managed_kind *kinds; /* one for each of the profile's kinds */
    const struct kind **served; /* the `kind` of each entry of `kinds`, for struct tie_search */
    struct map resources;
    bool has_seen_other_owner;

    /* The default owner's Lease moves as a resource does, but is not among `resources`. */
    struct managed_kind lease_kind;
    struct resource *default_owner; /* NULL with --observe */
    char *removing;                 /* that Lease's REMOVING_ANNOTATION, or NULL */
};

void store_init(struct store *store);
void store_add_default_owner(struct store *store, const char *namespace, const char *name);
void store_set_kind(struct store *store, struct managed_kind *managed, const struct kind *kind);
void store_free(struct store *store);

/* Returns the handed-off kind that the route is for, or NULL. The kind need not be served. */
struct managed_kind *store_kind_of(const struct store *store, const struct route *route);
/* store_get() and store_find() return NULL if there is no entry. Both also find the default owner's
 * Lease. */
struct resource *store_get(const struct store *store, const char *key);
struct resource *store_find(const struct store *store, const struct managed_kind *kind,
                            const char *namespace, const char *name);
/* Finds or creates the entry for a name. Returns NULL if the namespace is not watched. */
struct resource *store_entry(struct store *store, struct managed_kind *kind, const char *namespace,
                             const char *name, int64_t now);

/* True if `meta` is newer than the store's copy of the resource. */
bool store_is_newer(const struct resource *resource, const struct meta *meta);
/* The next three functions overwrite the entry without comparing resourceVersions, and call the
 * `changed` callback. */
void store_record(struct store *store, struct resource *resource, struct span object,
                  const struct meta *meta, int64_t now);
void store_record_deleted(struct store *store, struct resource *resource, struct span object,
                          const struct meta *meta, int64_t now);
void store_mark_deleted(struct store *store, struct resource *resource, int64_t now);
/* Frees the entries of deleted resources once they are too old or too many. */
void store_sweep(struct store *store, int64_t now);

/* True if this owner may write resources that have no owner label. */
bool store_shares_unowned(const struct store *store);
/* True if the resource's owner label names this owner. For a deleted resource, the last label
 * counts. */
bool store_is_mine(const struct store *store, const struct resource *resource);

#endif
