/* What lets the operator, and nobody else, use the sidecar: a certificate and a token.
 *
 * A running operator never reads its kubeconfig again, so they are kept beside it, with the port,
 * for the sidecar's next start. */
#ifndef BATON_SIDECAR_ACCESS_H
#define BATON_SIDECAR_ACCESS_H

#include <openssl/types.h>

#include "base/json.h"
#include "sidecar/sidecar.h"

struct access {
    json_t *state;
    SSL_CTX *tls;
};

/* Loads them or makes new ones. It writes nothing. */
int access_open(struct access *access, const struct sidecar_options *options, struct error *err);
void access_close(struct access *access);

int access_last_port(const struct access *access); /* or 0 */
/* Writes the kubeconfig and, if asked, a service account's three files. */
int access_publish(struct access *access, const struct sidecar_options *options, int port,
                   const char *namespace, struct error *err);
bool access_allows(const struct access *access, const char *authorization);

#endif
