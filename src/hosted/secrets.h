/* A plane's keys, certificates and kubeconfigs. It does no I/O, but makes random keys. */
#ifndef BATON_HOSTED_SECRETS_H
#define BATON_HOSTED_SECRETS_H

#include "hosted/view.h"

/* From the data that the two Secrets have now, or NULL. `endpoint` may be NULL. Authorities and the
 * service-account key are made only where they are absent, and never replaced. */
void secrets_make(const char *namespace, const char *endpoint, const json_t *pki,
                  const json_t *kubeconfigs, int64_t wall, struct secrets *ret);
void secrets_free(struct secrets *secrets);

#endif
