/* Fetches a release from an OCI registry and checks it, on an event loop. */
#ifndef BATON_HOSTED_PULL_H
#define BATON_HOSTED_PULL_H

#include "hosted/release.h"

struct event_base;
struct pull;

/* `docker_config` is the text of a .dockerconfigjson, or NULL. `done` runs exactly once, and not
 * before this returns, unless the pull is cancelled. It takes over the release, or gets NULL and
 * the refusal. The pull is gone by then. */
struct pull *pull_start(struct event_base *loop, const char *image, const char *docker_config,
                        void (*done)(struct release *release, const struct refusal *refusal,
                                     void *arg),
                        void *arg);
void pull_cancel(struct pull *pull); /* accepts NULL */

#endif
