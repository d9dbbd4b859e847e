/* Asks the API server what this client may do, so that a command can fail before its first write.
 * If the server gives no answer, the action counts as allowed. */
#ifndef BATON_KUBE_CLIENT_ACCESS_REVIEW_H
#define BATON_KUBE_CLIENT_ACCESS_REVIEW_H

#include "kube/client/client.h"
#include "kube/object/kind.h"

/* True if the action is denied. An empty namespace asks about all namespaces, and an empty name
 * about all objects. This function runs the loop. */
bool access_denied(struct kube *kube, const char *verb, const struct kind *kind,
                   const char *namespace, const char *name);
/* Fails unless all of the comma-separated `verbs` are allowed, and names the denied verbs in the
 * message. This function runs the loop. */
int access_check(struct kube *kube, const char *verbs, const struct kind *kind,
                 const char *namespace, const char *name, struct error *err);

/* The functions above block, so a daemon cannot call them. It POSTs the body from
 * access_review() to this path, frees the body, and passes the reply to access_review_denies(). */
#define ACCESS_REVIEW_PATH "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
char *access_review(const char *verb, const struct kind *kind, const char *namespace,
                    const char *name);
bool access_review_denies(const struct kube_reply *reply);

#endif
