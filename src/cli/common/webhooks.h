/* Finds the admission webhooks that can block Baton's updates. */
#ifndef BATON_CLI_COMMON_WEBHOOKS_H
#define BATON_CLI_COMMON_WEBHOOKS_H

#include "cli/common/object.h"

/* Returns an array of the webhooks that fail closed. Each gets two more members: `kind` and
 * `configuration`, the kind and the name of its webhook configuration. Runs the event loop. */
json_t *webhooks_failing_closed(struct kube *kube, struct error *err);
/* True if a rule of the webhook matches updates of the kind. `subresource` may be NULL. Selectors
 * and match conditions are not evaluated. */
bool webhook_intercepts_updates(const json_t *webhook, const struct kind *kind,
                                const char *subresource);
/* True if the webhook's Service has no ready pod. False if that cannot be found out. Runs the event
 * loop. */
bool webhook_has_no_ready_pod(struct kube *kube, const json_t *webhook);

#endif
