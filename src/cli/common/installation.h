/* Finds out whether Baton's controller runs, and which RBAC permissions it has. Each function runs
 * the event loop. */
#ifndef BATON_CLI_COMMON_INSTALLATION_H
#define BATON_CLI_COMMON_INSTALLATION_H

#include "base/json.h"
#include "kube/client/client.h"
#include "kube/client/events.h"

/* Append this to a suggested `baton install --parts` command. Run as it stands, that command would
 * switch the other parts off. */
#define KEEP_PARTS ", with every other part that you use in --parts"
#define NO_CRD                                                                                 \
    "the CRD of OperatorRollout is not installed; apply the output of `baton install --parts " \
    "rollout --image IMAGE`" KEEP_PARTS
#define NO_CONTROLLER "no controller holds the Lease \"baton\"; check its pod, or " INSTALL_AGAIN
/* This fix names no command, because Baton may have been installed with Helm, and a command with
 * other --parts would switch some parts off. */
#define INSTALL_AGAIN "apply your installation again"

/* Sets *ret to true if some controller holds an unexpired leader Lease. */
int controller_has_leader(struct kube *kube, bool *ret, struct error *err);
/* True if no controller is the leader. False also if the user may not list the Leases. */
bool controller_is_absent(struct kube *kube);
/* Adds a message to the array `obstacles` for each set of RBAC permissions that the controller
 * lacks. Checks the permissions of `part`, or those that all parts need if `part` is NULL, and the
 * permissions on each of `kinds`. Fails if the permissions cannot be checked. */
int controller_check_rbac(struct kube *kube, const char *part, const struct vec *kinds,
                          json_t *obstacles, struct error *err);
/* Returns 1 if the service account may use the verb on the object, 0 if not, and -1 on failure. */
int service_account_can(struct kube *kube, const char *account_namespace, const char *account,
                        const char *verb, const struct object_ref *object, struct error *err);

#endif
