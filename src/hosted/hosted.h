/* What the rest of Baton may use of src/hosted/: the HostedCluster controller, reading a
 * HostedCluster, pushing and pulling releases, and the work on etcd's volumes. */
#ifndef BATON_HOSTED_HOSTED_H
#define BATON_HOSTED_HOSTED_H

#include "hosted/etcd_files.h"
#include "hosted/kinds.h"
#include "hosted/network.h"
#include "hosted/plan/history.h"
#include "hosted/release/pull.h"
#include "hosted/release/push.h"
#include "hosted/release/release.h"
#include "oci/reference.h"
#include "runtime/part.h"

extern const struct part part_hosted;

#endif
