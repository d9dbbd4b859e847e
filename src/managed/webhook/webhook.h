/* The webhook's server, which runs in every replica of the controller. */
#ifndef BATON_MANAGED_WEBHOOK_WEBHOOK_H
#define BATON_MANAGED_WEBHOOK_WEBHOOK_H

#include "runtime/part.h"

/* These are the `serve` and `stop_serving` of struct part. */
void *webhook_start(struct kube *kube, struct discovery *discovery,
                    const struct part_settings *settings, struct error *err);
void webhook_stop(void *webhook);

#endif
