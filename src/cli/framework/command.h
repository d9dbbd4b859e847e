/* The description of a command, and the list of all commands. To add one, define its struct command
 * in a file under cli/cmd/ and name it in COMMANDS. */
#ifndef BATON_CLI_FRAMEWORK_COMMAND_H
#define BATON_CLI_FRAMEWORK_COMMAND_H

#include "cli/framework/flags.h"

/* `baton help` lists the commands in this order. */
#define COMMANDS(X)        \
    X(preview)             \
    X(manage)              \
    X(unmanage)            \
    X(rollout_start)       \
    X(rollout_status)      \
    X(rollout_pause)       \
    X(rollout_resume)      \
    X(rollout_promote)     \
    X(rollout_abort)       \
    X(rollout_retry)       \
    X(rollout_history)     \
    X(migrate_plan)        \
    X(migrate_start)       \
    X(migrate_status)      \
    X(migrate_pause)       \
    X(migrate_resume)      \
    X(migrate_undo)        \
    X(hosted_status)       \
    X(hosted_history)      \
    X(hosted_kubeconfig)   \
    X(hosted_join_token)   \
    X(hosted_snapshot)     \
    X(hosted_snapshots)    \
    X(hosted_restore)      \
    X(hosted_pause)        \
    X(hosted_resume)       \
    X(hosted_remove_files) \
    X(hosted_replace_data) \
    X(node_status)         \
    X(node_retry)          \
    X(node_pause)          \
    X(node_resume)         \
    X(release_push)        \
    X(release_show)        \
    X(handoff)             \
    X(status)              \
    X(why)                 \
    X(wait)                \
    X(doctor)              \
    X(profile_list)        \
    X(profile_show)        \
    X(inject)              \
    X(remove)              \
    X(sidecar)             \
    X(install)             \
    X(controller)          \
    X(agent)               \
    X(preview_proxy)       \
    X(preview_guard)       \
    X(gate_run)            \
    X(gate_watch)          \
    X(gate_wait)           \
    X(gate_status)         \
    X(version)

struct command {
    const char *name;    /* such as "status" or "rollout start" */
    const char *summary; /* one line, without a full stop */
    /* The arguments, as the help shows them after the name. NULL if the command takes none. */
    const char *usage;
    const char *details; /* optional */
    /* Lines of examples. A leading "baton" is printed as "kubectl baton" when run as a plugin. */
    const char *example;
    const struct flag_group *groups; /* optional */
    /* If true, the words after "--" go to arguments->rest instead of arguments->words. */
    bool takes_rest;
    /* Runs the command with the arguments that follow its name. Returns 0, fail(), misuse(), or a
     * positive exit status, for which no error is printed. */
    int (*run)(const struct arguments *arguments, struct error *err);
};

#define DECLARE_COMMAND(name) extern const struct command command_##name;
COMMANDS(DECLARE_COMMAND)

/* misuse() is fail() for a wrong command line: the program exits with 2 instead of 1. */
#define MISUSE (-2)
#define misuse(...) (error_set(__VA_ARGS__), MISUSE)

#define BATON_PURPOSE                                                                         \
    "Baton upgrades Kubernetes operators one resource at a time, so that two versions never " \
    "fight."

/* Returns the command's flag groups, or an empty array if it has no flags. */
const struct flag_group *command_groups(const struct command *command);
/* Returns the usage line, such as "wait [flags] RESOURCE/NAME". The caller frees it. */
char *command_synopsis(const struct command *command);
/* If the words from index `first` on begin with the command name `name`, returns the number of
 * words in that name. Otherwise returns 0. */
size_t words_matching_name(const char *name, const struct vec *words, size_t first);
/* Returns 1 if the first word is "help", and otherwise 0. */
size_t help_words(const struct arguments *arguments);
/* Returns the command that `argv` names, or NULL. Sets *ret_help if `argv` asks for its help. */
const struct command *command_find(const struct command *const *commands, char *const *argv,
                                   bool *ret_help);

/* Runs the command that `argv` names, and returns the exit status. `commands` and `argv` both end
 * with NULL, and `argv` does not include the program's name. */
int dispatch(const char *program, const struct command *const *commands, char *const *argv);

#endif
