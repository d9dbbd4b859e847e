/* `baton __complete WORD... PARTIAL`, which the shells' scripts and kubectl call. */
#ifndef BATON_CLI_COMPLETE_H
#define BATON_CLI_COMPLETE_H

#include "cli/command.h"

/* Answers as kubectl expects of a plugin: a line "CANDIDATE[\tDESCRIPTION]" for each, then
 * ":DIRECTIVE". For "--flag=PARTIAL" the candidates are bare values. It never asks a cluster, so a
 * Tab cannot hang or start a login. Returns 0. */
int print_completions(const struct command *const *commands, char *const *argv);

#endif
