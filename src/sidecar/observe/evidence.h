/* The evidence that --observe collects from an operator's traffic and custom resources, within size
 * limits. Does no I/O. */
#ifndef BATON_SIDECAR_OBSERVE_EVIDENCE_H
#define BATON_SIDECAR_OBSERVE_EVIDENCE_H

#include "base/map.h"
#include "kube/object/route.h"
#include "profile/profile.h"

struct observed_write {
    const struct route *route;
    const char *method;
    struct span object;      /* the stored object or else the body, as JSON; may be empty */
    const struct meta *meta; /* the metadata of the object, also for a protobuf body */
    bool exists, tied;       /* tied: the object belongs to a resource of a given kind */
    const char *problem;     /* why a look-up failed, or NULL */
};

struct seen_kind {
    char *resource, *group; /* `resource` is in the form of kind_name() */
    char *name;             /* such as "RayJob"; NULL until discovery has it */
    bool cluster_scoped;
    bool watched, listed, read_everywhere;
    struct vec namespaces; /* the namespaces in which the kind was watched or listed */
    bool created, changed, status_written;
    bool has_status; /* some resource of the kind has a status, whoever wrote it */
    /* Deleted resources are not removed from the fields below. */
    json_t *keys;         /* a set of the object_key() of each resource */
    json_t *namespace_of; /* maps a resource's name to its namespace */
    /* Maps the keys of the first resources seen to {namespace, name, owners, fields}. `fields` maps
     * paths in the spec and labels to short string values, or to "" for a reference or a
     * selector. */
    json_t *samples;
    struct vec true_conditions;
};

/* An object that the operator wrote. */
struct seen_object {
    char *title; /* "RESOURCE NAMESPACE/NAME" */
    const struct seen_kind *kind;
    char *namespace, *name;
    json_t *labels, *annotations; /* only the entries with short values */
    json_t *owners;               /* [{group, kind, name, controller}] */
    bool tied, changed, deleted;
    bool after_start; /* the operator wrote the object after listing its resources */
};

struct evidence {
    const struct profile *given;
    const char *namespace; /* the operator's own namespace */
    bool started;          /* the operator has asked for its resources */
    struct vec kinds, objects;
    struct map objects_by_title;
    json_t *samples_by_owner; /* how many objects are kept for each kind of object and owner */
    struct vec leases;        /* "NAMESPACE/NAME" */
    struct vec start_reads;   /* "RESOURCE/NAME" of each object read there before `started` */
    struct vec problems;
};

void evidence_init(struct evidence *evidence, const struct profile *given, const char *namespace);
void evidence_free(struct evidence *evidence);

/* Both functions record a request and return its kind. They return NULL if the request has no kind,
 * or too many kinds are recorded. */
struct seen_kind *evidence_add_read(struct evidence *evidence, const struct route *route);
struct seen_kind *evidence_add_write(struct evidence *evidence, const struct observed_write *write);
void evidence_name_kind(struct seen_kind *seen, const struct kind *kind);
void evidence_add_resource(struct seen_kind *kind, struct span object);
PRINTF(2, 3) void evidence_add_problem(struct evidence *evidence, const char *template, ...);

struct seen_kind *evidence_kind(const struct evidence *evidence, const char *resource);
/* Returns the kind of one entry of an `owners` array, or NULL. */
const struct seen_kind *evidence_owner_kind(const struct evidence *evidence, const json_t *owner);
/* True if the kind is one of the operator's own: the user named it, it is a custom kind in the
 * group of a named kind, or the operator writes its status. The observer watches such kinds. */
bool evidence_is_operators(const struct evidence *evidence, const struct seen_kind *kind);
bool seen_kind_has(const struct seen_kind *kind, const char *namespace, const char *name);
/* True if the text contains the last word of the kind's name, as "clusterRef" does for RayCluster.
 */
bool mentions_kind(const char *text, const struct seen_kind *kind);

#endif
