/* The kinds of hosted control planes, and the names that Baton gives to what it makes for them. */
#ifndef BATON_HOSTED_KINDS_H
#define BATON_HOSTED_KINDS_H

#include "base/json.h"
#include "kube/kind.h"

/* On the HostedCluster. */
#define FORCE_ANNOTATION "baton.dev/force-upgrade-to"
#define HOSTED_FINALIZER "baton.dev/hosted-control-plane"
/* On all that is written for one. The value is its UID. */
#define CLUSTER_LABEL "baton.dev/hosted-cluster"
/* On a component: the stamp of the manifest that was last applied. */
#define STAMP_ANNOTATION "baton.dev/manifest"
/* On a pod template, so that pods roll when the certificates or their ConfigMaps change. */
#define INPUTS_ANNOTATION "baton.dev/inputs"

#define PKI_SECRET "pki"
#define KUBECONFIGS_SECRET "kubeconfigs"
/* A Secret's type cannot be edited, so it tells Baton's from another of the same name. */
#define PUBLISHED_TYPE "baton.dev/kubeconfig"
#define PUBLISHED_KEY "kubeconfig"

extern const struct kind kind_hosted_cluster, kind_hosted_plane, kind_secret, kind_namespace;

/* Both to be freed. */
char *plane_namespace(const json_t *cluster);
char *published_name(const json_t *cluster);
/* The UID that a plane's namespace ends in, or NULL if the name is not of that form. */
const char *namespace_cluster(const char *namespace);

#endif
