/* The owners of an operator's resources, as their Leases show them. Pure.
 *
 * Each id has the Lease baton-OPERATOR.ID. The Lease baton-OPERATOR has no holder: its owner label
 * names the default owner, and it moves like any resource. */
#ifndef BATON_HANDOFF_ROSTER_H
#define BATON_HANDOFF_ROSTER_H

#include "base/json.h"
#include "base/vec.h"
#include "handoff/keys.h"
#include "kube/lease.h"

#define OPERATOR_LABEL "baton.dev/operator"       /* on both kinds of Lease */
#define OWNER_ID_LABEL "baton.dev/owner-id"       /* on an owner's */
#define CREATED_ANNOTATION "baton.dev/created-at" /* finer than creationTimestamp */
#define REPORT_ANNOTATION "baton.dev/report"      /* see report.h */

struct owner {
    char id[LABEL_VALUE_SIZE];
    struct lease_sight lease;
    int64_t created, created_tiebreak; /* since 1970 */
    char *report;                      /* JSON text, or NULL */
    bool listed;
};

/* Zero-initialised is empty. */
struct roster {
    struct vec owners; /* oldest first */
};

enum liveness {
    OWNER_UNLEASED, /* speaks the protocol itself, or has not started: counts as alive */
    OWNER_RUNNING,
    OWNER_STOPPED, /* it released its Lease */
    OWNER_SILENT,  /* its Lease has run out, or is in a claimant's hands */
};

/* To be freed. */
char *owner_lease_name(const char *operator, const char * id);
char *default_lease_name(const char *operator);

/* Feed it one operator's Leases. Returns the owner, or NULL if the Lease is gone or no owner's. */
struct owner *roster_see(struct roster *roster, struct span lease, bool gone, int64_t now,
                         int64_t wall);
/* Around a list: owners that it does not show are dropped. */
void roster_list_begin(struct roster *roster);
void roster_list_end(struct roster *roster);
/* This process was out of touch, so it cannot tell how long any Lease has gone unrenewed. */
void roster_doubt(struct roster *roster, int64_t now);
void roster_free(struct roster *roster);

struct owner *roster_find(const struct roster *roster, const char *id);
/* The id whose Lease was created last, or NULL. */
const char *roster_newest(const struct roster *roster);

/* Both accept NULL. */
enum liveness owner_liveness(const struct owner *owner, int64_t now);
bool owner_alive(const struct owner *owner, int64_t now);
const char *liveness_name(enum liveness liveness);

#endif
