/* The state of one call of plan_nodes(), and the functions that its files share. Each file calls
 * only files that are listed after it.
 *
 *   plan.c           reads the spec, the status and the view, and runs the pass
 *   status.c         writes the phase, the conditions, status.active and status.counts
 *   start.c          chooses the nodes that start an update
 *   stages.c         moves one node through the stages of an update
 *   unfinished.c     handles the stage Held
 *   relocate.c       moves the controller off its own node
 *   drain.c          evicts pods and waits for volumes to detach
 *   writes.c         plans the writes to Nodes and NodeUpdates
 *   daemon_pods.c    waits for DaemonSet pods and static pods after an update
 *   check_wait.c     makes the next node wait for spec.checks
 *   control_plane.c  lets only one control-plane node update at a time
 *   setbacks.c       records failed and postponed nodes in status.setbacks
 *   host.c           changes a node's stage and message
 */
#ifndef BATON_NODE_CONTROLLER_PASS_H
#define BATON_NODE_CONTROLLER_PASS_H

#include "node/controller/plan.h"

/* A NodeRollout's name and spec. All strings but the selectors are borrowed from the object. */
struct node_spec {
    const char *name, *topology_key;
    struct update_target target;
    char *selector;
    char *blocking_pods; /* NULL if no pod blocks a drain */
    int64_t drain_timeout, drain_delay, update_timeout, soak;
    size_t max_failures;
    bool delete_empty_dir, force, exclude_from_load_balancers, refuse_in_place, paused, deleted;
};

/* A node in any stage but NODE_IDLE is active: it is listed in status.active, and takes one of the
 * slots that maxUnavailable allows. The rules compare stages, so their order matters. */
enum node_stage {
    NODE_IDLE,
    NODE_PREPARING,
    NODE_RELOCATING,
    NODE_DRAINING,
    NODE_UPDATING,
    NODE_RESTORING,
    NODE_SOAKING,
    NODE_HELD,
    NODE_STAGES
};

/* One machine as a pass sees it: its Node, its NodeUpdate and its entry in status.active. */
struct host {
    const struct cached *entry;        /* the cached Node */
    const struct cached *update_entry; /* the cached NodeUpdate of the same name, or NULL */
    const struct node *node;
    /* NULL unless the NodeUpdate belongs to this very Node, and this rollout is responsible for it.
     */
    const struct node_update *update;
    /* What the agent reports. It is DUE_UNKNOWN until the agent has checked for this rollout's
     * target. */
    enum update_due due;
    bool selected;      /* This rollout selects the node, and no older rollout does. */
    bool own;           /* The controller runs on this node. */
    bool agent_stopped; /* The agent's pod is not Ready, so its last report may be stale. */

    /* These fields are stored in the node's entry in status.active. */
    enum node_stage stage;
    int64_t since; /* when the stage began */
    char attempt[64], message[512];
    bool in_place; /* The node is updated while the controller still runs on it. */
    /* The agent has begun to install the update, so the node stays cordoned until the result is
     * verified. */
    bool changed;
    bool pods_accepted; /* A user has accepted the node although daemon pods are not Ready. */
    char boot_id[129];  /* the Node's boot ID when its drain ended */
    /* When the node's last evicted pod was gone. Set only if pods that stay have volume claims, so
     * that Baton can only wait a fixed time for volumes to detach. */
    int64_t emptied_at;

    /* These fields are computed again in each pass. */
    bool stalled;     /* The node keeps its slot, and is not expected to continue without help. */
    int64_t retry_at; /* when a postponed node may start again; 0 for other nodes */
    bool cleaned_up;  /* No write of an earlier attempt is left to undo. */
};

struct node_pass {
    const struct pass *input;
    const struct node_view *view;
    struct node_spec spec;
    struct plan *plan;
    json_t *status;

    struct vec hosts;         /* every node of the cluster, sorted by name */
    struct vec control_plane; /* the members of `hosts` that are control-plane nodes */
    struct host *own;         /* the controller's node; NULL if it runs outside the cluster */
    size_t limit;             /* maxUnavailable as a number of nodes */
    size_t disrupted;         /* nodes that are down or cordoned, or about to be cordoned */
    size_t others_due;        /* nodes that must be updated before the controller's own node */
    bool may_start;           /* No pause, closed window or maxFailures forbids new attempts. */
};

/* Totals over the selected and the active nodes, and example nodes to name in messages. */
struct node_counts {
    size_t selected, due, unknown, unavailable, active, stalled, failed;
    const struct host *first_active, *first_working, *first_down, *first_unknown;
    const struct host *first_elsewhere; /* a node that another rollout is updating */
    const struct host *awaited; /* a node whose agent has not answered the recheck request */
};

/* host.c */

extern const char *const node_stage_names[NODE_STAGES];

/* True if this rollout must handle a cordon or a NodeUpdate that is marked with the name `rollout`.
 * A rollout handles its own marks, and the marks of rollouts that have been deleted. */
bool is_responsible_for(const struct node_pass *pass, const char *rollout);

static inline bool host_is_down(const struct host *host)
{
    return !host->node->ready || host->node->unschedulable;
}

/* True if the node is selected and its agent reports an available update. */
bool host_is_due(const struct host *host);
/* True if the Node reports a different boot ID than it had when the update began. */
bool host_has_rebooted(const struct host *host);
/* True if the node's update needs no reboot, so that the host has not been restarted for it. */
bool host_skips_reboot(const struct host *host);
/* Returns the spec's target, except that an update which was begun with a reboot still needs one.
 */
struct update_target host_target(const struct node_pass *pass, const struct host *host);
/* True if the node's kubelet is known to have run since the update: it reports a new boot ID, or it
 * has renewed its Lease after an update without a reboot. */
bool host_is_back(const struct node_pass *pass, const struct host *host);
/* Sets the node's message to say that its kubelet has not renewed its Lease yet. */
void host_await_kubelet(const struct node_pass *pass, struct host *host);
/* Orders a vec of struct host by node name, for vec_sort(). */
int host_compare_names(const void *a, const void *b);

void host_enter(struct node_pass *pass, struct host *host, enum node_stage stage);
/* Sets the message that status.active shows for the node. */
void host_set_message(struct host *host, const char *template, ...) PRINTF(2, 3);
/* True if the node has been in its stage for `duration`. Also schedules a pass for that time. */
bool host_waited(struct node_pass *pass, const struct host *host, int64_t duration);
void host_begin_attempt(struct node_pass *pass, struct host *host);
/* Ends the node's attempt. The node frees its slot, or enters the stage Held if the agent has
 * already begun to install the update. */
void host_stop(struct node_pass *pass, struct host *host);

/* setbacks.c */

/* Returns the node's entry in status.setbacks, or NULL. */
json_t *setback_of(const struct node_pass *pass, const struct host *host);
/* True if `setback` records a failure. False if it records a postponement, or is NULL. */
bool setback_is_failure(const json_t *setback);
void setback_remove(struct node_pass *pass, const struct host *host);
bool host_has_failed(const struct node_pass *pass, const struct host *host);
/* Records that the node has failed, and leaves the node in its stage. */
void host_fail(struct node_pass *pass, const struct host *host, const char *reason);
/* Ends the node's attempt and records why. If `retry_after` is 0, the node has failed. Otherwise
 * the node is postponed for that many milliseconds. */
void host_set_back(struct node_pass *pass, struct host *host, const char *reason,
                   int64_t retry_after);

/* control_plane.c */

/* If `host` is a control-plane node, names another control-plane node that is down, active or
 * failed, and so keeps `host` from starting. Returns NULL if there is none. The caller frees the
 * text. */
char *control_plane_obstacle(const struct node_pass *pass, const struct host *host);
bool control_plane_blocks(const struct node_pass *pass, const struct host *host);

/* check_wait.c */

/* Sets status.lastNodeEndedAt if a node has freed its slot in this pass. */
void note_ended_nodes(struct node_pass *pass);
/* Returns a check that keeps further nodes from starting, or NULL. */
const struct check_result *awaited_check(const struct node_pass *pass);
/* Returns a message about awaited_check(), which the caller frees, and sets the condition's reason.
 * Returns NULL if no check is awaited. */
char *describe_awaited_check(const struct node_pass *pass, const char **reason);

/* daemon_pods.c */

/* Returns the value for PODS_BEFORE_ANNOTATION. The caller frees it. */
char *daemon_pods_snapshot(const struct node_pass *pass, const struct host *host);
/* True if the node's daemon pods have restarted since the snapshot and are Ready. Otherwise the
 * node's message names a missing pod. */
bool daemon_pods_are_ready(const struct node_pass *pass, struct host *host);

/* writes.c. Each write_*() that returns a bool returns true if the object is already as wanted.
 * Otherwise it adds a write to the plan and returns false. */

enum cordon_level {
    CORDON_NONE,
    CORDON_TAINT,     /* only UPDATING_TAINT */
    CORDON_FULL,      /* spec.unschedulable and UPDATING_TAINT */
    CORDON_UNTAINTED, /* only spec.unschedulable */
};
bool write_cordon(struct node_pass *pass, const struct host *host, enum cordon_level wanted);
/* Removes Baton's marks from the node, but leaves the cordon for an administrator to undo. */
bool write_left_cordoned(struct node_pass *pass, const struct host *host);
/* Sets spec.action of the node's NodeUpdate. ALLOW_WAIT also sets its target. */
bool write_allowed(struct node_pass *pass, const struct host *host, enum allowed_action allowed);
/* Sets spec.rollCall of the node's NodeUpdate, which makes the agent check for an update again. */
bool write_recheck_token(struct node_pass *pass, const struct host *host,
                         const char *recheck_token);
/* Gives a selected node its NodeUpdate and DUE_LABEL, and removes both from any other node. */
bool write_bookkeeping(struct node_pass *pass, const struct host *host);
/* Returns why the last write to the node or its NodeUpdate failed, or NULL. */
const char *write_failure(const struct node_pass *pass, const struct host *host);

/* drain.c. With any result but DRAIN_DONE, the node's message says what is in the way. */

enum drain_result { DRAIN_DONE, DRAIN_WAITING, DRAIN_REFUSED };
/* Checks that the spec allows every pod of the node to be evicted. Plans no write. */
enum drain_result drain_check(struct node_pass *pass, struct host *host);
/* Returns how far the drain is. If `evict` is true, also plans evictions of the remaining pods. */
enum drain_result drain_node(struct node_pass *pass, struct host *host, bool evict);

/* relocate.c */

enum relocation { RELOCATION_WAITING, RELOCATION_IMPOSSIBLE };
/* Starts a replacement for the controller's pod on another node, and yields leadership to it. */
enum relocation relocate(struct node_pass *pass, struct host *host);
/* Deletes a displaced controller pod that has been replaced. If this process's own pod is displaced
 * and its relocation has ended, returns that pod to its ReplicaSet. */
void clean_up_displaced(struct node_pass *pass);
/* True if this process's pod has been taken out of its ReplicaSet. */
bool controller_is_displaced(const struct node_pass *pass);

/* unfinished.c */

void advance_held(struct node_pass *pass, struct host *host);

/* stages.c */

/* Moves the node through as many stages as it can in this pass, and plans the last one's writes. */
void host_advance(struct node_pass *pass, struct host *host);

/* start.c */

/* Begins an attempt on as many due nodes as the limits allow, and adds them to `counts`. */
void start_hosts(struct node_pass *pass, struct node_counts *counts);

/* status.c */

void set_active_and_counts(struct node_pass *pass, const struct node_counts *counts);
void set_phase_and_conditions(struct node_pass *pass, const struct node_counts *counts);

#endif
