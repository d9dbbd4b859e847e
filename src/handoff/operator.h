/* One operator, as its Leases show it. Pure. */
#ifndef BATON_HANDOFF_OPERATOR_H
#define BATON_HANDOFF_OPERATOR_H

#include "handoff/owner_leases.h"
#include "handoff/report.h"

/* A zero-initialised view stands for an operator with no known Lease. */
struct operator_view {
    char *name, *namespace; /* `namespace` is where the operator's Leases are */
    struct keys keys;
    struct owner_leases owner_leases;
    struct buf default_lease; /* the default owner's Lease as JSON text; empty if there is none */
    struct ownership_keys default_ownership;
    char *hidden; /* why the user cannot see the operator's Leases, or NULL */
};

/* Records the default owner's Lease. An absent span means that the Lease does not exist. */
void operator_set_default_lease(struct operator_view *view, struct span lease);
/* Records a change to any of the operator's Leases. */
void operator_observe(struct operator_view *view, struct span lease, bool gone, int64_t now,
                      int64_t wall);
/* Sets the view's key prefix. With NULL it uses the prefix that the sidecars report, or else the
 * default. */
int operator_use_prefix(struct operator_view *view, const char *prefix, struct error *err);
void operator_view_free(struct operator_view *view);

/* Adds to `names`, a vec of strings, the entries of the list `member` in every owner's report. */
void operator_reported(const struct operator_view *view, const char *member, struct vec *names);
/* Adds to `names`, a vec of strings, the kinds that the owners hand off, and their dependent
 * kinds. */
void operator_kinds(const struct operator_view *view, struct vec *names);
/* The first is true if an owner hands off the kind, the second if the kind moves with a handed-off
 * kind. */
bool operator_covers(const struct operator_view *view, const struct kind *kind);
bool operator_follows(const struct operator_view *view, const struct kind *kind);
/* Adds to `names`, a vec of strings, the namespaces in which an owner watches the kind. Returns
 * false if it watches all namespaces, or its report does not say. */
bool owner_namespaces(const struct owner *owner, const struct kind *kind, struct vec *namespaces);
/* Like owner_namespaces(), for all of the operator's owners together. */
bool operator_namespaces(const struct operator_view *view, const struct kind *kind,
                         struct vec *namespaces);

/* Adds to a vec of strings the "NAMESPACE/NAME" of each election Lease that the owner reports. A
 * name without that owner's suffix is left out, since it could be anyone's. */
void owner_election_leases(const struct owner *owner, struct vec *keys);
/* Returns the API path of the Lease "NAMESPACE/NAME". The caller frees it. */
char *lease_path(const char *key);

/* True if every version may reconcile a resource that has no owner label. */
bool operator_shares_unowned(const struct operator_view *view);
/* True if the id has no Lease and is not known to implement the protocol itself. The sidecars treat
 * such an id as dead after one Lease duration. */
bool operator_id_is_gone(const struct operator_view *view, const char *id);
/* True if the id is not gone, and its state is neither Stopped nor Silent. */
bool operator_id_is_alive(const struct operator_view *view, const char *id, int64_t now);

/* Returns the liveness_name() of the id, or "Unknown" if the user cannot see the Leases. */
const char *operator_owner_state(const struct operator_view *view, const char *id, int64_t now);
/* Returns the pod that holds the owner's Lease, as HOSTNAME_NONCE, or NULL. Accepts NULL. */
const char *owner_pod(const struct owner *owner);

#endif
