/* Shell completion. The scripts in packaging/completion/, and kubectl, run `baton __complete
 * WORD... PARTIAL`. */
#ifndef BATON_CLI_FRAMEWORK_COMPLETE_H
#define BATON_CLI_FRAMEWORK_COMPLETE_H

#include "cli/framework/command.h"

/* Prints what kubectl expects of a plugin: a line "CANDIDATE[\tDESCRIPTION]" for each candidate,
 * then ":DIRECTIVE". For "--flag=PARTIAL" the candidates are bare values. Completion never contacts
 * a cluster, so pressing Tab cannot hang or start a login. Returns 0. */
int print_completions(const struct command *const *commands, char *const *argv);

#endif
