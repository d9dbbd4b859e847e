/* `baton __manual`, from which the build makes baton(1). */
#ifndef BATON_CLI_MANUAL_H
#define BATON_CLI_MANUAL_H

#include "cli/command.h"

/* Prints the page in man(7)'s macros. Returns 0. */
int print_manual(const struct command *const *commands);

#endif
