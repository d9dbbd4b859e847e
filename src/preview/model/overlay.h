/* The objects that the previewed operator has written, as it must be shown them. Nothing here is
 * ever stored in the cluster. Pure. */
#ifndef BATON_PREVIEW_MODEL_OVERLAY_H
#define BATON_PREVIEW_MODEL_OVERLAY_H

#include "base/json.h"
#include "base/map.h"
#include "kube/object/meta.h"

/* The overlay's resourceVersions start above any real one, so that they always count as newer. */
#define OVERLAY_FIRST_VERSION ((int64_t)1000 * 1000 * 1000 * 1000 * 1000)

struct previewed_resource;

struct overlay_entry {
    char *resource; /* as kind_name() */
    char *namespace, *name;
    char *key;     /* as object_key() */
    char *current; /* JSON text, or its last state if it is deleted; NULL if it was never shown */
    /* The object before the operator first changed more than its status; NULL until then. */
    char *original;
    int64_t version, added_version; /* of its last change, and of the change that created it */
    int64_t stored_version;         /* the cluster's resourceVersion when it was last read, or 0 */
    bool stored;                    /* the cluster has an object of this name */
    bool looked_up;                 /* `stored` has been set */
    bool deleted;                   /* the operator is shown no such object */
    bool stored_deleted; /* the operator deleted the stored object, and may have made a new one */
    bool orphaned;       /* that deletion would have left the object's dependents running */
    bool unreported;     /* an election Lease or a test resource, which the result leaves out */
    /* The deletion ended a preview, so the operator is still shown the object. */
    bool withheld;
    bool from_manifest;  /* the new version's configuration, which counts as stored */
    int earlier_verdict; /* the highest enum preview_verdict of the states before `current` */
    unsigned change_count, status_writes;
    struct previewed_resource *owner; /* NULL if it is tied to no single resource */
    char *problem;                    /* why the last write to it failed, or NULL */
    bool problem_may_pass;  /* the failure was temporary, so a later write that succeeds ends it */
    bool problem_in_status; /* that write was to the status subresource */
    bool rejected;          /* the problem is that the API server refuses the write */
};

/* Zero-initialised is empty. */
struct overlay {
    struct map kinds;   /* by kind_name() */
    struct vec entries; /* all of them, oldest first */
    int64_t changes;
};

void overlay_free(struct overlay *overlay);
int64_t overlay_version(const struct overlay *overlay);

/* Returns the entries of one kind by object_key(), or NULL if it has none. */
const struct map *overlay_of_kind(const struct overlay *overlay, const char *resource);
struct overlay_entry *overlay_find(const struct overlay *overlay, const char *resource,
                                   const char *namespace, const char *name);
/* Finds the entry, or adds one that does not yet change what the operator is shown. */
struct overlay_entry *overlay_ensure(struct overlay *overlay, const char *resource,
                                     const char *namespace, const char *name);
/* Returns true if the entry, which may be NULL, takes the place of what the cluster has. */
bool overlay_overrides(const struct overlay_entry *entry);
/* Returns true if the entry holds an object that the operator has created. */
bool overlay_is_created(const struct overlay_entry *entry);

/* Both give the entry a new resourceVersion. `object` is the state that a deletion leaves. */
void overlay_set(struct overlay *overlay, struct overlay_entry *entry, struct span object);
void overlay_delete(struct overlay *overlay, struct overlay_entry *entry, struct span object);

/* Works out an object's next state from a dry run, which knew only the stored object. `current` is
 * what the operator was shown, `wanted` what it asked for (NULL if that could not be decoded), and
 * `result` the API server's reply. Returns a new reference. */
json_t *overlay_next_state(const json_t *current, const json_t *stored, const json_t *wanted,
                           const json_t *result, bool status_only);

#endif
