/* The credentials that let the operator, and nobody else, use the sidecar: a certificate and a
 * token.
 *
 * A running operator never reads its kubeconfig again. So the credentials and the port are saved in
 * a state file beside the kubeconfig, and a restarted sidecar reuses them.
 *
 * In an injected pod the operator gets a copy of the pod's real service account folder, whose token
 * the sidecar accepts too. The copied token and CA still work with other servers, such as Vault. */
#ifndef BATON_PROXY_ACCESS_H
#define BATON_PROXY_ACCESS_H

#include <openssl/types.h>

#include "base/error.h"
#include "base/json.h"
#include "base/loop.h"
#include "proxy/options.h"

struct access {
    json_t *state;
    SSL_CTX *tls;
    const struct proxy_options *options;
    json_t *copied; /* the digest of each file that was copied from the real folder, by name */
    struct timer *timer;
    bool failing; /* the last copy of the folder failed, and the failure has been logged */
};

/* Loads the credentials from the state file, or generates new ones. Writes no file. */
int access_open(struct access *access, const struct proxy_options *options, struct error *err);
void access_close(struct access *access);

/* Returns eight random hexadecimal digits, which stay the same when the sidecar restarts. */
const char *access_identity(const struct access *access);
int access_last_port(const struct access *access); /* 0 on the first start */
/* Writes the operator's kubeconfig, the state file and, with --write-service-account, a service
 * account folder. */
int access_publish(struct access *access, const struct proxy_options *options, int port,
                   const char *namespace, struct error *err);
/* Keeps the operator's service account folder in sync with the real one, whose token rotates. Call
 * this after access_publish(). It borrows `options`, and does nothing outside an injected pod. */
void access_follow(struct access *access, const struct proxy_options *options,
                   struct event_base *loop);
bool access_allows(const struct access *access, const char *authorization);

#endif
