/* The manifests under deploy/, which CMakeLists.txt builds into the program. */
#ifndef BATON_CLI_DEPLOY_H
#define BATON_CLI_DEPLOY_H

/* Names that they use. */
#define DEFAULT_NAMESPACE "baton-system"
#define OPERANDS_ROLE "baton-operands"
#define AGGREGATE_LABEL "baton.dev/aggregate-to-controller"

struct deploy_file {
    const char *path; /* below deploy/ */
    const char *text;
};

extern const struct deploy_file deploy_files[]; /* by path; ends with { 0 } */
/* The entry that ends the table, if there is no such file. */
const struct deploy_file *deploy_find(const char *path);

#endif
