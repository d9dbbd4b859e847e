/* Makes a release of a folder and uploads it. It blocks, so it is for commands. */
#ifndef BATON_HOSTED_PUSH_H
#define BATON_HOSTED_PUSH_H

#include "hosted/reference.h"
#include "hosted/release.h"

/* Sends nothing unless the release passes every check. The reference needs a tag, and
 * `docker_config` is as for pull_start(). Returns the release, with its digest. */
struct release *push_folder(const char *folder, const char *version,
                            const struct reference *reference, const char *docker_config,
                            struct refusal *refusal);

#endif
