/* What a command is made of. To add one, define its struct command in cmd_NAME.c and name it in
 * COMMANDS. */
#ifndef BATON_CLI_COMMAND_H
#define BATON_CLI_COMMAND_H

#include "cli/flags.h"

/* In the order of `baton help`. */
#define COMMANDS(X)      \
    X(rollout_start)     \
    X(rollout_status)    \
    X(rollout_pause)     \
    X(rollout_resume)    \
    X(rollout_promote)   \
    X(rollout_abort)     \
    X(rollout_retry)     \
    X(rollout_history)   \
    X(migrate_plan)      \
    X(migrate_start)     \
    X(migrate_status)    \
    X(hosted_status)     \
    X(hosted_history)    \
    X(hosted_kubeconfig) \
    X(node_status)       \
    X(node_retry)        \
    X(release_push)      \
    X(release_show)      \
    X(handoff)           \
    X(status)            \
    X(why)               \
    X(wait)              \
    X(doctor)            \
    X(inject)            \
    X(sidecar)           \
    X(install)           \
    X(controller)        \
    X(agent)             \
    X(gate_run)          \
    X(gate_watch)        \
    X(gate_wait)         \
    X(version)

struct command {
    const char *name;    /* "status", or for a sub-command "rollout start" */
    const char *summary; /* one line */
    const char *usage;   /* what follows the name; NULL if it takes no arguments */
    const char *details; /* optional */
    const char *example; /* lines; those that start with "baton" get the program's real name */
    const struct flag_group *groups; /* optional */
    bool takes_rest;                 /* keep what follows "--" apart from the other arguments */
    /* Gets the arguments after its name. Returns 0, fail() or misuse(); or a positive exit status,
     * for which nothing is printed. */
    int (*run)(const struct arguments *arguments, struct error *err);
};

#define DECLARE_COMMAND(name) extern const struct command command_##name;
COMMANDS(DECLARE_COMMAND)

/* Like fail(), for wrong usage. */
#define MISUSE (-2)
#define misuse(...) (error_set(__VA_ARGS__), MISUSE)

#define BATON_PURPOSE                                                                         \
    "Baton upgrades Kubernetes operators one resource at a time, so that two versions never " \
    "fight."

/* Never NULL. */
const struct flag_group *command_groups(const struct command *command);
/* Its name and what follows, to be freed. */
char *command_synopsis(const struct command *command);
/* How many words, from `first` on, spell the name; 0 if they do not. */
size_t words_spelling(const char *name, const struct vec *words, size_t first);
/* 1 if the first word is "help", else 0. */
size_t help_words(const struct arguments *arguments);
/* The one of `commands` that `argv` names, or NULL. *ret_help is whether its help is asked for. */
const struct command *command_find(const struct command *const *commands, char *const *argv,
                                   bool *ret_help);

/* Runs the one of `commands` that `argv` names, and returns the exit status. Both end with NULL,
 * and `argv` has no program name. */
int dispatch(const char *program, const struct command *const *commands, char *const *argv);

#endif
