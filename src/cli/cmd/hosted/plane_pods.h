/* Finds the pods of a hosted control plane that are not Ready, for `baton doctor` and `baton
 * why`. */
#ifndef BATON_CLI_CMD_HOSTED_PLANE_PODS_H
#define BATON_CLI_CMD_HOSTED_PLANE_PODS_H

#include "base/json.h"
#include "kube/client/client.h"

/* Adds a message to the array `sentences` for each of the first few such pods. Adds nothing if
 * `cluster` is not a HostedCluster, or if the user may not list the pods. Runs the event loop. */
void control_plane_add_unready_pods(struct kube *kube, const json_t *cluster, json_t *sentences);

#endif
