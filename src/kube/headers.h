/* The header lines of a request. */
#ifndef BATON_KUBE_HEADERS_H
#define BATON_KUBE_HEADERS_H

#include "kube/client.h"

struct config;

/* Whether the text can go on a header line: it has no control character but tabs. */
bool header_is_safe(const char *text);
/* Adds Host, User-Agent, impersonation and what may pass of the request's own lines. Fails if the
 * request would not be well-formed HTTP. */
int headers_prepare(const struct config *config, const struct kube_request *request,
                    struct vec *lines, struct error *err);
/* Adds Authorization, if the config has a token or a password. */
void headers_authorize(const struct config *config, struct vec *lines);

#endif
