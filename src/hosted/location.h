/* The URLs that a registry sends its client to, and which of them may be used. Pure. */
#ifndef BATON_HOSTED_LOCATION_H
#define BATON_HOSTED_LOCATION_H

#include "base/error.h"

/* The absolute URL, to be freed, that `target` means in a reply from the URL `from`. It must be
 * HTTPS, unless it, `from` and the URL `registry` are all on loopback. */
char *location_follow(const char *registry, const char *from, const char *target,
                      struct error *err);
bool location_is_loopback(const char *url);
/* Whether they have one scheme, host and port. */
bool location_same_origin(const char *a, const char *b);

#endif
