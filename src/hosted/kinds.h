/* The kinds for hosted control planes, and the names, labels and annotations that Baton gives to
 * their objects. "Plane" is short for a hosted control plane. */
#ifndef BATON_HOSTED_KINDS_H
#define BATON_HOSTED_KINDS_H

#include "base/json.h"
#include "kube/object/kind.h"

/* These two annotations and the finalizer are set on a HostedCluster. */
#define FORCE_ANNOTATION "baton.dev/force-upgrade-to"
#define LOSS_ANNOTATION "baton.dev/accept-loss"
#define HOSTED_FINALIZER "baton.dev/hosted-control-plane"
/* Every object that Baton writes for a HostedCluster has this label. Its value is the
 * HostedCluster's UID. On a release's components, it is the UID of the first HostedCluster that had
 * the plane. */
#define CLUSTER_LABEL "baton.dev/hosted-cluster"
/* These annotations are on a plane's namespace, which can outlive its HostedCluster. They hold the
 * HostedCluster's NAMESPACE/NAME, and the version of the last release that began in the
 * namespace. */
#define OWNER_ANNOTATION "baton.dev/hosted-cluster-name"
#define VERSION_ANNOTATION "baton.dev/release-version"
/* These are on the namespace too. They hold the address ranges, unless both are the defaults, and a
 * copy of status.snapshots. */
#define NETWORK_ANNOTATION "baton.dev/network"
#define SNAPSHOTS_ANNOTATION "baton.dev/snapshots"
/* The namespace has this while a restore replaces etcd's data. Its value is the request's time. */
#define RESTORING_ANNOTATION "baton.dev/restoring"
/* This annotation on a component holds the hash of the manifest that was last applied. */
#define STAMP_ANNOTATION "baton.dev/manifest"
/* This annotation on a pod template holds a hash of the plane's certificates and the pod's
 * ConfigMaps, so that the pods are replaced when those change. */
#define INPUTS_ANNOTATION "baton.dev/inputs"

#define PKI_SECRET "pki"
#define KUBECONFIGS_SECRET "kubeconfigs"
/* The type of the Secret that publishes the admin kubeconfig. A Secret's type is immutable, so the
 * type distinguishes Baton's Secret from someone else's Secret of the same name. */
#define PUBLISHED_TYPE "baton.dev/kubeconfig"
#define PUBLISHED_KEY "kubeconfig"

#define SNAPSHOTS_CLAIM "baton-snapshots"
/* Baton's files and folders on a plane's volumes have names that begin with this. */
#define OWN_FILE_PREFIX "baton-"
/* Two reasons of the Degraded condition, and the stage from which a restore cannot be cancelled. */
#define SNAPSHOT_FAILED "SnapshotFailed"
#define RESTORE_FAILED "RestoreFailed"
#define RESTORE_REPLACING "Replacing"

extern const struct kind kind_hosted_cluster, kind_hosted_plane, kind_namespace;

/* True if a user has accepted this loss of data or keys, by naming it in the comma-separated
 * LOSS_ANNOTATION. */
bool loss_is_accepted(const json_t *cluster, const char *loss);

/* Returns the namespace name for a new plane of the HostedCluster. The caller frees it. */
char *plane_namespace(const json_t *cluster);
/* Returns the name of the Secret with the admin kubeconfig. The caller frees it. */
char *published_name(const json_t *cluster);
/* Returns the HostedCluster's NAMESPACE/NAME. The caller frees it. */
char *owner_name(const json_t *cluster);
/* Returns the HostedCluster UID at the end of a plane's namespace name, or NULL if the name does
 * not have that form. */
const char *namespace_cluster(const char *namespace);

#endif
