/* What a node rollout's plan is made from, and how it is picked out of objects. Pure. */
#ifndef BATON_NODE_VIEW_H
#define BATON_NODE_VIEW_H

#include "base/json.h"
#include "kube/cache.h"

#define DUE_LABEL "baton.dev/update-available"
#define UPDATING_TAINT "baton.dev/updating"
/* {"rollout": NAME, "unschedulable": true, "loadBalancers": true}: what Baton set, and will undo.
 */
#define CORDON_ANNOTATION "baton.dev/cordon"
#define LOAD_BALANCER_LABEL "node.kubernetes.io/exclude-from-external-load-balancers"
/* On a controller pod that has left its ReplicaSet: its pod-template-hash, and for which rollout.
 */
#define DISPLACED_LABEL "baton.dev/displaced"
#define DISPLACED_BY_ANNOTATION "baton.dev/displaced-by"
#define CONTROLLER_PODS "app.kubernetes.io/name=baton,app.kubernetes.io/component=controller"

/* Each of these is the data of a struct cached, and has a reader and a destructor for a cache. */

struct node {
    char *labels, *taints, *boot_id; /* the first two are JSON text */
    bool ready, unschedulable, tainted;
    char *cordoned_by; /* a rollout, or NULL */
    bool own_cordon, own_exclusion;
};

enum action_allowed { ALLOW_WAIT, ALLOW_PREPARE, ALLOW_UPDATE };
enum agent_step {
    AGENT_IDLE,
    AGENT_PREPARING,
    AGENT_PREPARED,
    AGENT_APPLYING,
    AGENT_REBOOTING,
    AGENT_REBOOTED,
    AGENT_FAILED
};
enum due { DUE_UNKNOWN, DUE_NO, DUE_YES };

/* A NodeUpdate. */
struct record {
    char *rollout, *attempt, *roll_call, *node_uid;
    enum action_allowed allowed;

    enum due due;
    enum agent_step step; /* IDLE unless the agent's attempt is the spec's */
    char *answered, *reason, *message, *reboot_from;
};

/* One that a drain has to deal with. */
struct pod {
    bool terminating, bare, empty_dir;
};

/* A pod of the controller's Deployment. */
struct peer {
    char *node, *hash, *displaced_hash, *displaced_by, *tolerations;
    bool ready, unschedulable, terminating;
};

extern const struct cache_handler node_reader, record_reader, pod_reader,
    peer_reader; /* less `changed` */

/* The pods of a node that holds a slot. */
struct node_pods {
    const struct map *pods; /* NULL until they are listed */
    bool after_cordon;      /* the list was asked for once the node was cordoned */
    const char *problem;
};

struct node_view {
    /* Unless this is true the rest may be incomplete, and `problem` may say why. */
    bool known;
    const char *problem;

    const struct map *nodes, *records, *peers; /* of struct cached */
    const struct cached *self;                 /* among the peers; NULL outside a pod */
    struct map pods;                           /* of struct node_pods, by node */

    struct vec rollouts;        /* the names of all that exist */
    struct vec older_selectors; /* strings */
    bool window_open;
    const char *window_problem;
};

bool pod_tolerates_all(struct span pod);
/* Whether the node has no taint that keeps such a pod away. */
bool node_admits(const struct node *node, const struct peer *peer);

#endif
