/* All that the sidecar knows of each resource, whoever owns it.
 *
 * It learns from its own watches and from every reply that it sees, and keeps the newest by
 * resourceVersion, so a lagging watch can never undo what a write has shown. */
#ifndef BATON_SIDECAR_LEDGER_H
#define BATON_SIDECAR_LEDGER_H

#include "base/map.h"
#include "kube/watch.h"
#include "sidecar/plan.h"

/* A kind that is handed off, or the default owner's Lease. */
struct source {
    const struct kind *kind;
    char *name;          /* "deployments.apps" */
    const char *follows; /* for a follower: the field that names its leader */
    bool whole;          /* metadata is not enough to know all of it */
    struct vec feeds;
};

enum presence { PRESENCE_UNKNOWN, PRESENCE_LIVING, PRESENCE_GONE };

/* There is one for each resource, so small members stand together. */
struct resource {
    struct source *source;
    const char *namespace, *name;

    /* As the API server has it. */
    char *uid, *labels;
    const char *last_owner;
    int64_t version;
    int64_t stale_below; /* a version that it is known to have reached */
    struct marks marks;
    const char *busy;        /* the --busy-when that holds, or NULL */
    struct resource *parent; /* a follower's leader, or an unlabelled resource's owner; pinned */
    struct vec dependents;   /* those whose parent it is */
    int64_t changed_hands_at, gained_version;
    enum presence presence;
    bool terminating;

    /* As the operator has been shown it. */
    bool shown_deleted;
    int64_t shown_version;
    uint64_t showing;      /* the sight's count when it came into view */
    int64_t snatched_at;   /* it left the view with no drain, so maybe in mid-reconcile */
    int64_t omitted_until; /* a recent list left it out */

    /* The operator's writes for it. */
    unsigned writes, tunnels;
    int64_t last_write_at, unsettled_until;
    bool missed;

    /* Its move. */
    enum move_wait wait;
    struct move_state move;
    char *blocked;          /* why the server did not take the release */
    int64_t conflict_below; /* one more than the version at which a patch last met a conflict */
    struct loan *loan;

    unsigned pins;
    int64_t heard_at;
    char key[]; /* as report_name() */
};

struct ledger_handler {
    void (*changed)(struct resource *resource, void *arg);
    void (*listed)(void *arg); /* a list has ended */
};

struct ledger {
    /* Set these, and zero the rest. */
    struct kube *kube;
    const char *me;
    const struct keys *keys;
    const struct vec *busy_when;
    bool share_unowned;
    struct ledger_handler handler;
    void *arg;

    struct vec sources;
    struct resource *default_owner; /* the Lease; NULL while observing */
    struct map resources;
    struct map suspects;  /* at least those that are not plainly this owner's and in its view */
    struct vec other_ids; /* every other owner id that was seen on a resource */
    struct timer *sweeper;
    struct error failure; /* the last that was logged */
};

/* An empty `namespaces` means all. The first source is the one that followers name. */
void ledger_add_source(struct ledger *ledger, const struct kind *kind, const char *follows,
                       const struct vec *namespaces);
void ledger_add_default_owner(struct ledger *ledger, const char *namespace, const char *name);
void ledger_relist(struct ledger *ledger);
bool ledger_listed(const struct ledger *ledger);
/* And no watch has failed since. */
bool ledger_current(const struct ledger *ledger);
/* Runs the loop until it has listed. */
int ledger_await(struct ledger *ledger, int64_t timeout_ms, struct error *err);
/* Adds each watch's position, as a report has them; 0 unless `sure`. */
void ledger_positions(const struct ledger *ledger, bool sure, json_t *positions);
/* Forgets the deleted resources that are too old, or too many. It runs by itself each minute. */
void ledger_sweep(struct ledger *ledger, int64_t now);
void ledger_free(struct ledger *ledger);

/* By name, or by an ownerReference. The default owner's Lease is not among them. */
struct source *ledger_source(const struct ledger *ledger, const char *group, const char *plural);
struct source *ledger_source_of(const struct ledger *ledger, struct span reference);
struct resource *ledger_find(const struct ledger *ledger, const struct source *source,
                             const char *namespace, const char *name);
/* Makes an entry if there is none. NULL if the namespace is not watched. An entry that is not
 * living stays past this turn of the loop only while it is pinned. */
struct resource *ledger_entry(struct ledger *ledger, struct source *source, const char *namespace,
                              const char *name);

/* Learns from a reply. It ignores one that is not the object itself, such as a Table. */
void ledger_learn(struct ledger *ledger, struct source *source, struct span object);
/* Sends a live read. Its callback must pass the reply to ledger_learn_reply(), with the version
 * that the resource had now; that returns false if the read failed. */
struct kube_call *ledger_read(struct ledger *ledger, const struct resource *resource,
                              void (*done)(const struct kube_reply *, void *), void *arg);
bool ledger_learn_reply(struct ledger *ledger, struct resource *resource, int64_t version_before,
                        const struct kube_reply *reply);
const char *source_accept(const struct source *source);

/* True if the id is new. */
bool ledger_note_id(struct ledger *ledger, const char *id);
void ledger_suspect(struct ledger *ledger, struct resource *resource);
/* By its label; for one that is gone, by its last label. */
bool ledger_is_mine(const struct ledger *ledger, const struct resource *resource);
bool resource_stale(const struct resource *resource);

#endif
