/* What the `baton hosted` commands share. */
#ifndef BATON_CLI_HOSTED_CLUSTERS_H
#define BATON_CLI_HOSTED_CLUSTERS_H

#include "cli/own_kind.h"

extern const struct own_kind own_hosted_cluster;

#endif
