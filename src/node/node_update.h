/* The NodeUpdate, through which the controller and one node's agent talk. The controller writes the
 * spec, which says how far the agent may go. The agent writes the status, which says how far it has
 * got. Each try at updating the node is an attempt, and has an ID that the controller chooses. */
#ifndef BATON_NODE_NODE_UPDATE_H
#define BATON_NODE_NODE_UPDATE_H

#include "base/json.h"

/* The controller sets this annotation on a NodeUpdate when it allows the update. The value is a
 * JSON object that maps each daemon pod of the node to its run hash, or to false if it was not
 * Ready. */
#define PODS_BEFORE_ANNOTATION "baton.dev/pods-before"

/* The values of spec.action. Each value also allows what the earlier ones allow. */
enum allowed_action { ALLOW_WAIT, ALLOW_PREPARE, ALLOW_UPDATE };

/* The values of status.updateAvailable: absent, false and true. */
enum update_due { DUE_UNKNOWN, DUE_NO, DUE_YES };

/* The values of status.step. The rules compare steps, so their order matters. */
enum update_step {
    UPDATE_NOT_STARTED,
    UPDATE_PREPARING,
    UPDATE_PREPARED,
    UPDATE_APPLYING,
    UPDATE_VERIFYING, /* only without a reboot */
    UPDATE_REBOOTING,
    UPDATE_REBOOTED,
    UPDATE_UPDATED, /* only without a reboot */
    UPDATE_FAILED,
};

/* The fields targetVersion and reboot, which the controller copies from the NodeRollout. It changes
 * them only together with the action Wait, so one attempt has one target. */
struct update_target {
    const char *version; /* NULL or "" leaves the choice to the provider */
    bool no_reboot;
};

/* A NodeUpdate's status. The strings are borrowed. NULL and "" both mean that a field is absent. */
struct node_update_status {
    int64_t observed_generation;
    enum update_due due;
    enum update_step step;
    const char *attempt;       /* the attempt that `step` belongs to */
    const char *recheck_token; /* the value of spec.rollCall when the agent's last check began */
    struct update_target checked_for; /* the spec's target when the agent's last check began */
    const char *provider, *boot_id, *current_version, *target_version;
    const char *reboot_from, *updated_from; /* the host's boot ID and version before the update */
    const char *reason, *message;
};

struct node_update {
    int64_t generation;
    const char *node_uid;    /* the UID in the ownerReference to the Node */
    const char *pods_before; /* the value of PODS_BEFORE_ANNOTATION */
    const char *rollout, *attempt;
    enum allowed_action action;
    struct update_target target;
    /* The value of spec.rollCall. A new value asks the agent to check for an update again. */
    const char *recheck_token;
    struct node_update_status status;
    struct vec strings; /* owns the strings that node_update_read() has put in the other fields */
};

/* Reads a NodeUpdate from its JSON text. The caller frees the result with node_update_free(). */
struct node_update node_update_read(struct span object);
void node_update_free(struct node_update *update);
/* Returns the agent's step in the spec's attempt. A step of an earlier attempt does not count. */
enum update_step node_update_step(const struct node_update *update);
const char *allowed_action_name(enum allowed_action action);

bool update_target_same(const struct update_target *a, const struct update_target *b);
/* Returns an object with the target's two fields, for a merge patch. A default is null. */
json_t *update_target_json(const struct update_target *target);

/* Returns the status for a merge patch, in which every absent field is null. */
json_t *node_update_status_json(const struct node_update_status *status);
bool node_update_status_same(const struct node_update_status *a,
                             const struct node_update_status *b);

#endif
