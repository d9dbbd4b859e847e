/* The sidecar's state for one resource. It is allocated for every resource, so small fields are
 * grouped to save padding. */
#ifndef BATON_SIDECAR_STORE_RESOURCE_H
#define BATON_SIDECAR_STORE_RESOURCE_H

#include "handoff/handoff.h"
#include "kube/client/events.h"
#include "profile/profile.h"

/* A kind whose resources are handed off, or the kind of the default owner's Lease. */
struct managed_kind {
    const struct profile_kind *rules;
    const struct kind *kind; /* the version that is watched; NULL until the kind is served */
    const struct kind *patched_kind; /* the version for patches: see storage_version.h */
    bool needs_full_object;          /* the profile's rules read fields outside metadata */
};

enum presence { PRESENCE_UNKNOWN, PRESENCE_LIVING, PRESENCE_GONE };

/* The resource's last known state in the API server. Only store/resources.c writes this struct. */
struct stored {
    char *uid, *labels;
    struct ownership_keys marks; /* `owner` is NULL, "" or the string of `last_owner` */
    const char *last_owner;      /* the owner label's last value, kept if the label is removed */
    const char *busy;            /* the first busy expression that holds, or NULL */
    /* The resource that this one's `follows` field or ownerReference names. A reference is held on
     * it. */
    struct resource *parent;
    struct vec referrers; /* the resources whose `parent` is this resource */
    int64_t version;
    int64_t stale_below;    /* the entry is stale while `version` is lower than this */
    int64_t gained_version; /* the resourceVersion at which this owner gained the resource */
    int64_t owner_changed_at, observed_at;
    enum presence presence;
    bool terminating, has_owners;
    bool listed;     /* see relist_omitted() */
    bool controlled; /* `parent` comes from a controller ownerReference */
    /* True if the stored object itself has the profile's pause mark, which the sidecar did not
     * add. */
    bool has_pause_mark;
};

/* What the running operator process has been shown of a resource. policy/view.c computes this
 * struct. A resource is "withheld" when it is presented as another owner's: hidden, shown with the
 * pause mark, or shown unchanged, depending on the view. */
struct delivered {
    uint64_t uid_hash;
    /* The newest resourceVersions that were shown as owned, and that were withheld. */
    int64_t shown_version, withheld_version;
    /* The resourceVersions at which the resource last changed to shown, and to withheld. */
    int64_t shown_since, withheld_since;
    bool withheld; /* the newest delivery was withheld */
    /* The flags below stay set until the operator process ends. */
    bool listed;        /* it was in a list or a watch (tracked only for the hidden view) */
    bool missed;        /* it was left out of a list or a watch */
    bool shown_deleted; /* it disappeared from the view while it existed */
    bool marked;        /* it was shown with the pause mark */
    bool gained;        /* it was shown as its own after it had been withheld */
};

/* The operator's writes for a resource, which a move of the resource must wait for. */
struct activity {
    unsigned writes, tunnels;
    int64_t last_write_at;
    int64_t unsettled_until; /* a write of unknown outcome may be stored until this time */
    bool awaited;            /* a write has waited for this owner to gain the resource */
    bool needs_wake;         /* the operator must be made to reconcile the resource again */
    /* A write was refused because the operator may wrongly believe that the resource is gone. Work
     * on the resource cannot go on until the operator restarts. */
    bool delete_refused;
};

enum move_wait {
    WAIT_NONE,
    WAIT_BUSY,
    WAIT_TUNNEL,
    WAIT_QUIET,
    WAIT_WRITES,
    WAIT_UNKNOWN_WRITE,
    WAIT_TERMINATING,
    WAIT_BLOCKED,
    WAIT_STORAGE_VERSION,
    WAIT_TAKEOVER,
    WAIT_RESTART,
};

/* The state that one step of a move leaves for the next. policy/move.c computes this struct. */
struct move_state {
    int64_t began, quiet_began;
    /* A patch of the owner label has an unknown outcome. It was sent at `unconfirmed_version`, and
     * may still be stored until `unconfirmed_until`. */
    int64_t unconfirmed_version, unconfirmed_until;
    bool closed; /* the fence is closed: new writes for the resource are refused */
};

/* The progress of a resource's move. handoff/reconciler.c writes this struct. A change of owner
 * clears `state` and `blocked`. */
struct move_progress {
    struct move_state state;
    char *blocked;          /* why the API server rejected the release, or NULL */
    int64_t conflict_below; /* one more than the version at which a patch last met a conflict */
    /* Between these two resourceVersions, the only changes were this sidecar's patches of Baton's
     * keys. */
    int64_t patched_from, patched_to;
    struct takeover *takeover;
    enum move_wait wait;
};

struct resource {
    struct managed_kind *kind;
    const char *namespace, *name;
    struct stored api;
    struct delivered delivered;
    struct activity activity;
    struct move_progress move;
    unsigned references;
    char key[]; /* in the form that report_name() returns */
};

/* Takes a reference. The store may free the entry of a deleted or unknown resource in any later
 * turn of the event loop, unless a reference is held. */
struct resource *resource_ref(struct resource *resource);
void resource_unref(struct resource *resource);
/* Adds the resource to a vec and takes a reference. Does nothing for NULL or a duplicate.
 * resources_clear() drops the references. */
void resources_add(struct vec *resources, struct resource *resource);
void resources_clear(struct vec *resources);

bool resource_lives(const struct resource *resource); /* accepts NULL */
bool resource_stale(const struct resource *resource);
/* True if the resource moves with its parent, and not by its own desired owner. */
bool resource_is_dependent(const struct resource *resource);
/* Returns the topmost existing ancestor that the resource moves with, or the resource itself. A
 * "family" is such a root with all the resources that move with it. */
const struct resource *family_root(const struct resource *resource);
/* Searches the resource and, recursively, its dependents. Returns the first for which `test` is
 * true, or NULL. */
const struct resource *family_find(const struct resource *resource,
                                   bool (*test)(const struct resource *member, const void *arg),
                                   const void *arg);
/* True if `delivered` describes the existing resource, and not an earlier one with the same
 * name. */
bool resource_delivered_is_current(const struct resource *resource);
struct object_ref resource_object(const struct resource *resource);

#endif
