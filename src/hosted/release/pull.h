/* Pulls a release from an OCI registry and validates it, without blocking the event loop. */
#ifndef BATON_HOSTED_RELEASE_PULL_H
#define BATON_HOSTED_RELEASE_PULL_H

#include "hosted/release/release.h"

struct event_base;
struct pull;

/* Starts a pull. `docker_config` is the text of a .dockerconfigjson, or NULL. Unless the pull is
 * cancelled, `done` is called exactly once, after this function has returned and the pull has been
 * freed. `done` either takes ownership of the release, or gets NULL and the refusal. */
struct pull *pull_start(struct event_base *loop, const char *image, const char *docker_config,
                        void (*done)(struct release *release, const struct refusal *refusal,
                                     void *arg),
                        void *arg);
/* Like pull_start(), for a caller that pulls the same image repeatedly. `seen` is a buffer of
 * DIGEST_SIZE bytes that must outlive the pull. It receives the manifest's digest if the outcome
 * depends only on the image's content, and is emptied otherwise. If the image still has the digest
 * in `seen`, only a HEAD request is sent, which registries do not count as a pull, and `done` gets
 * two NULLs. */
struct pull *
pull_if_changed(struct event_base *loop, const char *image, const char *docker_config, char *seen,
                void (*done)(struct release *release, const struct refusal *refusal, void *arg),
                void *arg);
void pull_cancel(struct pull *pull); /* accepts NULL */

#endif
