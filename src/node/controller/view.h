/* The view from which a NodeRollout's plan is made, and the pure functions that extract the view's
 * fields from Kubernetes objects. */
#ifndef BATON_NODE_CONTROLLER_VIEW_H
#define BATON_NODE_CONTROLLER_VIEW_H

#include "base/json.h"
#include "kube/informer/cache.h"
#include "node/kinds.h"
#include "node/node_update.h"
#include "runtime/checks.h"

#define DUE_LABEL "baton.dev/update-available"
#define UPDATING_TAINT "baton.dev/updating"
/* This annotation records what Baton has set on a Node, and so what Baton will undo: {"rollout":
 * NAME, "unschedulable": true, "loadBalancers": true, "karpenter": true, ...}. The member
 * "changedIn": BOOT_ID is added once the agent has begun to install the update. */
#define CORDON_ANNOTATION "baton.dev/cordon"
#define LOAD_BALANCER_LABEL "node.kubernetes.io/exclude-from-external-load-balancers"
/* A controller pod is displaced when it has been taken out of its ReplicaSet, so that a replacement
 * starts. The label keeps the pod's pod-template-hash, and the annotation names the rollout. */
#define DISPLACED_LABEL "baton.dev/displaced"
#define DISPLACED_BY_ANNOTATION "baton.dev/displaced-by"
#define CONTROLLER_PODS "app.kubernetes.io/name=baton,app.kubernetes.io/component=controller"

/* An autoscaler, and the annotation that keeps it from deleting a drained node. */
struct autoscaler {
    const char *name, *annotation;
};
enum { AUTOSCALERS = 2 };
extern const struct autoscaler autoscalers[AUTOSCALERS];

/* A cache keeps one of the following structs for each object, as the `data` of a struct cached. */

struct node {
    char *labels, *taints, *boot_id; /* `labels` and `taints` are JSON text. */
    bool ready, unschedulable, tainted;
    char *cordoned_by;  /* the rollout that CORDON_ANNOTATION names, or NULL */
    char *changed_in;   /* the boot ID in which the update began, or NULL */
    bool own_cordon;    /* Baton has set spec.unschedulable. */
    bool own_exclusion; /* Baton has set LOAD_BALANCER_LABEL. */
    bool left_cordoned, control_plane;
    struct {
        bool present, own; /* The autoscaler's annotation is set; Baton has set it. */
    } protections[AUTOSCALERS];
    /* the names of the volumes that are in use on the node or attached to it */
    struct vec volumes;
};

/* A pod on a node that is being updated. A daemon pod is a DaemonSet's pod or a static pod. */
struct pod {
    bool terminating, bare, empty_dir, ready;
    char *labels; /* JSON text, or NULL if the pod has finished */
    bool stays;   /* A drain does not evict this pod. */
    bool is_static;
    size_t claims; /* how many of the pod's volumes may be attached to the node */
    /* A hash that changes whenever the pod's containers restart. It is "" if the kubelet has
     * reported no containers. */
    char run_hash[17];
    /* For a daemon pod, a name that the pod's replacement will also have. It is "" for other
     * pods. */
    char daemon_name[];
};

/* A pod of the controller's Deployment. */
struct controller_pod {
    char *node, *hash, *displaced_hash, *displaced_by, *tolerations;
    bool ready, unschedulable, terminating;
};

/* The extract and release functions for each cache. The caller sets `changed`. */
extern const struct cache_handler node_reader, node_update_reader, pod_reader, stopped_agent_reader,
    controller_pod_reader;

/* What is watched of one node that is being updated. */
struct active_node {
    const struct map *pods; /* NULL until the pods have been listed */
    bool after_cordon;      /* The list was requested after the node was cordoned. */
    const char *problem;
    /* The kubelet has renewed its Lease since the agent found an update without a reboot done. */
    bool heartbeat;
    const char *heartbeat_problem;
};

struct node_view {
    /* True if every cache has synced. Otherwise the other fields may be incomplete, and `problem`
     * may say why. */
    bool known;
    const char *problem;

    const struct map *nodes, *updates, *controller_pods; /* maps of struct cached */
    /* The agent pods that are not Ready. The data of each struct cached is the name of the pod's
     * node. */
    const struct map *stopped_agents;
    /* this process's entry in `controller_pods`; NULL outside a pod */
    const struct cached *self;
    struct map pods; /* a struct active_node by node name, for each active node, and for each
                        control-plane node while one of them may be due */

    struct vec rollouts;        /* the names of all NodeRollouts */
    struct vec older_selectors; /* the node selectors of older NodeRollouts, as text */
    /* the names of nodes that are active or failed in other rollouts */
    struct vec busy_elsewhere;
    bool window_open;
    const char *window_problem;
    struct check_results checks;
};

/* True if the pod tolerates every NoSchedule taint. */
bool pod_tolerates_all(struct span pod);
/* True if the controller's pod tolerates every taint of the node that prevents scheduling. */
bool node_admits(const struct node *node, const struct controller_pod *peer);

#endif
