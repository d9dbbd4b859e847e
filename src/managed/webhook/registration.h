/* The MutatingWebhookConfiguration, which has one webhook for each ManagedOperator. Pure. */
#ifndef BATON_MANAGED_WEBHOOK_REGISTRATION_H
#define BATON_MANAGED_WEBHOOK_REGISTRATION_H

#include "base/json.h"
#include "kube/object/kind.h"

#define WEBHOOK_CONFIGURATION "baton"
#define WEBHOOK_PORT 9443
#define WEBHOOK_TIMEOUT (15 * SECOND)
#define WEBHOOK_PATH "/inject/" /* followed by NAMESPACE/NAME */

extern const struct kind kind_mutating_webhook;

struct webhook_endpoint {
    const char *address;   /* HOST:PORT to register a URL; NULL to register the Service */
    const char *namespace; /* the controller's */
    const char *ca_bundle; /* in base64 */
};

/* Returns the entry of `webhooks` for a ManagedOperator. */
json_t *webhook_entry(const json_t *managed, const struct webhook_endpoint *endpoint);
/* True if the configuration has the entry, apart from the defaults that the API server adds. */
bool webhook_is_registered(const json_t *configuration, const json_t *entry);

#endif
