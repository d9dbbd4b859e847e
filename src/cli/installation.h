/* What the commands can find out about Baton's own controller. Each call runs the loop. */
#ifndef BATON_CLI_INSTALLATION_H
#define BATON_CLI_INSTALLATION_H

#include "base/json.h"
#include "kube/client.h"
#include "kube/kind.h"

/* Follows a command to paste, which alone would switch the other parts off. */
#define KEEP_PARTS ", with every other part that you use in --parts"
#define NO_CRD                                                                                 \
    "the CRD of OperatorRollout is not installed; apply the output of `baton install --parts " \
    "rollout --image IMAGE`" KEEP_PARTS
#define NO_CONTROLLER "no controller holds the Lease \"baton\"; check its pod, or " INSTALL_AGAIN
/* Not a command to paste: it may have been Helm's, and other --parts would switch some off. */
#define INSTALL_AGAIN "apply your installation again"
#define NOT_OBSERVED "no controller has looked at the current spec yet"

int controller_leads(struct kube *kube, bool *ret, struct error *err);
/* False also if the user may not find out. */
bool controller_is_absent(struct kube *kube);
/* Adds a sentence to the array `obstacles` for the rights that the controller lacks: the part's
 * own, or with NULL those on its Lease, and those on each of `kinds`. Fails if that cannot be found
 * out. */
int controller_check_rights(struct kube *kube, const char *part, const struct vec *kinds,
                            json_t *obstacles, struct error *err);

#endif
