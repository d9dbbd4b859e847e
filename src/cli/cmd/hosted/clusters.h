/* Describes the kind HostedCluster to the `baton hosted` commands. */
#ifndef BATON_CLI_CMD_HOSTED_CLUSTERS_H
#define BATON_CLI_CMD_HOSTED_CLUSTERS_H

#include "cli/common/baton_kind.h"

extern const struct baton_kind baton_kind_hosted_cluster;

/* Opens the session, and gets the HostedCluster that the command's only argument names. Returns 0,
 * -1 or MISUSE. */
int hosted_cluster_read(const struct arguments *arguments, const struct kube_options *options,
                        struct session *session, json_t **ret, struct error *err);
/* Returns the administrator's kubeconfig, parsed. */
json_t *hosted_cluster_kubeconfig(const struct session *session, const json_t *cluster,
                                  struct error *err);

#endif
