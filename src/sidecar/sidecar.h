/* The sidecar: a loopback proxy that gives the ownership protocol to an unmodified operator. */
#ifndef BATON_SIDECAR_SIDECAR_H
#define BATON_SIDECAR_SIDECAR_H

#include "base/duration.h"
#include "runtime/daemon.h"

/* One field per flag. Strings are borrowed; NULL is "not given". */
struct sidecar_options {
    struct daemon_options daemon;
    const char *operator, * owner_id;
    struct vec resources, followers, child_labels, election_leases, busy_when, watch_namespaces;
    const char *key_prefix, *unowned;
    const char *listen, *write_kubeconfig, *write_service_account;
    int64_t lease_duration, write_timeout, quiet_period, quiet_timeout, busy_timeout;
    bool observe;
};

#define SIDECAR_DEFAULTS                                                                     \
    {                                                                                        \
        .lease_duration = 15 * SECOND, .write_timeout = 15 * SECOND, .quiet_period = SECOND, \
        .quiet_timeout = 10 * SECOND, .busy_timeout = 10 * MINUTE                            \
    }

/* All that can be checked without a cluster. */
int sidecar_check(const struct sidecar_options *options, struct error *err);
/* Serves until a signal. If it cannot start, it has changed nothing. */
int sidecar_run(const struct sidecar_options *options, struct error *err);

/* Below the ranges of node ports and of outgoing connections. */
#define INJECT_LISTEN "127.0.0.1:28466"
#define INJECT_METRICS_PORT "28467"

/* `baton inject`. Strings are borrowed; NULL is "not given". */
struct inject_options {
    struct sidecar_options sidecar;
    const char *image, *workload, *container, *suffix, *namespace;
    struct vec arguments; /* for the sidecar, but for its identity, addresses and files */
};

/* All that can be checked without the manifest. */
int inject_check(const struct inject_options *options, struct error *err);
/* Adds the manifest, with the sidecar and its rights, to `out`, and strings to be freed to
 * `warnings`. `name` is for messages. */
int inject(const struct inject_options *options, struct span text, const char *name,
           struct buf *out, struct vec *warnings, struct error *err);

#endif
