/* Builds and checks the header lines of a request. */
#ifndef BATON_KUBE_CLIENT_HEADERS_H
#define BATON_KUBE_CLIENT_HEADERS_H

#include "kube/client/client.h"

struct config;

/* True if the text has no control characters other than tabs, and so can go on a header line. */
bool header_is_safe(const char *text);
/* Adds Host, User-Agent, the impersonation headers, and those of the request's own headers that are
 * allowed. Fails if the request would not be well-formed HTTP. */
int headers_prepare(const struct config *config, const struct kube_request *request,
                    struct vec *lines, struct error *err);
/* Adds Authorization, if the config has a token or a password. */
void headers_authorize(const struct config *config, struct vec *lines);

#endif
