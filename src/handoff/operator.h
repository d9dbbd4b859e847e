/* One operator, as its Leases show it. Pure. */
#ifndef BATON_HANDOFF_OPERATOR_H
#define BATON_HANDOFF_OPERATOR_H

#include "handoff/report.h"
#include "handoff/roster.h"

/* Zero-initialised is an operator of which no Lease is known. */
struct operator_view {
    char *name, *namespace; /* of its Leases */
    struct keys keys;
    struct roster roster;
    struct buf default_lease; /* JSON text; empty if there is none */
    struct marks default_marks;
    char *hidden; /* why its Leases may exist unseen, or NULL */
};

/* Feed it the operator's Leases. True for the default owner's. */
bool operator_see(struct operator_view *view, struct span lease, bool gone, int64_t now,
                  int64_t wall);
/* NULL: the prefix that it reports, or else the default. */
int operator_use_prefix(struct operator_view *view, const char *prefix, struct error *err);
void operator_view_free(struct operator_view *view);

/* Adds to a vec of strings what its owners report in a list of that name. */
void operator_reported(const struct operator_view *view, const char *member, struct vec *names);
/* Adds to a vec of strings the kinds that its owners hand off or move along. */
void operator_kinds(const struct operator_view *view, struct vec *names);
/* Whether one of its owners hands off the kind, or, for the second, moves it along. */
bool operator_covers(const struct operator_view *view, const struct kind *kind);
bool operator_follows(const struct operator_view *view, const struct kind *kind);
/* Adds to a vec of strings the namespaces to which an owner is confined for that kind. False if it
 * is not confined, or its report does not say. */
bool owner_namespaces(const struct owner *owner, const struct kind *kind, struct vec *namespaces);
/* The same for all of its owners together. */
bool operator_namespaces(const struct operator_view *view, const struct kind *kind,
                         struct vec *namespaces);

/* liveness_name(), or "Unknown" if the Leases are hidden. */
const char *operator_owner_state(const struct operator_view *view, const char *id, int64_t now);
/* The pod of that id that holds its Lease, or NULL. Accepts NULL. */
const char *owner_pod(const struct owner *owner);

#endif
