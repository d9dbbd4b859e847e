/* One pass of plan_nodes(), as its files share it:
 *
 *   plan.c      which nodes start, and the status      drain.c      evictions
 *   stages.c    one node's way through an update       relocate.c   the controller's own move
 *   writes.c    the writes to nodes and records
 */
#ifndef BATON_NODE_SWEEP_H
#define BATON_NODE_SWEEP_H

#include "node/plan.h"

/* It borrows from the object. */
struct node_spec {
    const char *name, *topology_key;
    char *selector;
    int64_t drain_timeout, drain_delay, update_timeout, soak;
    size_t max_failures;
    bool delete_empty_dir, force, exclude, refuse_in_place, paused, deleted;
};

enum node_stage {
    NODE_IDLE,
    NODE_PREPARING,
    NODE_RELOCATING,
    NODE_DRAINING,
    NODE_UPDATING,
    NODE_RESTORING,
    NODE_SOAKING
};

/* A node, with all that is known of it. */
struct host {
    const struct cached *entry, *record_entry; /* the second may be NULL */
    const struct node *node;
    const struct record *record; /* NULL unless it is this node's and this rollout's */
    bool selected, own;

    /* Its place in status.active, unless it is IDLE. */
    enum node_stage stage;
    int64_t since;
    char attempt[64], message[512];
    bool in_place;
    int64_t retry_at; /* of a candidate that was put off; else 0 */
    bool tidy;        /* nothing of an earlier attempt is left to undo */
};

struct sweep {
    const struct pass *pass;
    const struct node_view *view;
    struct node_spec spec;
    struct plan *plan;
    json_t *status;

    struct vec hosts; /* by name */
    struct host *own; /* NULL if the controller is on no node */
    size_t limit;
    size_t disrupted;  /* nodes that are down or cordoned, or about to be */
    size_t others_due; /* that have to go before the controller's own */
    bool may_start;
};

static inline bool host_is_down(const struct host *host)
{
    return !host->node->ready || host->node->unschedulable;
}

/* Whether a mark that names this rollout is this one's to deal with: its own, or a vanished one's.
 */
bool sweep_answers_for(const struct sweep *sweep, const char *rollout);

void host_enter(struct sweep *sweep, struct host *host, enum node_stage stage);
void host_say(struct host *host, const char *template, ...) PRINTF(2, 3);
/* Whether the stage has lasted that long. It asks for a pass at that time. */
bool host_waited(struct sweep *sweep, const struct host *host, int64_t duration);
void host_advance(struct sweep *sweep, struct host *host);
/* Gives up the node's slot. If `retry_after` is 0 it has failed; otherwise it is only put off. */
void host_set_back(struct sweep *sweep, struct host *host, const char *reason, int64_t retry_after);
json_t *setback_of(const struct sweep *sweep, const struct host *host);
void setback_remove(struct sweep *sweep, const struct host *host);

/* These plan a write if one is needed, and return true if none is. */
enum cordon { CORDON_NONE, CORDON_TAINT, CORDON_FULL, CORDON_IN_PLACE };
bool write_cordon(struct sweep *sweep, const struct host *host, enum cordon wanted);
bool write_allowed(struct sweep *sweep, const struct host *host, enum action_allowed allowed);
bool write_roll_call(struct sweep *sweep, const struct host *host, const char *roll_call);
/* The record and the label: there for a selected node, gone for any other. */
bool write_bookkeeping(struct sweep *sweep, const struct host *host);
/* Why the last write for a node failed, or NULL. */
const char *write_failure(const struct sweep *sweep, const struct host *host);

/* Each leaves a message on the host unless it is DRAIN_DONE. */
enum drain { DRAIN_DONE, DRAIN_WAITING, DRAIN_REFUSED };
/* Before the cordon: is there a pod that may not be evicted? */
enum drain drain_check(struct sweep *sweep, struct host *host);
enum drain drain_node(struct sweep *sweep, struct host *host, bool evict);

enum relocation { RELOCATION_WAITING, RELOCATION_IMPOSSIBLE };
/* Starts the controller's replacement on another node, and yields to it. */
enum relocation relocate(struct sweep *sweep, struct host *host);
/* Deletes a pod that has been replaced, and puts one back that was not. */
void settle_displaced(struct sweep *sweep);
bool controller_is_displaced(const struct sweep *sweep);

#endif
