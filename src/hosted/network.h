/* The address ranges of a hosted cluster, and the addresses that follow from them. This code is
 * pure. */
#ifndef BATON_HOSTED_NETWORK_H
#define BATON_HOSTED_NETWORK_H

#include "base/error.h"
#include "base/json.h"

#define DEFAULT_POD_CIDR "10.244.0.0/16"
#define DEFAULT_SERVICE_CIDR "10.96.0.0/12"

/* The pointers borrow from the HostedCluster. */
struct hosted_network {
    const char *pod_cidr, *service_cidr;
    /* The addresses of the Services kubernetes and kube-dns in the hosted cluster. */
    char api_ip[16], dns_ip[16];
    /* Where workers reach the API server: spec.network.advertiseAddress, or else the host of
     * spec.endpoint if that is an IPv4 address. It is "" if there is neither. */
    char advertised[16];
};

int hosted_network_read(const json_t *cluster, struct hosted_network *ret, struct error *err);

#endif
