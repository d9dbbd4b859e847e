/* Asks the API server what this client may do, so that a command can fail before its first write.
 * These run the loop. A server that will not say counts as allowing it. */
#ifndef BATON_KUBE_RIGHTS_H
#define BATON_KUBE_RIGHTS_H

#include "kube/client.h"
#include "kube/kind.h"

/* With no namespace: in all of them. With no name: on any object. */
bool rights_denied(struct kube *kube, const char *verb, const struct kind *kind,
                   const char *namespace, const char *name);
/* `verbs` are joined by commas. The message names all that are missing. */
int rights_check(struct kube *kube, const char *verbs, const struct kind *kind,
                 const char *namespace, const char *name, struct error *err);

#endif
