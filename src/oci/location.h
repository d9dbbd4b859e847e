/* Checks the URLs that a registry sends its client to. This file does no I/O. */
#ifndef BATON_OCI_LOCATION_H
#define BATON_OCI_LOCATION_H

#include "base/error.h"

/* Resolves `target`, which came in a reply from the URL `from`, and returns an absolute URL that
 * the caller frees. The URL must use HTTPS, unless it, `from` and `registry` are all on
 * loopback. */
char *location_follow(const char *registry, const char *from, const char *target,
                      struct error *err);
bool location_is_loopback(const char *url);
/* True if the two URLs have the same scheme, host and port. */
bool location_same_origin(const char *a, const char *b);

#endif
