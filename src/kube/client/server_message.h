/* Every match that Baton makes on the wording of the API server's messages.
 *
 * The wording is not part of the Kubernetes API, but in these cases no status code or reason
 * carries the same information. The texts were checked against Kubernetes 1.33 and 1.34. Check them
 * again when Baton starts to support another version.
 *
 * Unless its comment says otherwise, a function accepts a reply's body or a decoded message. */
#ifndef BATON_KUBE_CLIENT_SERVER_MESSAGE_H
#define BATON_KUBE_CLIENT_SERVER_MESSAGE_H

#include "base/span.h"

/* True if the API server could not call an admission webhook (status 500). */
bool server_says_webhook_failed(struct span text);
/* True if the request was forbidden (status 403), whether by RBAC or by admission. */
bool server_says_forbidden(struct span text);
/* True if RBAC denied the request (status 403). `message` must be decoded, not a JSON body. */
bool server_says_rbac_denied(struct span message);
/* True if a server-side apply does not fit the kind's schema (status 500). */
bool server_says_schema_mismatch(struct span text);
/* True if strict field validation found a field that the schema lacks (status 400). */
bool server_says_unknown_field(struct span text);
/* True if a watch asked for a resourceVersion that the API server has not reached (status 504).
 * `body` must be the whole Status, because the match is on one of its causes. */
bool server_says_version_too_large(struct span body);
/* True if a dry run was refused for a cause that an upgrade may remove: a missing permission or
 * object, an address that the object being replaced still has, or a webhook with side effects. */
bool server_says_dry_run_is_inconclusive(struct span message);
/* True if a "Name: value" header line warns that the API server has pruned a field. */
bool server_warns_of_unknown_field(const char *header_line);
/* Returns the Pod Security warning in a "Name: value" header line, or NULL if the line has none.
 * The caller frees the result. */
char *server_pod_security_warning(const char *header_line);

#endif
