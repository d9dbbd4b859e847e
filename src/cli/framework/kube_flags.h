/* kubectl's flags for choosing a cluster. The framework needs them itself, because users may type
 * them before the command's name. */
#ifndef BATON_CLI_FRAMEWORK_KUBE_FLAGS_H
#define BATON_CLI_FRAMEWORK_KUBE_FLAGS_H

#include "cli/framework/flags.h"
#include "kube/client/client.h"

extern const struct flag kube_flags[]; /* fills a struct kube_options */

#endif
