/* Makes and renews a plane's keys, certificates and kubeconfigs. This code does no I/O, but it is
 * not pure, because it generates random keys. */
#ifndef BATON_HOSTED_PLAN_SECRETS_H
#define BATON_HOSTED_PLAN_SECRETS_H

#include "hosted/plan/view.h"

/* Computes the wanted data of a plane's Secrets. `pki` and `kubeconfigs` are the current data of
 * those Secrets. They and `endpoint` may be NULL. A CA or the service account key is generated only
 * if it is absent, and is never replaced. */
void secrets_make(const char *namespace, const char *endpoint, const struct hosted_network *network,
                  const json_t *pki, const json_t *kubeconfigs, int64_t wall, struct secrets *ret);
void secrets_free(struct secrets *secrets);

#endif
