/* The webhook's certificates. All replicas share one certificate authority in a Secret, and each
 * issues and renews its own serving certificate. */
#ifndef BATON_MANAGED_WEBHOOK_AUTHORITY_H
#define BATON_MANAGED_WEBHOOK_AUTHORITY_H

#include <openssl/types.h>

#include "kube/client/client.h"

/* The Secret, and the Service, in the controller's namespace. */
#define WEBHOOK_NAME "baton-webhook"
#define AUTHORITY_CERTIFICATE_KEY "ca.crt"

struct authority;

/* Keeps a certificate for `names` (as in struct certificate_request) in `tls`, which is borrowed.
 */
struct authority *authority_start(struct kube *kube, SSL_CTX *tls, const char *names);
void authority_stop(struct authority *authority); /* accepts NULL */

#endif
