/* Tells a webhook when one of Baton's objects fails, or completes an upgrade. The URL is in a
 * Secret, since it is often a credential. Without that Secret, nothing is sent. */
#ifndef BATON_RUNTIME_NOTIFICATIONS_H
#define BATON_RUNTIME_NOTIFICATIONS_H

#include "base/json.h"
#include "kube/client/client.h"

struct notifications;

struct notifications *notifications_new(struct kube *kube);
/* Drops what has not been sent. Accepts NULL. */
void notifications_free(struct notifications *notifications);
/* Queues a notification if the object's new status, which has been stored, calls for one. */
void notifications_observe(struct notifications *notifications, const json_t *object,
                           const json_t *status);

#endif
