/* The hidden command `baton __manual`, which the build runs to make the man page baton(1). */
#ifndef BATON_CLI_FRAMEWORK_MANUAL_H
#define BATON_CLI_FRAMEWORK_MANUAL_H

#include "cli/framework/command.h"

/* Prints the man page in the macro language of man(7). Returns 0. */
int print_manual(const struct command *const *commands);

#endif
