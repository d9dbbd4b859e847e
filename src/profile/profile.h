/* A profile is what Baton knows about one operator. It comes from a file in profiles/ or the user's
 * own file, with the flags added. docs/profiles.md has the format. */
#ifndef BATON_PROFILE_PROFILE_H
#define BATON_PROFILE_PROFILE_H

#include "base/embedded.h"
#include "base/error.h"
#include "base/json.h"
#include "base/vec.h"
#include "kube/discovery/discovery.h"
#include "kube/object/kind.h"
#include "kube/object/meta.h"

#define PROFILE_MAX_SIZE (64 * KIB)
#define PROFILE_MAX_KINDS 64

/* How a version is shown a resource that it does not own: not at all, with the operator's pause
 * mark, or unchanged.
 *
 * A pause mark is the annotation, label or field that tells an operator to leave a resource alone.
 * To support an operator's mark, set `view: paused` and `pause` in its profile. In the code,
 * read_pause() in profile/read.c parses the mark, sidecar/policy/view.c decides which items get it,
 * and sidecar/filters/present.c adds it. sidecar/store/resources.c notes a mark that is really
 * stored, and sidecar/filters/write_view.c detects writes that are based on a marked copy. */
enum view { VIEW_HIDDEN, VIEW_PAUSED, VIEW_VISIBLE };

/* The rules for one kind. Strings belong to the profile, and are NULL if they are not set. */
struct profile_kind {
    const char *resource; /* in the form that kind_name() returns */
    const char *version;
    bool cluster_scoped;
    enum view view;
    char *pause_path, *pause_value; /* the pause mark: a field's path, and its value as JSON */
    const char *wake_annotation;
    bool restart_after_gain, restart_after_loss;
    bool follower; /* the kind is a dependent: it moves with a parent */
    /* The paths of the fields that name the parent and its namespace. Both are NULL if the parent
     * is the controller in the ownerReferences. */
    const char *follows, *parent_namespace;
    size_t parent; /* the index of the kind that `follows` names */
    const json_t *ties;
    struct vec healthy, failed, busy; /* expressions, as in kube/object/expression.h */
};

/* A zeroed profile is empty. Its strings are borrowed from `document`. */
struct profile {
    json_t *document;
    const char *name; /* NULL if the profile was built from flags alone */
    bool built_in;
    struct profile_kind *kinds;
    size_t kind_count;
    struct vec election_leases, shared, configuration, watch_namespaces; /* as in the document */
};

/* Validates and reads a document, and keeps a reference to it. Free the profile even after a
 * failure. */
int profile_read(json_t *document, struct profile *profile, struct error *err);
void profile_free(struct profile *profile);
/* Returns the profile's kind whose kind_name() is `resource`, or NULL. */
const struct profile_kind *profile_kind(const struct profile *profile, const char *resource);

/* The files of profiles/, each named after its profile. */
extern const struct embedded_file profile_files[];
/* Returns the built-in profile with this name, or NULL. */
const struct embedded_file *profile_file(const char *name);

/* The struct has one field for each flag. Strings are borrowed, and NULL if the flag was not
 * given. */
struct profile_flags {
    const char *profile; /* a name, "none", a file, or the document itself as JSON */
    const char *pause_annotation;
    struct vec resources, followers, views, child_labels, child_annotations, busy_when;
    struct vec election_leases, shared, watch_namespaces;
};

/* The kind that a name typed by the user resolves to. */
struct resolved_kind {
    char resource[2 * NAME_SIZE]; /* in the form that kind_name() returns */
    char version[NAME_SIZE];      /* "" unless the user named a version */
    bool cluster_scoped;
};

struct kind_resolver {
    int (*resolve)(const char *spelling, struct resolved_kind *ret, void *arg, struct error *err);
    void *arg;
};

/* Parses PLURAL[.VERSION].GROUP, without checking it against a cluster or a manifest. */
int kind_resolve_by_spelling(const char *spelling, struct resolved_kind *ret, void *unused,
                             struct error *err);
/* Validates the flags as far as possible without resolving a kind. */
int profile_flags_check(const struct profile_flags *flags, struct error *err);
/* Loads the profile that the flags name, or else the built-in one that matches the operator's
 * `image` (which may be NULL) or one of the flags' kinds. Then adds the flags. Free the profile
 * even after a failure. */
int profile_build(const struct profile_flags *flags, const char *image,
                  const struct kind_resolver *resolver, struct profile *profile, struct error *err);

/* Like profile_build(), with the flags' kinds resolved by discovery. With `kinds_may_come`, a kind
 * that is spelled PLURAL.GROUP need not be served yet. */
int profile_build_for_cluster(const struct profile_flags *flags, const char *image,
                              const struct discovery *discovery, bool kinds_may_come,
                              struct profile *profile, struct error *err);
/* Returns the kind at the API server's preferred version, or NULL if it is not served. */
const struct kind *profile_served_kind(const struct discovery *discovery,
                                       const struct profile_kind *kind);

/* Which version's writes to a declared shared object are stored. */
enum shared_rule { SHARED_UNDECLARED, SHARED_NEWEST, SHARED_DEFAULT };
/* Returns the rule for an object whose kind_name() is `resource`. CRDs and webhook configurations
 * are shared without being declared. */
enum shared_rule profile_shared_rule(const struct profile *profile, const char *resource,
                                     const char *name);

/* Reads the namespace and name of the parent from a resource's `follows` field. Returns false if
 * the field names no parent. */
bool profile_named_parent(const struct profile_kind *kind, struct span object,
                          const char *own_namespace, char namespace[NAME_SIZE],
                          char name[NAME_SIZE]);
/* Finds the first ownerReference of an object that refers to one of the `count` kinds in `served`,
 * whose NULL entries are skipped. Gives the index of that kind and the owner's name. False if there
 * is no such reference. */
bool profile_owning_parent(const struct kind *const *served, size_t count, const struct meta *meta,
                           bool controller_only, size_t *ret_kind, char name[NAME_SIZE]);

/* A tie is a sign that an object belongs to the named resource. That resource may not exist. */
struct tie {
    enum { TIE_CONTROLLER, TIE_OWNER, TIE_KEY, TIE_NAME_PATTERN } type;
    size_t kind; /* an index into the profile's kinds */
    const char *namespace, *name;
    bool any_namespace; /* `namespace` is only the object's own; the resource may be elsewhere */
};

struct tie_search {
    const struct profile *profile;
    /* One entry for each of the profile's kinds, which is NULL if the kind is not served. */
    const struct kind *const *served;
    /* Called for each tie. Returns true if the tie leads to a resource, so that weaker ties are
     * skipped. */
    bool (*found)(const struct tie *tie, void *arg);
    void *arg;
};

/* Tries the object's controller, then its other owners, then the profile's ties, and stops after
 * the first group that leads to a resource. Returns false if none does; the caller then searches
 * from the object's owners. `resource` is the object's kind, as kind_name(). */
bool ties_find(const struct tie_search *search, const char *resource, const struct meta *meta);

#endif
