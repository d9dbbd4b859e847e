/* Where the proxy listens, and where it writes the operator's credentials. */
#ifndef BATON_PROXY_OPTIONS_H
#define BATON_PROXY_OPTIONS_H

#include <stdbool.h>

/* Strings are borrowed for as long as the proxy runs. */
struct proxy_options {
    const char *listen; /* HOST:PORT; NULL is the previous run's port, or a free one, on loopback */
    int listener;       /* a listening socket, which the proxy takes over instead; 0 if none */
    const char *pod_ip; /* optional: one more address that the serving certificate is valid for */
    const char *write_kubeconfig;
    const char *write_service_account; /* optional */
    bool copy_pod_account; /* fill that folder from the pod's real service account folder */
};

#endif
