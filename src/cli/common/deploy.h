/* The manifests under deploy/, which CMakeLists.txt builds into the program. */
#ifndef BATON_CLI_COMMON_DEPLOY_H
#define BATON_CLI_COMMON_DEPLOY_H

#include "base/embedded.h"

/* These names must match the ones in the manifests. */
#define DEFAULT_NAMESPACE "baton-system"
#define OPERANDS_ROLE "baton-operands"

extern const struct embedded_file deploy_files[]; /* sorted by path; ends with { 0 } */
/* Returns the file with that path under deploy/. For an unknown path it returns the table's last
 * entry, whose fields are NULL. */
const struct embedded_file *deploy_find(const char *path);

#endif
