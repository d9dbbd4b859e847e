/* What every long-running command has: a log, a loop, a client, signals, and the endpoints
 * /metrics, /healthz and /readyz. */
#ifndef BATON_RUNTIME_DAEMON_H
#define BATON_RUNTIME_DAEMON_H

#include "kube/client/client.h"
#include "runtime/metrics.h"

struct daemon_options {
    struct kube_options kube;
    const char *metrics_address; /* NULL: no endpoints */
};

struct daemon_handler {
    void (*metrics)(struct buf *out, void *arg);
    /* Runs on SIGTERM or SIGINT. It must finish the writes, release the Leases, and call
     * daemon_exit(). */
    void (*stop)(void *arg);
    /* Optional. Does set-up that must not delay /readyz. It may run the loop. */
    void (*start)(void *arg);
};

struct daemon;

struct daemon *daemon_new(const struct daemon_options *options, struct error *err);
void daemon_free(struct daemon *daemon); /* accepts NULL */
struct kube *daemon_kube(const struct daemon *daemon);

/* Runs the loop until daemon_exit(), a second signal, or `grace_ms` after the first signal. /readyz
 * succeeds until the first signal, whether or not the process holds a Lease. */
void daemon_run(struct daemon *daemon, const struct daemon_handler *handler, void *arg,
                int64_t grace_ms);
void daemon_exit(struct daemon *daemon);

#endif
