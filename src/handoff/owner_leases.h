/* The owners of an operator's resources, as their Leases show them. Pure.
 *
 * Each id has the Lease baton-OPERATOR.ID. The Lease baton-OPERATOR has no holder: its owner label
 * names the default owner, and it moves like any resource. */
#ifndef BATON_HANDOFF_OWNER_LEASES_H
#define BATON_HANDOFF_OWNER_LEASES_H

#include "base/duration.h"
#include "base/json.h"
#include "base/vec.h"
#include "handoff/keys.h"
#include "kube/lease/lease.h"

#define OPERATOR_LABEL "baton.dev/operator"       /* on both kinds of Lease */
#define OWNER_ID_LABEL "baton.dev/owner-id"       /* on an owner's Lease */
#define CREATED_ANNOTATION "baton.dev/created-at" /* finer than creationTimestamp */
#define REPORT_ANNOTATION "baton.dev/report"      /* see report.h */
/* On the default owner's Lease, while `baton remove` removes the ownership keys. Its value is the
 * one id that is running, which then treats every resource without an owner label as its own. */
#define REMOVING_ANNOTATION "baton.dev/removing"

/* How long a restart of an operator may take before its owner id counts as stopped. */
#define RESTART_GRACE MINUTE

struct owner {
    char id[LABEL_VALUE_SIZE];
    struct lease_observation lease;
    int64_t created, created_tiebreak; /* `created` is in milliseconds since 1970 */
    char *report;                      /* JSON text, or NULL */
};

/* A zero-initialised struct is empty. */
struct owner_leases {
    struct vec owners; /* oldest first */
};

enum liveness {
    OWNER_NO_LEASE, /* the owner implements the protocol itself, has not started, or is gone */
    OWNER_RUNNING,
    OWNER_RESTARTING, /* it released its Lease less than a minute ago, for a new pod */
    OWNER_STOPPED,    /* it released its Lease */
    OWNER_EXPIRED,    /* its Lease has expired, or another id has taken the Lease over */
};

/* Returns the name of an owner's Lease. The caller frees it. */
char *owner_lease_name(const char *operator_name, const char *id);
char *default_lease_name(const char *operator_name);

/* Records a change to one of the operator's Leases. Returns the owner, or NULL if the Lease was
 * deleted or belongs to no owner. */
struct owner *owner_leases_observe(struct owner_leases *owner_leases, struct span lease, bool gone,
                                   int64_t now, int64_t wall);
/* Drops each owner whose id is not in `ids`, a vec of strings. */
void owner_leases_retain(struct owner_leases *owner_leases, const struct vec *ids);
/* Call this after losing contact with the API server. The process then cannot tell how long any
 * Lease has gone without renewal. */
void owner_leases_mark_stale(struct owner_leases *owner_leases, int64_t now);
void owner_leases_free(struct owner_leases *owner_leases);

struct owner *owner_leases_find(const struct owner_leases *owner_leases, const char *id);

/* These two functions accept NULL. The Leases alone cannot show that an id without a Lease is
 * dead. */
enum liveness owner_liveness(const struct owner *owner, int64_t now);
bool owner_alive(const struct owner *owner, int64_t now);
/* Returns when the owner stops counting as alive, unless its Lease changes first. */
int64_t owner_alive_until(const struct owner *owner);
const char *liveness_name(enum liveness liveness);

#endif
